"""A search for sessions: what a query means there, and the order of the answer."""

import json
import random
import shutil

import pytest

from agent_forensics.index import derived
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.events import Event
from agent_forensics.query.language import parse
from agent_forensics.query.matching import matching
from agent_forensics.query.probes import Probes
from agent_forensics.query.search import find_sessions, matching_sessions, rank_sessions
from agent_forensics.query.tree import Query
from tests.query.support import ago, bury, hits, unapproved


def best(casefile, query, limit=None):
    *_, ranking = rank_sessions(casefile, query)
    assert ranking.progress.complete
    assert sorted(ranking.session_ids()) == sorted(matching_sessions(casefile, query)), query
    return ranking.best(limit)


def names(casefile, query):
    return [match.session_id for match in best(casefile, query)]


def asks(f, session, text):
    f.store.save(Event("", "user_message", "shop", "user", {"content": text}, {}, "", session))


def calls(f, session, tool, result="fine", **details):
    f.tool_call(tool, {}, result, session_id=session, **details)


@pytest.fixture
def shop(f):
    asks(f, "late", "I would like a refund for the blue kettle, please")
    calls(f, "late", "get_order")
    calls(f, "late", "pay_back", None, error=TimeoutError("gateway timeout"))
    asks(f, "paid", "A refund for the teapot, as it came in pieces")
    calls(f, "paid", "get_order", None, error=KeyError("no such order"))
    calls(f, "paid", "pay_back")
    f.llm_call(model="gpt-4o", output="It is on its way", session_id="paid")
    asks(f, "ignored", "Where is my refund? It has been weeks now")
    calls(f, "ignored", "get_order")


def test_words_match_in_different_steps_and_each_is_shown(casefile, shop):
    assert hits(casefile, "refund timeout") == []
    (match,) = best(casefile, "refund timeout")
    assert (match.session_id, match.title) == (
        "late",
        casefile.session("late").title,
    ) and "kettle" in match.title
    shown = {hit.step: hit.snippet for hit in match.hits}
    assert "refund" in shown[1] and "timeout" in shown[4] and match.steps == [1, 4]


@pytest.mark.parametrize(
    ("query", "sessions"),
    [
        ('"refund timeout"', ""),
        ("refund -timeout", "ignored paid"),
        ("-kettle", "ignored paid"),
        ("teapot OR weeks", "ignored paid"),
        ("(teapot OR kettle) -gateway", "paid"),
        ("-(refund timeout)", "ignored paid"),
        ("refund status:timeout", "late"),
        ("tool:pay status:error", "late"),
        ("status:error tool:pay", "late"),
        ("tool:pay kettle status:error", "late"),
        ("(tool:pay OR tool:ship) status:error", "late"),
        ("tool:pay -status:success", "late"),
        ("-status:success tool:pay", "late"),
        ("status:error -tool:pay", "paid"),
        ("tool:get tool:pay", "late paid"),
        ("tool:get status:error tool:pay", "paid"),
        ("tool:get -tool:pay", "ignored"),
        ("refund -tool:pay", "ignored"),
        ("model:gpt tool:get status:error", "paid"),
        ("since:1h -status:error", "ignored"),
        ("session:paid tool:pay teapot", "paid"),
        ("kind:user timeout", "late"),
        ("step:(kind:user timeout)", ""),
        ("step:(kind:user kettle) timeout", "late"),
        ("refund -step:(tool:pay status:success)", "ignored late"),
        ("", "ignored late paid"),
    ],
)
def test_what_a_query_means_for_a_session(casefile, shop, query, sessions):
    assert sorted(names(casefile, query)) == sessions.split()


def test_findings_tags_and_times_are_about_the_session(f, casefile):
    ago(f, 7200)
    f.decision("plan", reasoning="the walrus", session_id="bad")
    ago(f, 0)
    unapproved(f, "bad")
    f.decision("plan", reasoning="the walrus", session_id="good")
    f.score("right", True, session_id="good")
    assert names(casefile, "walrus outcome:good") == ["good"]
    assert casefile.session_count() == 0  # which needed no analysis
    assert names(casefile, "walrus outcome:none") == names(casefile, "walrus verdict:failed") == ["bad"]
    assert names(casefile, "kind:decision finding:any") == ["bad"]
    assert names(casefile, "kind:decision -finding:any") == ["good"]
    assert names(casefile, "walrus since:1h") == ["good", "bad"]


def test_one_step_with_all_the_words_leads_then_the_title_then_the_users_words(f, casefile):
    calls(f, "together", "note", "the refund hit a timeout")
    asks(f, "title", "Please see to the refund for my order of last week")
    calls(f, "title", "note", "timeout")
    asks(f, "user", "Something is the matter with my order of last week")
    asks(f, "user", "I mean the refund")
    calls(f, "user", "note", "timeout")
    for session in ("older", "newer"):
        calls(f, session, "note", "refund")
        calls(f, session, "note", "timeout")
    f.prompt_state("On a timeout, try the refund again.", session_id="prompt")
    calls(f, "long", "read", "refund " + "lorem ipsum " * 500 + "timeout")
    assert names(casefile, "refund timeout") == [
        "together",
        "title",
        "user",
        "newer",
        "older",
        "long",
        "prompt",
    ]


def test_a_rare_word_counts_for_more_than_a_common_one(f, casefile):
    calls(f, "rare", "note", "quokka")
    for number in range(5):
        calls(f, f"common-{number}", "note", "order")
    calls(f, "both", "note", "order")
    calls(f, "both", "note", "quokka")
    found = best(casefile, "order OR quokka")
    assert [match.session_id for match in found[:3]] == ["both", "rare", "common-4"]
    assert [hit.step for hit in found[0].hits] == [3, 1]


def test_the_snippet_is_where_the_words_are_closest(f, casefile):
    calls(f, "s", "read", "refund first. " + "lorem ipsum " * 40 + "the refund met a timeout")
    assert "refund met a timeout" in best(casefile, "refund timeout")[0].hits[0].snippet


def test_random_queries_agree_with_reading_every_session(f, casefile):
    rng = random.Random(3)
    words = ["apple", "pear", "plum", "fig", "straße", "退款"]
    for number in range(900):  # interleaved, and long enough for several windows
        failure = {"error": ValueError("no")} if rng.random() < 0.03 else {}
        text = rng.choice(words) if rng.random() < 0.15 else "nothing"
        calls(f, f"s{rng.randrange(number // 40, number // 40 + 8)}", rng.choice("ab"), text, **failure)
    terms = [*words, "STRASSE", "ear", "tool=a", "tool=b", "status:error", "session:1"]

    def typed(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(["", "", "-"]) + rng.choice(terms)
        inner = rng.choice([" ", " ", " OR "]).join(typed(depth - 1) for _ in range(rng.randint(2, 3)))
        return f"{rng.choice(['', '', '-', 'step:'])}({inner})"

    sessions = [casefile.session(key) for key in casefile.reader.session_ids()]
    for _ in range(40):
        probes = Probes(query := parse(typed(2)))
        expected = [
            session.id
            for session in sessions
            if probes.met_by(
                sum(any(matching(session, Query("", test))) << at for at, test in enumerate(probes.tests))
            )
        ]
        assert sorted(names(casefile, query)) == sorted(expected), query.text


def test_a_rare_word_and_a_field_in_a_long_session(f, casefile):
    calls(f, "s", "first", "quokka")
    f.store.append(Event("", "decision", "a", "wait", {}, {}, "", "s") for _ in range(5200))
    calls(f, "s", "last", "wombat")
    assert best(casefile, "quokka tool:last")[0].steps == [1, 5203]
    assert names(casefile, "quokka -wombat") == []


def test_an_index_that_is_lost_during_the_search_loses_no_session(f, db, casefile):
    for number in range(60):
        unapproved(f, f"run-{number}")
    bury(f, 1100)
    lost = False
    for ranking in rank_sessions(casefile, "delete goodbye"):
        if ranking and not lost:
            lost = shutil.rmtree(sidecar_folder(db)) is None
    assert ranking.session_ids() == [f"run-{number}" for number in reversed(range(60))]


def test_only_the_sessions_that_are_listed_are_analysed(f, casefile, shop):
    bury(f)
    assert [s.session_id for s in find_sessions(casefile, "kettle OR teapot", "oldest")] == ["late", "paid"]
    assert [s.session_id for s in casefile.newest(2)] == ["filler-4", "filler-3"]
    assert casefile.session_count() == 4
    unapproved(f, "late")
    assert find_sessions(casefile, "kettle")[0].verdict == "failed"
    assert casefile.newest(1)[0].session_id == "late"


def test_the_commands(f, db, cli, shop):
    calls(f, "odd\x1b[2J", "note", "refund \x1b[31m timeout")
    lines = cli("search", "refund", "timeout", "--db", db).stdout.splitlines()
    assert lines[0].startswith("odd") and "\x1b" not in "".join(lines)
    assert lines[3] == "late  I would like a refund for the blue kettle, please"
    assert lines[5].split()[:4] == ["step", "4", "pay_back", "(timeout)"]
    assert "The best 1 of 4 sessions" in cli("search", "refund", "-n1", "--db", db).stderr
    assert "No session matches" in cli("search", "walrus", "--db", db).stderr
    assert len(cli("search", "refund", "timeout", "--steps", "--db", db).stdout.splitlines()) == 2
    listed = json.loads(cli("sessions", "refund", "timeout", "--json", "--db", db).stdout)
    assert [session["session_id"] for session in listed] == ["odd\x1b[2J", "late"]


def test_a_long_request_that_has_the_words_by_chance_is_not_the_best_match(f, casefile):
    calls(f, "ran", "shell", "the export hangs")
    asks(f, "pasted", "Export nothing. " + "Mind the house rules. " * 300 + "Stop if it hangs.")
    assert names(casefile, "export hangs") == ["ran", "pasted"]


def test_old_sessions_with_a_rare_word_are_found_before_the_index_reaches_them(f, casefile, monkeypatch):
    monkeypatch.setattr(derived, "_LARGE", 1000)
    monkeypatch.setenv("FORENSICS_WORKERS", "0")
    calls(f, "returned", "look", 'They wrote "Quokka" twice')
    f.llm_call({"messages": [{"role": "user", "content": "a quokka " * 50}]}, "ok", session_id="sent")
    calls(f, "folded", "look", "Quo\N{KELVIN SIGN}ka")  # which only the index can find
    calls(f, "ruled out", "look", "quokka and wombat")
    bury(f, 15_000)
    early = set()
    for ranking in rank_sessions(casefile, "quokka -wombat"):
        if ranking.progress.done < ranking.progress.total * 0.9:
            early.update(ranking.session_ids())
    assert early == {"returned", "sent"}
    assert sorted(ranking.session_ids()) == ["folded", "returned", "sent"]
