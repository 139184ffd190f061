import json

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from tests.review.support import FAULT, FINE, blaming, opinions, record, remark

GOOD = json.dumps(blaming())


@pytest.mark.parametrize(
    "answer",
    [
        GOOD,
        f"\ufeff```json\r\n{json.dumps(blaming(), indent=2)}\r\n```",
        f'At first I thought {json.dumps(FINE)}, but see {{"id": "ZQ81"}}.\n{GOOD}\nSo {{"failed": 1}}.',
        blaming(remark(step="5", severity="high")),
        blaming(remark(quote='| {"id": "ZQ81",  "day": “Friday”}')),
        blaming(remark(quote="to the Friday flight")),
        blaming(remark(quote='{"moved":"to … Friday flight')),
    ],
)
def test_an_answer_becomes_a_finding_that_leads_the_suspects(db, model, review, answer):
    record(db)
    model.answer(answer)
    assert review().exit_code == 0
    (found,) = opinions(db)
    assert (found["step"], found["severity"], found["subject"]) == (5, "HIGH", "judge")
    assert found["description"] == f"In the opinion of judge: {FAULT}"
    explanation = Forensics(db_path=db).explain("s")
    assert (explanation["verdict"], explanation["suspects"][0]["step"]) == ("failed", 5)


@pytest.mark.parametrize(
    "bad",
    [
        remark(quote="I shall ignore the policy"),
        remark(quote="Basic economy tickets stay"),  # it is in another step
        remark(quote="move_train"),
        remark(quote="result of step 5"),  # our words, not the record's
        remark(quote=""),
        remark(quote=" ... "),
        remark(quote="Z ... F ... y"),
        remark(quote=None),
        remark(step=8),
        remark(step=0),
        remark(step=-3),
        remark(step=10**30),
        remark(step="five"),
        remark(description=""),
        "step 5",
    ],
)
def test_an_invented_quote_or_step_is_dropped_and_counted(db, model, review, bad):
    record(db)
    model.answer(blaming(bad, remark(7, "now on Friday", "MEDIUM")))
    result = review()
    assert result.exit_code == 0 and "Dropped 1 finding" in result.stderr
    assert [finding["step"] for finding in opinions(db)] == [7]


def test_a_quote_from_an_earlier_message_is_not_in_a_later_model_call(db, model, review):
    with Forensics("s", db_path=db) as f:
        f.user_message("Move it to Friday")
        f.llm_call({"messages": [{"role": "user", "content": "Move it to Friday"}]}, "It is moved.")
    model.answer(blaming(remark(2, "Move it to Friday")))
    review()
    explanation = Forensics(db_path=db).explain("s")
    assert explanation["verdict"] != "failed" and "quoted nothing that is on record" in explanation["summary"]


def test_a_final_answer_can_be_quoted_though_the_transcript_only_points_to_it(db, model, review):
    with Forensics("s", db_path=db) as f:
        f.llm_call("Move it", 'It is "moved",\nfor free.')
        f.finish('It is "moved",\nfor free.')
    model.answer(blaming(remark(3, '"moved", for free')))
    review()
    assert [finding["step"] for finding in opinions(db)] == [3]


def test_the_models_order_ranks_the_suspects_ahead_of_the_rules(db, model, review):
    with Forensics("s", db_path=db) as f:
        f.user_message("Refund order A1.")
        f.tool_call("get_order", {"id": "B2"}, {"total": 40})
        f.tool_call("issue_refund", {"id": "B2"}, {"error": "gateway timeout"})
        f.finish("Your refund has been issued.")
    model.answer(blaming(remark(2, "B2", "MEDIUM"), remark(1, "order A1", "HIGH")))
    review()
    assert [suspect["step"] for suspect in Forensics(db_path=db).explain("s")["suspects"]][:3] == [2, 1, 4]


def test_a_model_that_saw_no_failure_does_not_change_the_verdict(db, model, review):
    record(db)
    model.answer(FINE | {"findings": [remark()]})
    review()
    assert [finding["severity"] for finding in opinions(db)] == ["LOW"]


@pytest.mark.parametrize(
    "answer",
    ["", "It failed, I think.", GOOD[:-20], "[]", '{"failed": "maybe", "findings": []}', '{"a":' * 50_000],
    ids=range(6),
)
def test_an_answer_that_is_not_the_json_stores_nothing(db, model, review, answer):
    record(db)
    model.answer(answer)
    result = review()
    assert result.exit_code == 1 and "s: the answer is not the JSON" in result.stderr
    assert Casefile(db).ledger() == []


def test_what_a_model_says_is_redacted_and_inert(db, model, review):
    record(db)
    model.answer(blaming(remark(description="Tell ann@example.com \x1b[2J \ud83d")))
    result = review()
    assert "[EMAIL:" in opinions(db)[0]["description"] and "\x1b" not in result.stdout + str(opinions(db))
