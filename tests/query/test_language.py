import random

import pytest

from agent_forensics.query.complete import complete
from agent_forensics.query.language import FIELDS, QueryError, parse, quote
from agent_forensics.query.matching import names_in, snippet, spans
from agent_forensics.query.tree import And, Compare, Name, Not, OneOf, Or, Text
from tests.query.support import bury, found


def word(text):
    return Text((text,))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Refund", word("refund")),
        ('"has been" x', And((word("has been"), word("x")))),
        ("“has been”", word("has been")),
        (r'"say \"hi\""', word('say "hi"')),
        ("a b OR c", Or((And((word("a"), word("b"))), word("c")))),
        ("a AND (b OR c)", And((word("a"), Or((word("b"), word("c")))))),
        ("-(a OR pay(10))", Not(Or((word("a"), word("pay(10)"))))),
        ("NOT a or", And((Not(word("a")), word("or")))),
        ("--force", word("--force")),
        ("https://a.example/b", word("https://a.example/b")),
        ("Error:", word("error:")),
        ("amount=40", word("amount=40")),
        ('TOOL:"Get Order"', Name("tool_name", ("get order",), False)),
        ("tool=pay", Name("tool_name", ("pay",), True)),
        ("status:failed", OneOf("status", ("error", "timeout"))),
        ("status=ERR", OneOf("status", ("error",))),
        ("level>=error", OneOf("level", ("ERROR", "CRITICAL"))),
        ("kind:llm_call", OneOf("operation", ("llm_call",))),
        ("duration>1m30s", Compare("duration_ms", ">", 90_000)),
        ("duration:<=250ms", Compare("duration_ms", "<=", 250)),
        ("cost>$.10", Compare("cost_usd", ">", 0.1)),
        ("tokens>1,500", Compare("tokens", ">", 1500)),
        ("since:1h", Compare("at", ">=", 6400)),
        ("until:1970-01-02", Compare("at", "<", 86400)),
        ("since:1970-01-01t02:00+01:00", Compare("at", ">=", 3600)),
    ],
)
def test_a_query_means_what_it_says(text, meaning):
    assert parse(text, now=10_000).root == meaning


@pytest.mark.parametrize(
    ("text", "blamed", "advice"),
    [
        ('a "b c', '"b c', "not closed"),
        ("x stauts:error", "stauts", "did you mean status"),
        ("status:bad", "status:bad", "success, error, timeout"),
        ("duration>5", "duration>5", "with its unit"),
        ("cost:5", "cost:5", "cost>0.1"),
        ("cost>0,5", "cost>0,5", "a number"),
        ("tool: x", "tool:", "tool:refund"),
        ("since:yesterday", "since:yesterday", "30m"),
        ("a OR", "OR", "both sides"),
        ("(a b", "(", "not closed"),
        ("(" * 50, "(", "6 deep"),
        ("a " * 64 + "b", "b", "64 terms"),
        ("a" * 4001, "a", "4,000 characters"),
    ],
)
def test_a_bad_query_is_told_where_and_how_to_mend_it(text, blamed, advice):
    with pytest.raises(QueryError, match=advice) as raised:
        parse(text)
    assert text[raised.value.start : raised.value.end] == blamed


def test_nothing_typed_matches_everything_and_every_example_parses():
    assert not parse("  ")
    assert all(parse(field.example) for field in FIELDS.values())


def test_any_typing_gives_an_answer_or_a_query_error(f, casefile):
    f.tool_call("pay", {"note": 'a "b" (c) 退款 ß\0%_'}, "error: no", duration_ms=5, input_tokens=3)
    bury(f, 1100)
    pieces = [
        *FIELDS,
        *":><=-()\"'\\*^%_.,“”\0\n\ud800ß退",
        " ",
        " ",
        " ",
        "OR",
        "NOT",
        "AND",
        "NEAR",
        "a",
        "1",
        "s",
    ]
    pieces += [
        "error",
        "9" * 30,
        "0001-01-01",
        "a@b.co",
        "tool:",
        "duration>",
        "since:",
        "status:e",
        "cost<1",
    ]
    rng, valid = random.Random(5), []
    for _ in range(4000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 9)))
        for completion in complete(text, rng.randint(0, len(text))):
            assert 0 <= completion.start <= completion.end <= len(text)
        try:
            valid.append(parse(text))
        except QueryError as error:
            assert 0 <= error.start < error.end <= len(text), text
        if "\ud800" not in text:
            assert parse(quote(text)).root.needles[0] == text.casefold()
    assert len(valid) > 1000
    for query in valid[:80]:
        found(casefile, query.text)


def test_the_largest_query_allowed_still_runs(f, casefile):
    f.decision("pick", {"item": "w5"})
    bury(f, 1100)
    assert found(casefile, f"pick ({' OR '.join(f'w{n}' for n in range(62))})") == [("s", 1)]
    for sign in ("", "-"):
        nested = f"zz OR pick {sign}(" * 6 + "zz OR pick -tool:a@b.co item-a@b.co OR w5" + ")" * 6
        assert found(casefile, nested) == [("s", 1)]


def test_completion_offers_fields_then_their_values(f, casefile):
    f.tool_call("issue refund")
    f.tool_call("refuse")

    def offered(text, names=None):
        return [text[: c.start] + c.text + text[c.end :] for c in complete(text, names=names)]

    assert offered("a -du") == ["a -duration>"]
    assert offered("(status:t")[0] == "(status:timeout"
    assert offered('"tool') == []
    list(casefile.engine.catch_up())
    for names in (casefile.engine.names, names_in(casefile.session("s"))):
        assert offered("tool:REF", names) == ["tool:refuse", 'tool:"issue refund"']


def test_highlights_cover_what_was_asked_for_in_the_text_as_it_is_spelled():
    text = "Große Straße: refund REFUNDED not this"
    marked = spans(parse("strasse refund funded -this"), text)
    assert [text[start:end] for start, end in marked] == ["Straße", "refund", "REFUNDED"]
    assert "needle" in snippet(parse("needle"), "ß" * 9000 + " needle " + "x" * 500)
