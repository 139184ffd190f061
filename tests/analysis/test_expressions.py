"""The quick screen in front of an expression must never hide a match."""

import gc
import random
import re

import pytest

from agent_forensics.analysis import assessment, expressions

assert assessment  # which loads every expression
SCREENED = [each for each in gc.get_objects() if type(each) is expressions._Screened]


def texts(pattern, rng):
    """Made of the expression's own words, so that many of them match."""
    words = [*re.findall(r"(?<!\\)[A-Za-z']{2,}", pattern), "12", "3.5", "a/b.py", "sent", "fixed", "X1"]
    for _ in range(150):
        start = rng.randrange(len(words))
        picked = words[start : start + rng.randint(1, 3)] + rng.choices(words, k=rng.randint(0, 3))
        yield "".join(word + rng.choice([" ", " ", " ", ", ", ": ", "\n", "", ". "]) for word in picked)


def test_a_screened_expression_finds_what_the_plain_one_does():
    rng, matched = random.Random(1), 0
    for expression in SCREENED:
        for text in texts(expression.pattern, rng):
            expected = expression._exact.findall(text)
            assert expression.findall(text) == expected, (expression.pattern, text)
            matched += bool(expected)
    assert matched > 1000


@pytest.mark.parametrize(
    ("pattern", "wide"),
    [
        (r"(?<!no )done(?! (?:yet|if))", "done"),
        (r"(?P<a>x)[(?=]{0,40}\1$", "(?:x)[(?=]{0,}(?s:.*)(?m:$)"),
        (r"(?ix) a \ b | c", "(?i)a b|c"),
    ],
)
def test_look_around_and_long_counts_are_dropped(pattern, wide):
    assert expressions.widened(pattern) == wide
