"""The names and figures in a prompt's sentences, any of which may be a template's slot."""

from collections.abc import Collection

from agent_forensics.analysis.session.drift import without_clocks
from agent_forensics.analysis.session.slots import VALUE
from agent_forensics.model.regex import regex

# Any sentence opens with a capital, so its first word is a name only where it is plainly the subject.
_VALUE = regex(rf"((?:(?<=[^\w'’.-])(?<!^\W )|^(?={VALUE}(?: is| has|['’]s) )){VALUE})")
_SETTING = regex(r"(?:^| )[$€£]?[\d.,]+[a-zA-Z]{0,2}(?: |$)|^[A-Z ]+$")  # a quantity, or words in capitals
_SETTINGS = 8  # a limit is often tuned a few times
_MOST_VALUES = 50  # in one sentence

SLOT_VALUES = 3  # different values that make a slot of a place


def parts_of(sentence: str) -> tuple[str, ...]:
    """Fixed words and values by turns."""
    return tuple(_VALUE.split(without_clocks(sentence), _MOST_VALUES))


def is_setting(values: Collection[str]) -> bool:
    """Whether the values seen in one place are those of a limit or an option, tuned a few times."""
    return len(values) < _SETTINGS and all(map(_SETTING.search, values))
