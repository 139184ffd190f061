"""Rules apply wherever findings do, with no --config."""

import json
import subprocess
import sys

from agent_forensics import Forensics
from agent_forensics.outputs.mcp.session_tools import SessionTools
from agent_forensics.store.labels import tags_entry
from agent_forensics.triage.incidents import set_state
from tests.policy.support import REFUND, by_policy, refund, rule, verdicts

SAID = "Refunded more than the order's total"


def listed(cli, db, *query):
    return {
        row["session_id"]: row for row in json.loads(cli("sessions", *query, "--db", db, "--json").stdout)
    }


def test_old_sessions_are_judged_by_todays_rules(policy, f, db, cli):
    refund(f, 120)
    before = listed(cli, db)["s"]["findings"]
    policy(REFUND)
    assert listed(cli, db)["s"]["findings"] == before + 1
    for query in ("finding:POLICY_VIOLATED", 'finding:"policy violated"'):
        assert [hit["step"] for hit in json.loads(cli("search", query, "--db", db, "--json").stdout)] == [4]
    for verb in (["check"], ["explain", "s"], ["incidents", "--json"], ["show", "s"]):
        assert "Refunded more" in (out := cli(*verb, "--db", db).stdout) or "refund-within-total" in out
    cli("report", "s", "--db", db, "-o", "r.md")
    assert "Policy violated" in (db.parent / "r.md").read_text()
    policy(REFUND.replace("input.amount >", "input.amount / 2 >"))
    assert listed(cli, db)["s"]["findings"] == before
    policy(REFUND.replace("input.amount", "input.sum"))
    assert [*listed(cli, db, "finding:rule_undecided")] == ["s"]


def test_an_alert_is_sent_live(policy, f):
    policy(REFUND)
    alerts = []
    f.on_failure(alerts.extend)
    refund(f, 120)
    f.close()
    assert [alert["description"] for alert in alerts if alert["type"] == "POLICY_VIOLATED"] == [SAID]


def test_an_assistant_is_told(policy, f):
    policy(REFUND)
    refund(f, 120)
    assert "Refunded more" in str(SessionTools(f.casefile).explain_session("s"))


def test_the_pytest_fixture_fails_a_run_that_ends_without_a_step(policy, tmp_path):
    policy(rule("tool=lock", 'size(later("tool=unlock")) == 0', "unlock-again"))
    (tmp_path / "test_agent.py").write_text(
        "def test_it(forensics):\n    forensics.tool_call('lock', {}, 1)\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert done.returncode == 1 and "Broke the rule unlock-again" in done.stdout


def test_a_tag_that_comes_later_changes_the_verdict(policy, f, db, cli):
    policy(rule("tool=look tag.env=live") + rule("tool=look", "has(tags.tier) && tags.tier > 1", "tier"))
    f.tool_call("look", {}, "ok")
    assert listed(cli, db)["s"]["verdict"] == "ok" and verdicts(f) == []
    f.casefile.annotate(tags_entry("s", {"env": "live", "tier": 2}), tags_entry("unknown", {"env": "live"}))
    assert listed(cli, db)["s"]["medium"] == 2 and verdicts(f) == [(1, True), (1, True)]
    f.casefile.annotate(tags_entry("s", {"env": "test", "tier": 1}))
    assert listed(cli, db)["s"]["verdict"] == "ok" and verdicts(f) == []


def test_a_query_with_a_tag_and_words_does_not_ask_for_the_verdict_that_it_decides(policy, db):
    policy(rule("tag.env=live secret", 'size(later("tag.env=live done")) == 0'))
    with Forensics("s", db_path=db, tags={"env": "live"}) as f:
        f.tool_call("look", {"for": "secret"}, "ok")
        f.finish("Nothing.")
        assert verdicts(f) == [(1, True)]


def test_a_violation_outlives_its_content_and_none_is_made_of_its_absence(policy, db, cli):
    policy(REFUND + rule("tool=issue_refund", 'size(earlier("kind:user please")) == 0', "asked"))
    with Forensics("s", db_path=db) as f:
        refund(f, 50)
        refund(f, 120, "B2")
        f.finish("Done.")
        for each in f.classify():  # an open incident would keep the content
            set_state(f.casefile, each["fingerprint"], "resolved")
    result = cli("prune", "--db", db, "--hot-days", "0", "--warm-days", "0", "--yes")
    assert result.exit_code == 0, result.output
    with Forensics("s", db_path=db) as f:
        found = {(each.subject, each.step): each for each in by_policy(f.analyse())}
    assert found.pop(("refund-within-total", 9)).severity == "HIGH"
    assert len(found) == 3
    assert all(each.type == "RULE_UNDECIDED" and "was pruned" in each.description for each in found.values())


def test_what_one_prune_leaves_undecided_does_not_stop_the_next(policy, f, db, cli):
    policy(rule("kind:llm", 'text.contains("guarantee")'))
    f.llm_call({"prompt": "Hello"}, "Hi.")
    f.tool_call("look", {"id": 1}, "ok")
    f.finish("Hi.")
    cli("prune", "--db", db, "--hot-days", "0", "--llm-share", "0", "--yes")
    assert verdicts(f) == [(1, False)] and f.events()[2].input_data
    cli("prune", "--db", db, "--hot-days", "0", "--warm-days", "0", "--yes")
    assert f.events()[2].omitted == "pruned"


def test_a_file_as_an_editor_may_save_it(f, tmp_path):
    (tmp_path / "forensics.toml").write_text(REFUND.lower(), encoding="utf-8-sig", newline="\r\n")
    refund(f, 120)
    assert [each.severity for each in by_policy(f.analyse())] == ["HIGH"]


def test_a_rule_can_be_suppressed(policy, f):
    policy(REFUND + '[[suppress]]\ntype = "POLICY_VIOLATED"\nsubject = "refund-*"')
    refund(f, 120)
    assert verdicts(f) == []


def test_without_rules_the_language_is_not_loaded(policy, db):
    script = f"""import sys, agent_forensics
f = agent_forensics.Forensics(db_path={str(db)!r}); f.decision("x"); f.classify(); f.failure_stats()
print([name for name in sys.modules if name.startswith("agent_forensics.policy.")])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_trying_the_rules(policy, f, db, cli):
    policy(
        REFUND
        + rule("tool=issue_refnud", name="typo")
        + rule("tool=issue_refund", 'size(later("tool=notify")) == 0', "ahead")
    )
    for f.session, amount, good in (("a", 120, False), ("b", 50, True), ("c", "lots", False)):
        refund(f, amount)
        f.score("resolved", good)
    first, typo, ahead = json.loads(cli("rules", "--db", db, "--json").stdout)
    assert [first[key] for key in ("name", "checked", "violated", "undecided")] == [
        "refund-within-total",
        3,
        1,
        1,
    ]
    assert [first[key] for key in ("bad_flagged", "bad_sessions", "good_flagged", "good_sessions")] == [
        1,
        2,
        0,
        1,
    ]
    assert typo["warnings"] == ["`tool=issue_refnud` matches no step: did you mean issue_refund?"]
    assert (ahead["checked"], ahead["waiting"], ahead["warnings"]) == (
        0,
        3,
        ["`tool=notify` matches no step."],
    )
    result = cli("rules", "--db", db)
    assert result.exit_code == 0 and "Rule typo: `tool=issue_refnud` matches no step" in result.stderr
    assert "Flagged 1 of 3 sessions: 1 of 2 bad (50%), 0 of 1 good (0%)." in result.stdout
    assert "a step 4, issue_refund, in a bad session; input.amount is 120" in result.stdout
    assert "c step 4, undecided" in result.stdout
    assert json.loads(cli("rules", "outcome:good", "--db", db, "--json").stdout)[0]["checked"] == 1
