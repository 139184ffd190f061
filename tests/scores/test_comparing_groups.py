import json
import random
from math import comb, exp

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.query.chance import Counts, mean, quantile, share
from agent_forensics.query.comparing.groups import compare_groups
from benchmarks import planted
from tests.scores.support import Rescored, three_sessions, two_releases


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """2,000 sessions, in which one sentence raises bad outcomes from 10% to 30%, and what each had."""
    path, runs = tmp_path_factory.mktemp("planted") / "shop.db", []

    def risk(run):
        runs.append(run)
        return planted.by_sentence(run)

    with Rescored(planted.record(path, 2000, risk)) as casefile:
        yield casefile, {f"ticket-{number}": run for number, run in enumerate(runs)}


@pytest.fixture
def compare(cli, db):
    return lambda *queries: json.loads(cli("compare", *queries, "--db", db, "--json").stdout)


def test_a_planted_sentence_is_named_first_and_accounts_for_what_comes_with_it(shop, cli):
    casefile, runs = shop
    found = json.loads(cli("compare", "outcome:bad", "outcome:good", "--db", casefile.path, "--json").stdout)
    first, *others = found["differences"]
    assert found["a"]["sessions"] + found["b"]["sessions"] == 2000
    assert first["what"] == f"prompt “{planted.SENTENCE}”" and first["a"] > 0.6 > 0.4 > first["b"]
    assert [runs[example["session_id"]].sentence for example in first["examples"]] == [True] * 5
    assert {each["kind"] for each in others} == {"model", "tool"}
    assert {each["explained_by"] for each in others} == {first["what"]}


def test_random_halves_hardly_ever_differ(shop):
    casefile, runs = shop
    showing = 0
    for seed in range(100):
        half = set(random.Random(seed).sample(list(runs), 1000))
        found = casefile.bad_against_good({key: key in half for key in runs})
        assert found.tested > 20
        showing += bool(found.differences)
    assert showing <= 5


@pytest.mark.parametrize(
    ("cause", "named"),
    [
        (lambda run: run.model == "model-small", "model model-small, instead of model model-large"),
        (lambda run: "check_stock" in run.tools, "tool check_stock"),
        (lambda run: run.timed_out, "error in ask_carrier: carrier timed out after … ms"),
        (lambda run: run.amount and run.currency == "GBP", "quote_credit with currency = GBP"),
        (lambda run: run.amount and run.amount >= 100, "quote_credit with amount ≥ 1"),
        (lambda run: run.amount and 40 <= run.amount < 80, "quote_credit with amount from 40 to under"),
        (lambda run: run.article == "sizing.md", "source sizing.md, from help_centre"),
    ],
)
def test_each_kind_of_cause_is_named_first(shop, cause, named):
    casefile, runs = shop
    rng = random.Random(1)
    bad = {key: rng.random() < (0.4 if cause(run) else 0.1) for key, run in runs.items()}
    assert casefile.bad_against_good(bad).differences[0].what.startswith(named)


@pytest.mark.parametrize(
    ("queries", "left_out"),
    [
        (("model:small", "model:large"), "model model-"),
        (("tag.plan=free", "tag.plan=pro"), "tag plan"),
        (("tool:mark_solved",), "tool mark_solved"),
        (("status:error",), "error in"),
    ],
)
def test_what_the_queries_select_on_is_no_difference(shop, queries, left_out):
    with Casefile(shop[0].path) as casefile:
        found = compare_groups(casefile, *queries)
    assert found.a.sessions and found.b.sessions and found.tested
    assert [each.what for each in found.differences if left_out in each.what] == []


def test_two_releases_have_their_figures_scores_and_differences(db, compare, cli):
    two_releases(db)
    found = compare("tag.release=2.4", "tag.release=2.3")
    a, b = found["a"], found["b"]
    assert (a["sessions"], a["bad"]["value"], b["bad"]["value"]) == (30, 20 / 30, 3 / 30)
    assert (a["tokens"]["value"], b["tokens"]["value"], a["cost_usd"]["value"]) == (210, 110, None)
    assert a["scores"]["quality"]["high"] < b["scores"]["quality"]["low"]
    assert found["differences"][0]["what"] == "prompt “Guess if you are unsure.”"
    lines = [
        " ".join(line.split()) for line in cli("compare", "tag.release=2.4", "--db", db).stdout.split("\n")
    ]
    assert "Bad outcome 67% 49% – 81% 10% 3% – 26% ≠" in lines


def test_a_tag_is_named_unless_it_is_the_outcome_in_other_words(db, compare):
    for number in range(40):
        tags = {"arm": "ab"[number % 2], "passed": number % 2 == 0}
        with Forensics(f"s{number}", db_path=db, tags=tags) as f:
            f.finish("Done.")
            f.score("helpful", number % 2 == 0)
    assert [each["what"] for each in compare()["differences"]] == ["tag arm=b, instead of tag arm=a"]


def test_a_sentence_is_found_in_a_script_without_spaces(db, compare):
    for number in range(40):
        with Forensics(f"s{number}", db_path=db) as f:
            f.prompt_state("你是客服。" + "不要转接人工。" * (number % 2) + "请保持礼貌。")
            f.score("helpful", number % 2 == 0)
    assert [each["what"] for each in compare()["differences"]] == ["prompt “不要转接人工。”"]


def test_groups_that_cannot_be_compared_are_explained(db, compare, cli):
    three_sessions(db)
    assert compare("tag.release=9")["notes"] == ["No session is in A, so there is nothing to compare."]
    assert "same sessions" in compare("outcome:bad", "score.quality<0.5")["notes"][0]
    assert "All of A is in B" in compare("outcome:bad", "")["notes"][0]
    assert "Bad outcome" not in cli("compare", "--db", db).stdout
    for wrong in (("a", "b", "c"), ("outcome:awful",)):
        assert cli("compare", *wrong, "--db", db).exit_code == 2


def test_intervals_hold_the_truth_95_times_in_100():
    rng = random.Random(0)
    for estimate, truth in (
        (lambda: share(sum(rng.random() < 0.2 for _ in range(100)), 100), 0.2),
        (lambda: mean([rng.gauss(3, 1) for _ in range(12)]), 3),
        (lambda: quantile(sorted(rng.lognormvariate(0, 2) for _ in range(60)), 0.5), 1),
    ):
        held = sum(each.low <= truth <= each.high for each in (estimate() for _ in range(2000)))
        assert 0.92 <= held / 2000 <= 0.98


@pytest.mark.parametrize("counts", [(7, 11, 2, 37), (0, 20, 9, 25), (30, 200, 10, 190)])
def test_the_p_of_a_table_is_fishers(counts):
    a, a_of, b, b_of = counts
    ways = [comb(a_of, own) * comb(b_of, a + b - own) for own in range(a + b + 1)]
    exact = 2 * min(sum(ways[: a + 1]), sum(ways[a:])) / sum(ways)
    assert exp(-Counts(*counts).surprise) == pytest.approx(exact)


def test_what_was_kept_for_comparing_is_forgotten_with_its_session(db, cli, tmp_path):
    def traces():
        stored = b"".join(path.read_bytes() for path in tmp_path.rglob("sessions-*"))
        return [word for word in ("walrus-like", "walrus.md", "otter-like") if word.encode() in stored]

    for animal in ("walrus", "otter"):
        with Forensics(animal[0], db_path=db) as f:
            f.prompt_state(f"Be {animal}-like.")
            f.tool_call("lookup", {"page": f"{animal}.md"}, {"ok": True})
    cli("compare", "--db", db)
    assert len(traces()) == 3
    cli("forget", "--session", "w", "--yes", "--db", db)
    assert "walrus-like" not in traces()
    cli("compare", "--db", db)
    assert traces() == ["otter-like"]
