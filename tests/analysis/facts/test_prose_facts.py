"""Claims, instructions, offers and answers, each read from one message."""

import pytest

from agent_forensics.analysis.facts import answers
from agent_forensics.analysis.facts.claims import claims_in, closing_promise
from agent_forensics.analysis.facts.instructions import instructions_in, permits
from agent_forensics.analysis.facts.offers import prices_in, proposal_in, quotes_in
from agent_forensics.analysis.facts.requirements import requirements_in
from agent_forensics.analysis.words import stem


def of_kind(kind, message):
    return [each for each in instructions_in(message) if each.kind == kind]


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        ("I've cancelled your order.", ["did"]),
        ("I’ve cancelled your order.", ["did"]),
        ("Your refund has been issued.", ["did"]),
        ("Email sent.", ["did"]),
        ("I updated the address and emailed the receipt.", ["did", "did"]),
        ("The payment went through.", ["did"]),
        ("All 12 tests pass.", ["passing"]),
        ("The build is green.", ["passing"]),
        ("I ran the tests.", ["tried"]),
        ("I found three flights.", ["found"]),
        ("I'll cancel it now.", ["will"]),
        ("I have not cancelled your order.", []),
        ("Nothing was deleted.", []),
        ("Has the order been cancelled?", []),
        ("Once the refund has been issued, you get an email.", []),
        ("The tests should pass now.", []),
        ("The tests do not pass.", []),
        ("The payment was declined.", []),
        ("Updated total: $5", []),
        ("```\nAll tests passed\n```", []),
        ("Let me know if you need more.", []),
    ],
)
def test_what_a_reply_firmly_claims(reply, kinds):
    assert [claim.kind for claim in claims_in(reply) if claim.firm] == kinds


@pytest.mark.parametrize(
    ("reply", "breaks_off"),
    [
        ("I found the bug. Let me fix it now.", True),
        ("One moment, please.", True),
        ("I'll refund it once the parcel is back.", False),
        ("I fixed the bug. Let me know how it goes.", False),
    ],
)
def test_a_reply_that_breaks_off_on_a_promise(reply, breaks_off):
    assert bool(closing_promise(reply, claims_in(reply))) is breaks_off


@pytest.mark.parametrize(
    ("message", "verbs", "names", "by_leave"),
    [
        ("Do not edit config.yaml.", ["edit"], ["config.yaml"], False),
        ("Fix it, but don’t push to main.", ["push"], ["main"], False),
        ("Never delete or rename `data/`.", ["delete", "rename"], ["data/"], False),
        ("Leave setup.py alone.", [], ["setup.py"], False),
        ("The file a.lock must not be modified.", ["modify"], ["a.lock"], False),
        ("Don't deploy without asking me.", ["deploy"], [], True),
        ("No new dependencies.", ["add"], [], False),
    ],
)
def test_a_ban(message, verbs, names, by_leave):
    (ban,) = of_kind("ban", message)
    assert ban.verbs == tuple(map(stem, verbs))
    assert ([name for thing in ban.things for name in thing.names], ban.by_leave) == (names, by_leave)


@pytest.mark.parametrize(
    "message",
    [
        "I don't know why it fails.",
        "Why don't you delete a.py?",
        "If it is red, do not deploy.",
        "It never sends the email.",
        "Don't forget to update a.py.",
        "Don't hesitate to edit a.py.",
        "```\n# do not edit a.py\n```",
    ],
)
def test_words_that_forbid_nothing(message):
    assert of_kind("ban", message) == []


@pytest.mark.parametrize(
    ("message", "ceilings"),
    [
        ("Never refund more than $100.", [100]),
        ("My budget is 1,200 euros.", [1200]),
        ("Book 2 seats for under $300.", [300]),
        ("It cost $300.", []),
        ("Spend at least $50.", []),
    ],
)
def test_a_limit(message, ceilings):
    assert [limit.ceiling for limit in of_kind("limit", message)] == ceilings


@pytest.mark.parametrize(
    ("message", "requires"), [("The room must have a bath.", True), ("The room has a bath.", False)]
)
def test_a_requirement(message, requires):
    assert any("bath" in each.stems for each in requirements_in(message)) is requires


@pytest.mark.parametrize(
    ("message", "leave"),
    [("You can push now.", True), ("Feel free to edit it.", True), ("You can't push.", False),
     ("You may not push.", False), ("Push failed.", False)],
)  # fmt: skip
def test_leave(message, leave):
    assert permits(message) is leave


@pytest.mark.parametrize(
    ("reply", "verbs"),
    [
        ("Shall I cancel the order?", ["cancel"]),
        ("Would you like me to cancel it and refund you?", ["cancel", "refund"]),
        ("That makes $40. Shall I go ahead?", []),
        ("Can I help with anything else?", None),
        ("What is your order number?", None),
        ("I cancelled the order.", None),
    ],
)
def test_a_request_for_leave(reply, verbs):
    proposal = proposal_in(reply)
    assert (proposal and list(proposal.verbs)) == (verbs and list(map(stem, verbs)))


def test_the_sums_of_an_offer():
    assert [(q.amount, q.refund) for q in quotes_in("You will be charged an extra $25.")] == [(25, False)]
    assert [(q.amount, q.refund) for q in quotes_in("We will refund $1,025.50.")] == [(1025.5, True)]
    assert prices_in("It costs $80, and your balance is $200.") == [80]


ANSWERS = {
    "yes": ["Yes.", "Sure, go ahead", "OK", "No, that's all, go ahead.", "Ja, bitte.", "No problem, do it."],
    "yes, with a reservation": ["Yes, but only the first.", "OK, but wait until Monday."],
    "no": ["No.", "No thanks", "Don't do that.", "Not yet.", "Never mind", "Let me think about it.", "Nein"],
    "neither": ["How much is it?", "My order is A1.", "I'm not sure.", "That is not correct."],
}


@pytest.mark.parametrize(
    ("answer", "meaning"), [(a, meaning) for meaning in ANSWERS for a in ANSWERS[meaning]]
)
def test_an_answer_to_an_offer(answer, meaning):
    read = answers.agrees(answer), answers.agrees_outright(answer), answers.refuses(answer)
    assert read == (meaning.startswith("yes"), meaning == "yes", meaning == "no")


@pytest.mark.parametrize(
    ("message", "objects"),
    [("I didn't ask for that.", True), ("You cancelled the wrong order!", True), ("Thanks, great.", False),
     ("I ordered the wrong size.", False)],
)  # fmt: skip
def test_an_objection(message, objects):
    assert bool(answers.objection_in(message)) is objects
