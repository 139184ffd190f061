import logging
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from agent_forensics import Forensics
from agent_forensics.outputs.alerts import checker, webhook
from agent_forensics.outputs.alerts.payloads import payload
from tests.outputs.support import false_claim, healthy, poor_retrieval
from tests.support import wait_for


def types(alerts):
    return [alert["type"] for alert in alerts]


def alert_threads():
    return [
        t for t in threading.enumerate() if t.name in ("agent-forensics-alerts", "agent-forensics-delivery")
    ]


def alert(description="It went wrong.", severity="HIGH"):
    return {"session_id": "s", "type": "X", "severity": severity, "step": 1, "description": description}


def test_a_finding_alerts_once_with_no_call_to_classify(db):
    calls = []
    with Forensics("s", db_path=db) as f:
        f.on_failure(lambda found: calls.append((threading.current_thread(), found)))
        false_claim(f)
        wait_for(lambda: calls)
        healthy(f)
        found = f.classify(min_severity="HIGH")
    assert [alerts for _, alerts in calls] == [[{"session_id": "s", **found[0]}]]
    assert calls[0][0] is not threading.current_thread()


def test_it_has_alerted_when_classify_returns_even_if_subscribed_late(db):
    high, medium = [], []
    with Forensics("s", db_path=db) as f:
        poor_retrieval(f)
        false_claim(f)
        f.on_failure(high.extend)
        f.on_failure(medium.extend, min_severity="medium")
        f.classify()
        assert types(high) == ["HALLUCINATED_TOOL_OUTPUT"]
        assert types(medium) == ["RETRIEVAL_MISMATCH", "HALLUCINATED_TOOL_OUTPUT"]


def test_a_finding_that_grows_does_not_alert_again(db):
    got = []
    with Forensics("s", db_path=db) as f:
        f.on_failure(got.extend, "MEDIUM")
        for _ in range(6):
            f.tool_call("lookup", output={"error": "timeout"})
            f.classify()
    assert types(got) == ["REPEATED_FAILURE"]


def test_patterns_added_later_other_sessions_and_async_callbacks_all_work(db):
    got = []

    async def callback(found):
        got.extend(found)

    with Forensics("s", db_path=db) as f:
        f.on_failure(callback)
        f.add_pattern(lambda events: [{"type": "OURS", "severity": "HIGH", "step": 1}])
        f.decision("look", session_id="other")
        wait_for(lambda: got)
    assert [(alert["session_id"], alert["type"]) for alert in got] == [("other", "OURS")]


def test_a_call_that_hangs_alerts_with_no_further_event(db, tmp_path):
    got = []
    (tmp_path / "f.toml").write_text("quiet_seconds = 0.4")
    with Forensics("s", db_path=db, config=tmp_path / "f.toml") as f:
        f.on_failure(got.extend, "LOW")
        f.start("tool", "get_order", {})
        assert types(wait_for(lambda: got)) == ["NEVER_FINISHED"]


def test_callbacks_that_raise_hang_record_or_classify_harm_nothing(db, monkeypatch, caplog):
    monkeypatch.setattr(checker, "PATIENCE_SECONDS", 0.5)
    got, inner, release = [], [], threading.Event()
    with Forensics("s", db_path=db) as f:

        def records_and_classifies(found):
            f.tool_call("delete_db", input={"name": "cache"}, output="ok")
            inner.append(f.classify())

        for callback in (lambda _: 1 / 0, lambda _: release.wait(), records_and_classifies, got.extend):
            f.on_failure(callback)
        false_claim(f)
        assert "HALLUCINATED_TOOL_OUTPUT" in types(f.classify())
        wait_for(lambda: inner and got)
        f.classify()
        release.set()
    wait_for(lambda: not alert_threads())
    assert types(got) == ["HALLUCINATED_TOOL_OUTPUT"]
    assert len(inner) == 1
    assert "ZeroDivisionError" in caplog.text


def test_a_recorder_for_each_request_alerts_only_what_is_new_and_leaves_no_thread(db):
    got = []
    for request in range(20):
        f = Forensics("chat", db_path=db)
        f.on_failure(lambda found: got.extend(found))
        if request % 5 == 0:
            f.tool_call("delete_db", input={"name": f"db{request}"}, output="ok")
        f.decision("look", input={"request": request})
        if request % 2:
            f.classify()
    assert len([thread for thread in alert_threads() if not thread.daemon]) <= 2
    wait_for(lambda: not alert_threads())
    assert sorted(alert["step"] for alert in got) == [1, 8, 15, 22]


def test_requests_on_many_threads_alert_each_finding_once(db):
    got = []

    def serve(session):
        for request in range(15):
            f = Forensics(session, db_path=db)
            f.on_failure(lambda found: got.extend(found))
            f.tool_call("delete_db", input={"name": f"db{request}"}, output="ok")
            if request % 4 == 0:
                f.classify()
            if request % 3 == 0:
                f.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, "abcd"))
    wait_for(lambda: not alert_threads())
    assert len(got) == len({(alert["session_id"], alert["step"]) for alert in got}) == 60


def test_two_agents_of_one_session_tell_a_shared_callback_once(db):
    got = []
    with Forensics("s", "planner", db) as planner, Forensics("s", "billing", db) as billing:
        planner.on_failure(got.extend)
        billing.on_failure(got.extend)
        false_claim(billing)
        planner.decision("wrap_up")
    assert len(got) == 1


def test_mistakes_are_refused_at_once_without_repeating_the_address(db):
    with Forensics("s", db_path=db) as f:
        for arguments in ((print, "URGENT"), (None,), (None, "HIGH", "hooks.example.com/SECRET")):
            with pytest.raises(ValueError) as refusal:
                f.on_failure(*arguments)
            assert "SECRET" not in str(refusal.value)
        with pytest.raises(TypeError):
            f.on_failure("print")


ENDINGS = {
    "exit": "act('late')",
    "atexit": "import atexit; atexit.register(act, 'late')",
    "fork": """
act('parent')
child = multiprocessing.get_context('fork').Process(target=act, args=('child',))
child.start()
child.join()""",
}


@pytest.mark.parametrize("ending", [name for name in ENDINGS if name != "fork" or hasattr(os, "fork")])
def test_alerts_are_out_before_a_process_ends(db, ending):
    script = f"""
import multiprocessing, os, time
from agent_forensics import Forensics
f = Forensics('s', db_path={str(db)!r})
def tell(found):
    time.sleep(0.1)
    os.write(1, ''.join(alert['session_id'] + ' ' for alert in found).encode())
f.on_failure(tell)
def act(name):
    f.tool_call('delete_db', output='ok', session_id=name)
{ENDINGS[ending]}"""
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=60
    )
    assert sorted(done.stdout.split()) == (["child", "parent"] if ending == "fork" else ["late"])
    assert done.stderr == ""


def test_each_service_gets_its_own_payload(db, hook):
    with Forensics("s", db_path=db) as f:
        for path in ("/services/T/B/x", "/api/webhooks/1/x", "/ours"):
            f.on_failure(None, webhook=hook.url + path)
        false_claim(f)
        f.classify()
        posts = dict(zip(hook.paths, hook.posts, strict=True))
    assert "HIGH: False claim in s, step 5." in posts["/services/T/B/x"]["text"]
    assert posts["/services/T/B/x"]["mrkdwn"] is False
    assert posts["/api/webhooks/1/x"]["allowed_mentions"] == {"parse": []}
    assert "False claim" in posts["/api/webhooks/1/x"]["content"]
    assert types(posts["/ours"]["failures"]) == ["HALLUCINATED_TOOL_OUTPUT"]


@pytest.mark.parametrize(
    ("service", "field"), [("slack", "text"), ("discord", "content"), ("generic", "text")]
)
def test_recorded_text_mentions_nobody_links_nowhere_and_fits(service, field):
    text = (
        "<!channel> @everyone <@U1> <#1> <https://a.io|x> [x](http://b.io) c.com 10.0.0.1 &lt; $4.20 "
        + "😀*" * 300
    )
    message = payload(service, [alert(text)] * 30, Counter(LOW=5))[field]
    assert not re.search(r"[<>@]|://|\w\.[a-z]{2}|10\.0\.0\.1", message)
    assert ("&amp;lt;" in message) == (service != "discord")
    assert "$4.20" in message
    assert len(message.encode("utf-16-le")) // 2 <= 2000
    assert f"Held back {35 - message.count('•')} more" in message


def test_it_backs_off_and_obeys_retry_after(hook, monkeypatch):
    slept = []
    monkeypatch.setattr(webhook, "BACK_OFF_SECONDS", (1, 2, 4, 8))
    monkeypatch.setattr(
        webhook,
        "time",
        type("Clock", (), {"sleep": slept.append, "time": time.time, "monotonic": time.monotonic}),
    )
    soon = formatdate(time.time() + 100, usegmt=True)
    hook.replies = [
        (503, {}),
        (429, {"Retry-After": "7.5"}),
        (429, {"Retry-After": soon}),
        (500, {"Retry-After": "?"}),
    ]
    assert webhook.Webhook(hook.url).post([alert()])
    assert slept == [1, 7.5, pytest.approx(100, abs=30), 8]


def test_alerts_outlast_a_pause_that_is_too_long_to_sleep_through(db, hook, monkeypatch):
    monkeypatch.setattr(webhook, "_LONGEST_SLEEP", 0.1, raising=False)
    monkeypatch.setattr(webhook, "BACK_OFF_SECONDS", ())
    hook.replies = [(429, {"Retry-After": "0.6"})]
    with Forensics("s", db_path=db) as f:
        f.on_failure(None, webhook=f"{hook.url}/paused")
        began = time.monotonic()
        false_claim(f)
        wait_for(lambda: len(hook.paths) == 2, 10)
    assert time.monotonic() - began > 0.6


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (307, 1), (500, 3)])
def test_a_failure_is_logged_without_the_address_and_no_redirect_is_followed(hook, caplog, status, attempts):
    caplog.set_level(logging.DEBUG)
    hook.replies = [(status, {"Location": f"{hook.url}/SECRET/elsewhere"})] * 3
    assert not webhook.Webhook(f"{hook.url}/SECRET").post([alert()])
    assert hook.paths == ["/SECRET"] * attempts
    assert f"1 alert could not be sent to the webhook: HTTP {status}" in caplog.text
    assert not re.search("SECRET|127.0.0.1", caplog.text)


def test_a_webhook_that_never_answers_times_out_off_the_agents_thread(db, hook, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.1)
    hook.answering.clear()
    with Forensics("s", db_path=db) as f:
        f.on_failure(None, webhook=f"{hook.url}/silent")
        false_claim(f)
        wait_for(lambda: "could not be sent to the webhook: ReadTimeout" in caplog.text)
    assert {r.threadName for r in caplog.records if "ReadTimeout" in r.getMessage()} == {
        "agent-forensics-delivery"
    }


def test_a_flood_is_capped_and_the_next_message_says_what_was_held_back(db, hook, monkeypatch):
    monkeypatch.setattr(webhook, "FLOOD_MESSAGES", 2)
    with Forensics("s", db_path=db) as f:
        f.on_failure(None, webhook=f"{hook.url}/services/flood")
        for n in range(30):
            f.tool_call("delete_db", input={"name": f"db{n}"}, output="ok")
            f.classify()
        assert len(hook.posts) == 2
        for queue in list(checker.checker.queues):
            queue.hurry()  # as at exit
        wait_for(lambda: len(hook.posts) == 3)
    assert "28 new findings" in hook.posts[2]["text"]
    assert "Held back 18 more (18 HIGH)" in hook.posts[2]["text"]
