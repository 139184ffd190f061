"""The expression language: what it shares with another CEL, and where it differs on purpose."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_forensics.policy.cel.frame import RunawayError, UndecidedError
from agent_forensics.policy.cel.syntax import MistakeError
from tests.policy.support import evaluate

DATA = {"n": 3, "s": "abc", "xs": [1, 2, 3], "m": {"a": 1, "b": 0}}


def forms(*templates, **parts):
    return st.builds(
        lambda template, **chosen: template.format(**chosen), st.sampled_from(templates), **parts
    )


def expressions(depth):
    """Well-typed numbers, lists and conditions, some of which fail on a missing key or item."""
    if not depth:
        leaves = ("0 1 2 7 n m.a m['b'] m.nope", "xs [] [2,1]", "true false has(m.a) has(m.z)")
        return [st.sampled_from(each.split()) for each in leaves]
    number, items, test = expressions(depth - 1)
    parts = {"a": number, "b": number, "l": items, "k": items, "p": test, "q": test}
    return [
        number | forms("{a} + {b}", "{a} - {b} * 2", "({a}) * ({b})", "size({l})", "({l})[{a}]",
                       "({p} ? {a} : {b})", "({a}) % 3", "-({a})", **parts),
        items | forms("[{a}, {b}]", "({l} + {k})", "{l}.map(x, x * ({a}))", "{l}.filter(x, x > {a})",
                      "{l}.map(x, x != {a}, x + 1)", **parts),
        test | forms("{a} < {b}", "{a} == {b}", "{p} && {q}", "{p} || {q}", "!({p})", "({a} in {l})",
                     "({l} == {k})", "{l}.exists(x, x == {a})", "{l}.all(x, x != {a} || {p})",
                     "{l}.exists_one(x, x >= {a})", "s.startsWith('ab')", "s.matches('^b')", **parts),
    ]  # fmt: skip


@settings(max_examples=400)
@given(st.one_of(expressions(3)))
def test_it_agrees_with_another_implementation(source):
    import cel

    def outcome(run):
        try:
            return run()
        except (UndecidedError, KeyError, IndexError, RuntimeError, TypeError):
            return "no answer"

    assert outcome(lambda: evaluate(source, **DATA)) == outcome(lambda: cel.evaluate(source, DATA))


@pytest.mark.parametrize(
    "source",
    [
        "1 == 1.0 && 1 + 1.0 == 2 && 2.5 * 2 == 5 && size(xs) * 1.5 == 4.5 && 7 / 2 == 3.5 && 5.0 % 2 == 1",
        "xs[1.0] == 2 && 1.0 in xs && {1: 'a'}[1.0] == 'a' && [1] == [1.0] && type(1) == type(1.0)",
        "0.1 + 0.2 == 0.3 && 100.1 - 100 == 0.1 && sum([19.99, 5.01, 0.1]) == 25.1 && 1.1 * 3 == 3.3",
        "true != 1 && !(true in xs) && null != 0 && '1' != 1",
        "sum([]) == 0 && max(xs) == 3 && min(2, 0.5) == 0.5 && abs(-2) == 2 && max(['a', 'b']) == 'b'",
        "int('12') == 12 && int(2.9) == 2 && double('2.5') == 2.5 && string(2.0) == '2' && 0x10 == 16u",
        "' A,b '.trim().lowerAscii().split(',') == ['a', 'b']",
        "['a', 'b'].join('-').replace('-', '') == 'ab'",
        "s.substring(1, 2) == 'b' && s.indexOf('c') == 2 && [[1], [1, 2]].flatten().distinct() == [1, 2]",
        r"'a1'.matches('\d') && 'a b'.matches(r'\bb') && '\u00e9\n' == '''é" + "\n''' // a comment",
        "timestamp('2024-05-15') + duration('1h30m') == timestamp('2024-05-15T03:30:00+02:00')",
        "timestamp('2024-05-15T01:00:00Z').getHours('Europe/Paris') == 3 && duration('2d').getHours() == 48",
        "'/w/tests/a/b.py'.glob('tests/') && 'a/.env'.glob('.env*') && 'x/../k/b.py'.glob('k/**/*.py')",
        "!'contests/a.py'.glob('tests') && !'a/etc/x'.glob('/etc') && !'src/a/b.py'.glob('src/*.py')",
        "(m.nope > 1 || true) && !(m.nope > 1 && false) && !has(s.a) && m.exists(k, k == 'a')",
    ],
)
def test_what_holds(source):
    assert evaluate(source, **DATA) is True


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("m.nope > 1", "m has no nope"),
        ("s.total", 's is the text "abc", which has no total'),
        ("xs.filter(x, x > 9)[0]", "xs.filter(x, x > 9) is empty"),
        ("xs[-1]", "xs is a list, which has no -1"),
        ("s > 1", 's > 1 cannot compare the text "abc" with the number 1'),
        ("n / m.b", "n / m.b divides by zero"),
        ("n && true", "n is the number 3, not true or false"),
        ("'a' in s", "for text, use .contains()"),
        ("timestamp(1e99)", "out of range"),
        ("'[EMAIL:3f9a1c]'.endsWith('@shop.example')", "cannot look inside a masked value"),
        ("'To [EMAIL:3f9a1c].'.contains('@shop.example')", "cannot look inside a masked value"),
    ],
)
def test_what_cannot_be_judged_says_why(source, why):
    with pytest.raises(UndecidedError, match=re.escape(why)):
        evaluate(source, **DATA)


@pytest.mark.parametrize(
    ("source", "at", "said"),
    [
        ("n = 3", 2, "write =="),
        ("n > 1 and n < 5", 6, "write &&"),
        ("n > ", 3, "expected a value"),
        ("s == 'abc", 5, "not closed"),
        ("len(xs) > 1", 0, "did you mean size?"),
        ("n > 1 == True", 9, "did you mean true?"),
        ("s.matches('(')", 10, "bad pattern"),
        (r"s.matches('\byes')", 10, "backspace"),
        ("s.contains()", 0, "too few"),
        ("xs.exists(x > 1)", 3, "needs a name"),
        ("(" * 500 + "1" + ")" * 500, 50, "too deeply"),
    ],
)
def test_a_mistake_has_its_place(source, at, said):
    with pytest.raises(MistakeError, match=re.escape(said)) as raised:
        evaluate(source, **DATA)
    assert raised.value.at == at


@pytest.mark.parametrize(
    "source",
    [
        "xs.all(a, " * 20 + "true" + ")" * 20,
        "[s]" + ".map(a, a + a)" * 60,
        "[xs]" + ".map(a, [a, a])" * 60 + ".distinct()",
        "[s]" + ".map(a, a.replace('', a))" * 20,
    ],
)
def test_work_that_explodes_is_stopped(source):
    with pytest.raises(RunawayError):
        evaluate(source, **DATA)


WORDS = "n s xs m x 1 2.5 'a' null true ( ) [ ] { } . , : ? ! - + * / % < == in && || size( .map(x, sum("


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join))
def test_any_text_gives_an_answer_or_a_reason(source):
    try:
        evaluate(source, **DATA)
    except (MistakeError, UndecidedError) as error:
        assert str(error)
