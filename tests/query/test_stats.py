import json
import time

import pytest

from agent_forensics.model.events import Event
from agent_forensics.query.guardrails import checks_across
from agent_forensics.query.prompts import prompt_history
from agent_forensics.query.stats import statistics
from tests.query.support import ago, unapproved


def test_failure_stats_counts_what_classify_finds(f):
    assert f.failure_stats() == {
        "total_failures": 0,
        "by_type": {},
        "by_severity": {"HIGH": 0, "MEDIUM": 0, "LOW": 0},
    }
    for session in ("a", "b"):
        unapproved(f, session)
    f.context_injection("kb", {"similarity_score": 0.2}, session_id="b")
    stats = f.failure_stats()
    assert stats["total_failures"] == len(f.classify("a") + f.classify("b")) == 3
    assert stats["by_severity"] == {"HIGH": 2, "MEDIUM": 1, "LOW": 0}
    approval = stats["by_type"]["MISSING_APPROVAL"]
    assert (approval["count"], approval["severities"]) == (2, ["HIGH", "HIGH"]) and approval["description"]
    unknown = [f"x{number}" for number in range(300)]
    assert f.failure_stats(["b", "b", "x"]) == f.failure_stats(["b", *unknown])
    assert (f.failure_stats(["b"])["total_failures"], f.failure_stats([])["total_failures"]) == (2, 0)
    f.add_pattern(lambda events: [{"type": "MINE", "severity": "LOW", "step": 1}])
    assert f.failure_stats()["by_type"]["MINE"]["count"] == 2


def test_tools_models_and_fallbacks(f, db, casefile, cli):
    ago(f, 10 * 3600)
    f.llm_call("q", "a", model="big", input_tokens=100, output_tokens=10, cost_usd=0.5)
    f.tool_call("unmeasured")
    ago(f, 0)
    for ms in (10, 20, 30, 40, 110):
        f.tool_call("look", {"n": ms}, duration_ms=ms, status="timeout" if ms > 100 else None)
    f.llm_call("q", model="big", error="overloaded")
    f.llm_call("q", "a", model="small", input_tokens=7)
    stats = statistics(casefile)
    look, unmeasured = stats.tools
    assert (look.calls, look.error_rate, look.p50_ms, look.p95_ms) == (5, 0.2, 30, pytest.approx(96))
    assert unmeasured.p95_ms is None
    big, small = stats.models
    assert (big.calls, big.errors, big.input_tokens, big.cost_usd) == (2, 1, 100, 0.5)
    assert (big.tokens_over_time[0], small.tokens_over_time[-1], small.cost_usd) == (110, 7, None)
    assert stats.bucket_seconds == 1800 and len(big.cost_over_time) <= 24
    assert [found.subject for found in stats.fallbacks] == ["small"]
    assert [tool.tool for tool in statistics(casefile, time.time() - 3600).tools] == ["look"]

    assert json.loads(cli("stats", "--db", db, "--json").stdout)["tools"][0]["error_rate"] == 0.2
    recent = cli("stats", "--db", db, "--since", "1h").stdout
    assert "20.0%" in recent and "small answered after big failed" in recent and "unmeasured" not in recent
    assert cli("stats", "--db", db, "--since", "soon").exit_code == 2


def test_calls_without_times_count_in_totals_and_have_no_series(f, casefile):
    assert statistics(casefile).models == []
    f.store.append(
        [Event("", "llm_call_end", "a", "llm_response", {}, {}, "", "s", model="m", input_tokens=5)]
    )
    (model,) = statistics(casefile).models
    assert (model.input_tokens, model.tokens_over_time) == (5, [])


def test_a_prompt_that_changes_between_sessions_shows_when_and_with_what_result(f, db, casefile, cli):
    for number in range(5):
        f.session = f"run-{number}"
        ago(f, 5000 - number * 1000)
        rule = "Ask first." if number < 3 else "Be quick."
        f.prompt_state(f"The time is now 10:0{number}:00.\nYou manage customer accounts for a shop. {rule}")
        if number >= 2:
            unapproved(f, f.session)
    casefile.refresh()
    old, new = prompt_history(casefile)
    assert [(era.number, era.sessions, era.failed) for era in (old, new)] == [(1, 3, 1), (2, 2, 2)]
    assert (new.previous, new.first_session, new.failure_rate) == (old, "run-3", 1)
    assert new.text.endswith("Be quick.") and new.first_seen == pytest.approx(time.time() - 2000, abs=60)
    assert "1 of 3  2 of 2" in cli("stats", "--db", db).stdout


def test_guardrail_checks_across_short_and_long_sessions(f, casefile):
    f.guardrail("tidy up", "delete_account", False, "not allowed")
    f.store.append(Event("", "decision", "shop", "wait", {}, {}, "", "s") for _ in range(2100))
    unapproved(f, "other")
    casefile.refresh()
    assert checks_across(casefile).counts == {"blocked": 1, "missing": 1}
    f.tool_call("delete_account")
    casefile.refresh()
    across = checks_across(casefile, "bypassed")
    assert across.counts == {"bypassed": 1, "missing": 1}
    assert [(c.session_id, c.check.step, c.check.reason) for c in across.checks] == [("s", 1, "not allowed")]
