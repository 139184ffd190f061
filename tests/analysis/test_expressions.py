"""The quick screen in front of an expression must never hide a match."""

import gc
import random
import re

import pytest

from agent_forensics.analysis import assessment, expressions

assert assessment  # which loads every expression
SCREENED = [each for each in gc.get_objects() if type(each) is expressions.Expression]
JOINS = [*" " * 8, ", ", ": ", "\n", "", ". ", "’", " — ", "é ", "\xa0", "\x1f", "✅", "\ud83d"]


def texts(pattern, rng):
    """Made of the expression's own words, so that many of them match."""
    words = [*re.findall(r"(?<!\\)[A-Za-z']{2,}", pattern), "12", "3.5", "a/b.py", "sent", "fixed", "X1"]
    for _ in range(100):
        start = rng.randrange(len(words))
        picked = words[start : start + rng.randint(1, 3)] + rng.choices(words, k=rng.randint(0, 3))
        yield "".join(word + rng.choice(JOINS) for word in picked)


def test_a_screened_expression_finds_what_the_plain_one_does():
    rng, matched = random.Random(1), 0
    for expression in SCREENED:
        for text in texts(expression.pattern, rng):
            expected = expression.exact.findall(text)
            assert expression.findall(text) == expected, (expression.pattern, text)
            assert expression.occurs_in(text) == bool(expected), (expression.pattern, text)
            matched += bool(expected)
    assert matched > 1000


def test_what_re2_is_trusted_with_has_no_letter_digit_or_space_beyond_ascii():
    screen = expressions.Screen()
    trusted = "".join(sign for sign in map(chr, range(128, 0x20000)) if not screen.passed_by(sign))
    assert set("’—€→✅") <= set(trusted)
    assert not re.search(r"[\w\s]", trusted)


def test_an_expression_that_joins_a_screen_after_its_first_use_is_found():
    screen = expressions.Screen()
    assert not screen.regex("paid").occurs_in("it was sent")
    assert screen.regex("sent").occurs_in("it was sent")


@pytest.mark.parametrize(
    ("pattern", "wide", "wider"),
    [
        (r"(?<!no )done(?! (?:yet|if))", "done", True),
        (r"(?P<a>x)[(?=]{0,40}\1$", "(?:x)[(?=]{0,}(?s:.*)(?m:$)", True),
        (r"(?ix) a \ b | c", "(?i)a b|c", False),
    ],
)
def test_look_around_and_long_counts_are_dropped(pattern, wide, wider):
    assert expressions.widened(pattern) == (wide, wider)
