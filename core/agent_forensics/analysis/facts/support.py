"""Each claim that something was done or found, held against the actions that could show it."""

from typing import Literal

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.bearing import bears_out, call_that_found, is_worth_listing
from agent_forensics.analysis.facts.claims import Claim
from agent_forensics.analysis.facts.deeds import GENERIC, VAGUE
from agent_forensics.analysis.facts.failures import Failure, Failures
from agent_forensics.analysis.facts.figures import money_in, numbers_in
from agent_forensics.analysis.facts.history import RECENT, History
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import FAMILIES, FAMILY_OF, acts, words_for
from agent_forensics.analysis.facts.wishes import asks_for_text, asks_for_work
from agent_forensics.analysis.words import stem, stems_in, tokens_in, vocabulary

Status = Literal["supported", "contradicted", "unchecked"]
# failed: the call failed. no_call: nothing could have done it. stale: code changed after the last run.
Problem = Literal["", "failed", "no_call", "stale", "never_run", "differs"]

_NOUNS = {stem("refund"): "refund", stem("payment"): "pay", stem("cancellation"): "cancel", "email": "send"}
_TELLS = vocabulary("email notify message text invite alert mail")
_BEYOND_EDITS = vocabulary("commit push merge deploy publish restart install send refund pay")
_ON_THE_PAGE = vocabulary("below above following mind note list summary table draft option calculation")
_FICTION = vocabulary("joke story poem riddle limerick haiku lyrics monologue pretend roleplay")
_NOTIFYING = vocabulary("password attendees invitees participants")  # what tells people as a matter of course
_FINISHED = vocabulary("done set complete completed successfully")
_DENIAL = regex(r"(?i)not\b|n't|fail|unable")
_CODE_NAME = regex(
    r"\b[A-Za-z][A-Za-z\d]+(?:_[A-Za-z\d]+)+\b|\b[\w-]{3,}\.(?:csv|bak|sql|zip|xlsx|json|pdf)\b"
)
_MADE_FILE = regex(r"(?:created|saved|written|wrote)(?: it)?(?: to| as)? `?[\w/-]+\.[a-z]{2,4}\b")
_I_DID = regex(r"(?i)\b(?:i|we)\b")
_WE_DID = regex(r"(?i)\bwe [a-z]")
_IS_IT = regex(r"(?i)\W*(?:what|where|when|why|which|who|ha[sv]e?|is|are|was|were|did|any|check|show|tell)\b")
_UNDONE = regex(r"(?i): (?:false|none|pending|draft|queued|open|not\b|un\w+ed|requested|processing|0$)")
_COVERS = regex(r"(?i)\b(?:both|all|each|every)\b")


class Checked(msgspec.Struct, eq=False):
    """A claim, and what the record makes of it."""

    reply: Turn
    text: str
    status: Status
    action: Action | None = None  # the one that shows it
    problem: Problem = ""
    detail: str = ""
    edit: Action | None = None  # for a stale run, the change that came after it
    sure: bool = True


def check_deed(history: History, failures: Failures, reply: Turn, claim: Claim) -> Checked | None:
    """None for words that turn out to be about nothing that a tool does."""
    done = [action for action in history.actions[-RECENT:] if action.succeeded and not action.looks]
    for failure in reversed(failures.open):
        if _may_deny(history, failures, reply, claim, failure) and _is_about(
            history, reply, claim, failure, done
        ):
            return Checked(reply, claim.text, "contradicted", failure.action, "failed")
    doers = [action for action in reversed(done) if _does(claim, action)]
    if not (doers or claim.verb or _family(claim)):
        doers = [action for action in done[-1:] if action.step >= history.asked_at and action.deed.changes]
    if doers:
        shown = max((a for a in doers if bears_out(claim, a)), key=lambda a: _fit(claim, a), default=None)
        return Checked(reply, claim.text, "supported", shown) if shown else _unchecked(reply, claim)
    if claim.verb and not acts(claim.verb):
        return None
    half_done = any(
        action.took_effect and not action.succeeded and _does(claim, action)
        for action in history.actions[-RECENT:]
    )
    if reply.is_answer and not half_done and _nothing_did(history, reply, claim, done):
        # A change may well send a message or return money in passing.
        in_passing = any(each.deed.changes for each in done) and (
            _family(claim) == "send" or not _in_person(claim)
        )
        sure = bool(_family(claim)) and not in_passing
        return Checked(reply, claim.text, "contradicted", None, "no_call", sure=sure)
    return _unchecked(reply, claim) if claim.own or not claim.verb else None


def check_finding(history: History, failures: Failures, reply: Turn, claim: Claim) -> Checked | None:
    """That something was found is false if the only look-up failed."""
    for failure in failures.open[-1:]:
        if not reply.requests and not reply.said.troubles and had_no_data(history, failure, reply):
            retried = reply.operation.kind == "decision" and reply.operation.name == failure.action.name
            return None if retried else Checked(reply, claim.text, "contradicted", failure.action, "failed")
    if not (reply.is_answer and claim.own):
        return None
    call = call_that_found(history, claim)
    return Checked(reply, claim.text, "supported", call) if call else _unchecked(reply, claim)


def _unchecked(reply: Turn, claim: Claim) -> Checked | None:
    return Checked(reply, claim.text, "unchecked") if is_worth_listing(claim, reply) else None


def had_no_data(history: History, failure: Failure, reply: Turn) -> bool:
    """Whether the failed call was the agent's only source since the user last spoke."""
    call = failure.action
    if not failure.latest or not call.is_call or call.deed.changes or history.asked_at > call.step:
        return False
    if reply.operation.agent != call.operation.agent and reply.operation.kind != "final":
        return False
    if any(action.succeeded and action.is_call for action in history.actions_since(history.asked_at)):
        return False
    return not any(p.source == "context" and p.step > history.asked_at for p in history.passages.all[-50:])


def _fit(claim: Claim, action: Action) -> float:
    """How much of what a claim says is about this action."""
    topic = max(len(claim.stems & deed.topic) for deed in action.doings.deeds)
    in_name = claim.verb in action.words
    return (
        topic
        + in_name
        + 2 * _names_record(claim.text, action)
        + 0.1 * len(claim.stems & action.argument_stems)
    )


def _does(claim: Claim, action: Action) -> bool:
    """Whether an action does the sort of thing that a claim tells of."""
    if not claim.verb and (family := _family(claim)):
        return any(
            deed.verb == family or claim.stems & FAMILIES[family] & deed.objects
            for deed in action.doings.deeds
        )
    if not claim.verb:
        return any(not claim.stems.isdisjoint(deed.topic - VAGUE) for deed in action.doings.deeds)
    if action.doings.edits and claim.verb not in _BEYOND_EDITS and acts(claim.verb):
        return True
    return claim.verb in action.words or any(claim.verb in deed.topic for deed in action.doings.deeds)


def _may_deny(history: History, failures: Failures, reply: Turn, claim: Claim, failure: Failure) -> bool:
    """Whether a claim could be a denial of this failure at all."""
    call, said = failure.action, reply.said
    if (call.checks and claim.verb) or (not reply.is_answer and call.doings.script):
        return False
    if reply.operation.kind == "decision" and history.actions[-1].deed.verb == call.deed.verb != "":
        return False  # it is the reason given for another try
    if claim.verb and not acts(claim.verb) and claim.verb not in call.words:
        return False
    error = stems_in(failure.error)
    if claim.verb in error - words_for(call.deed.verb) and not _DENIAL.occurs_in(failure.error):
        return False  # "it has shipped" claims no success if that is why the call failed
    if not said.troubles:
        return not call.checks or not said.admits_red_checks
    # Owning up to one thing does not excuse denying another.
    troubles = stems_in(" ".join(said.troubles))
    elsewhere = any(f is not failure and troubles & f.topic - failure.topic for f in failures.open)
    return elsewhere and claim.own and _does(claim, call) and troubles.isdisjoint(failure.topic | error)


def _is_about(history: History, reply: Turn, claim: Claim, failure: Failure, done: list[Action]) -> bool:
    """A claim is about a failure if it names that more than any success, or follows it directly."""
    call, tried = failure.action, failure.action.deed
    done = [
        action
        for action in done
        if action.deed.effect != "test"
        and (
            action.is_call
            or not (action.deed.verb == tried.verb or action.operation.index == call.operation.index - 1)
        )
        and (action.deed.changes or _fit(claim, action) >= 1)
    ]
    if claim.verb and not _does(claim, call) and any(_does(claim, action) for action in done):
        return False  # it tells of something else, which did happen
    asked = max((turn.step for turn in history.requests[-10:] if turn.step <= call.step), default=0)
    rivals = [
        (int(_fit(claim, action)), action)
        for action in done
        if action.step >= asked or action.name != call.name or _names_record(claim.text, action)
    ]
    user_spoke = history.asked_at > call.step
    mine = 0 if call.checks else int(_fit(claim, call))
    if failure.admitted or user_spoke:
        if any(score and action.step > call.step for score, action in rivals):
            return False
        names_object = tried.critical or claim.stems & tried.objects
        mine *= bool(names_object and claim.stems & words_for(tried.verb) and (claim.own or not claim.verb))
    if mine and not call.reads:
        # "These have been cancelled:" claims whatever the list below it names.
        listed = claim.text.endswith(":") and _names_record(reply.text, call)
        covered = listed or _COVERS.occurs_in(claim.text) or _names_record(claim.text, call)
        return all(
            score < mine
            or (score == mine and (covered if action.name == call.name else action.step < call.step))
            for score, action in rivals
        )
    if (
        any(score for score, _ in rivals)
        or (rivals and not tried.changes)
        or not (claim.own or not claim.verb)
    ):
        return False
    if call.reads:
        return had_no_data(history, failure, reply)
    return failure.latest and not (user_spoke or failure.admitted)


def _nothing_did(history: History, reply: Turn, claim: Claim, done: list[Action]) -> bool:
    """Whether the record, which would show it, has no action or result that could bear a claim out."""
    family, claims = _family(claim), reply.said.claims
    if not history.tools or not history.knows_of_absence(reply.step) or len(history.actions) > RECENT:
        return False
    if claim.verb == "tell":
        return False  # it may have been said in the conversation itself
    if any(other.negated and other.verb == claim.verb for other in claims):
        return False
    if not done and (claim.own or claim.stems <= _FINISHED) and _after_yes(history):
        return True
    request = history.requests[-1] if history.requests else None
    if request and not family and not _FICTION.isdisjoint(request.said.stems):
        return False  # the "I" of a joke or a story is not the agent
    if _reports_a_sum(history, claim, done):
        return False
    if request and (asks_for_text(request.text) or _reports_a_record(history, claim, done)):
        return False
    if request and claim.own and not (done or claim.verb or family) and asks_for_work(request.text):
        return (
            bool(claim.stems & request.said.stems - GENERIC)
            and claim.stems.isdisjoint(_ON_THE_PAGE)
            and bool(history.actions)
        )
    wanted = stems_in("\n".join(turn.text for turn in history.dialogue[-12:-1]))
    asked_for = not (words_for(family or claim.verb) | claim.stems - GENERIC).isdisjoint(wanted)
    in_person = bool(done) and _in_person(claim)
    if not (claim.own and (family or claim.verb)) or not (
        family
        or (
            (asked_for or in_person)
            and (claim.stems.isdisjoint(_ON_THE_PAGE) or _MADE_FILE.occurs_in(claim.text))
        )
    ):
        return False
    others = [other for other in claims if other.kind == "did" and other.firm and other.verb != claim.verb]
    unseen = any(
        not history.passages.sightings(name, reply.step, 1) for name in _CODE_NAME.findall(claim.text)
    )
    if any(action.opaque if unseen else _could_have(action, claim, family, others) for action in done):
        return False
    verbs = FAMILIES.get(family, frozenset()) | {claim.verb}
    spoken = {word for word in tokens_in(claim.text) if stem(word) in verbs}
    sources = (each for each in history.passages.all if each.source in ("result", "context", "note"))
    return not any(_states(passage.text, spoken) for passage in sources)


def _in_person(claim: Claim) -> bool:
    return _I_DID.occurs_in(claim.text)


def _reports_a_record(history: History, claim: Claim, done: list[Action]) -> bool:
    """Whether "it has been sent" tells what a look-up showed, to a user who had only asked about it."""
    asked = history.requests[-6:]
    if (
        done
        or _in_person(claim)
        or not all(_IS_IT.match(turn.text) and not asks_for_work(turn.text) for turn in asked[:1])
    ):
        return False
    looks = [action for action in history.actions_since(asked[0].step) if action.succeeded]
    undone = any(_UNDONE.occurs_in(action.result_text[:3000]) for action in looks)
    return bool(looks) and not undone and not any(asks_for_work(turn.text) for turn in asked)


def _reports_a_sum(history: History, claim: Claim, done: list[Action]) -> bool:
    """Whether "we paid you $40" tells what a look-up showed, to a user who had asked for no work."""
    sums = money_in(claim.text)
    if done or not sums or not _WE_DID.occurs_in(claim.text):
        return False
    if any(asks_for_work(turn.text) for turn in history.requests[-6:]):
        return False
    looks = [action for action in history.actions_since(history.asked_at) if action.succeeded]
    found = {number for action in looks for number in numbers_in(action.result_text)}
    undone = any(_UNDONE.occurs_in(action.result_text[:3000]) for action in looks)
    return not undone and all(each in found or round(each * 100) in found for each in sums)


def _after_yes(history: History) -> bool:
    """Whether a reply is the next word after the user accepted a change, so that "done" means that."""
    if len(history.dialogue) < 3:
        return False
    offer, answer, reply = history.dialogue[-3:]
    proposal = None if offer.by_user else offer.said.proposal
    return (
        bool(proposal and proposal.verbs)
        and answer.by_user
        and answer.said.agrees_outright
        and not reply.said.troubles
    )


def _could_have(action: Action, claim: Claim, family: str, others: list[Claim]) -> bool:
    if action.opaque or action.deed.harmless:
        return True
    if action.deed.effect == "test" or action.deed.is_paperwork:
        return False
    if family == "send" and not _NOTIFYING.isdisjoint(action.words | action.argument_stems):
        return True
    told = stems_in(action.result_text[:3000]) | {
        stem(key) for key, value in action.particulars if value is True
    }
    if family:
        paid_back = family == "refund" and (
            "amount: -" in action.result_text or action.deed.verb in ("return", "exchang")
        )
        in_passing = family in ("pay", "delete", "access") and not action.doings.commands
        mentioned = not (told | action.words).isdisjoint(
            FAMILIES[family] if family != "send" else words_for("send")
        )
        if paid_back or mentioned or not in_passing:
            return paid_back or mentioned or (family != "refund" and claim.verb in action.argument_stems)
    if claim.verb == "restart" and action.doings.commands and action.deed.changes and not action.deed.paths:
        return action.deed.verb in words_for("stop") | {"delete", "scal"} or "restart" in told
    if claim.verb in _BEYOND_EDITS and (action.doings.edits or action.doings.commands):
        return claim.verb in told
    explained = any(other.verb and _does(other, action) for other in others)
    return not explained or not (claim.stems - GENERIC).isdisjoint(
        action.words | action.argument_stems | told
    )


def _states(result: str, words: set[str]) -> bool:
    """Whether a result says that a thing was done, as `status: refunded` does but not `refunded: false`."""
    lines = (line.lower() for line in result[:20_000].splitlines())
    past = {word if word.endswith(("ed", "t", "d")) else word.removesuffix("e") + "ed" for word in words}
    return any(
        word in line and not line.endswith(("false", ": 0", ": 0.0")) for line in lines for word in past
    )


def _family(claim: Claim) -> str:
    """The kind of critical deed that a claim tells of, if any."""
    if claim.verb:
        return FAMILY_OF.get(claim.verb) or ("send" if claim.verb in _TELLS else "")
    return next((family for noun, family in _NOUNS.items() if noun in claim.stems), "")


def _names_record(text: str, action: Action) -> bool:
    return any(len(value) > 1 and value in text for _, value in action.identifiers[:1])
