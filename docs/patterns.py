"""Writes patterns.md from the rules' docstrings: `python -m docs.patterns`."""

import re
import sys
import textwrap
from pathlib import Path

from agent_forensics.analysis.rules.registry import QUESTIONS

PAGE = Path(__file__).with_name("patterns.md")
OPENING = """\
# Patterns

What each built-in rule finds, with a run that it flags and a twin that it does not. In the examples, `f` is a
`Forensics` object. [Findings and causes](failure-patterns.md) explains severities, approvals and settings.
This page is made from the rules by `python -m docs.patterns`, and the tests run every example.
"""


def parts_of(rule):
    """A rule's description, and its examples by name: Given, Bad and Good."""
    text, *rest = re.split(r"^(Given|Bad|Good):\n", sys.modules[rule.__module__].__doc__, flags=re.M)
    examples = {
        name: textwrap.dedent(code).rstrip() for name, code in zip(rest[::2], rest[1::2], strict=True)
    }
    return text.strip().replace("](#", "](failure-patterns.md#"), {"Given": ""} | examples


def page():
    lines = [OPENING, "| Type | Means |", "|---|---|"]
    rules = [rule for group in QUESTIONS.values() for rule in group]
    lines += [f"| [`{rule.type}`](#{rule.type.lower()}) | {rule.summary} |" for rule in rules]
    for question, group in QUESTIONS.items():
        lines += ["", f"## {question}"]
        for rule in group:
            text, examples = parts_of(rule)
            code = [examples["Given"], "# Flagged:", examples["Bad"], "# Not flagged:", examples["Good"]]
            lines += ["", f"### {rule.type}", "", text, "", "```py", *filter(None, code), "```"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
