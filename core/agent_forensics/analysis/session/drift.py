"""What changed between two system prompts, and whether it matters."""

import hashlib
import re
from typing import Literal

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.session.slots import without_slots
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.model.alignment import Block, blocks
from agent_forensics.model.operations import Kind, Operation
from agent_forensics.model.prompts import PromptVersion, changed_lines

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_MOMENT = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?T?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_MONTH} +{_DAY}(?:,? \d{{4}})?(?![\d:])"
    rf"|{_DAY} {_MONTH}(?:,? \d{{4}})?|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\d\d? ?[ap]m\b|1\d{9}(?:\d{3}|\.\d+)?\b"
    r"|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b)"
)
_CLOCK = regex(rf"\b{_MOMENT}(?:(?:,? +|,? at |){_MOMENT}){{0,3}}", re.I)
# A date is the clock only where the text says so: "offer ends 2026-05-01" is an instruction.
_NOW = regex(
    r"\b(?:now|today|current(?:ly)?|time(?:stamp)?|date(?:time)?|clock|it is|it's|as of|generated|utc)"
    r"(?:\b|_)",
    re.I,
)
_DEADLINE = regex(r"\b(?:until|before|after|by|deadline|due|expir\w+|ends?|cut-?off|between)\b", re.I)
_TOKEN = regex(r"\s+|\w+|[^\w\s]")
_WORD_DIFF_LIMIT = 1500  # tokens in a changed block; the comparison is quadratic
ACTS: tuple[Kind, ...] = ("decision", "tool", "final", "handoff", "llm")  # what a prompt can steer

Tag = Literal["same", "removed", "added"]


class Piece(msgspec.Struct):
    """A run of text that is in both prompts, or in only one."""

    tag: Tag
    text: str


def without_clocks(prompt: str) -> str:
    """The prompt with each mention of the present moment blanked, and its spacing evened out."""

    def blank(moment: re.Match[str]) -> str:
        lead = re.split(r"\n|\. ", prompt[max(0, moment.start() - 40) : moment.start()])[-1]
        stamp = re.search(r"\d:\d\d:\d\d", moment[0]) or not re.search(r"\w", lead)
        return (
            "<clock>"
            if (stamp or _NOW.search(lead.replace("_", " "))) and not _DEADLINE.search(lead)
            else moment[0]
        )

    return " ".join(_CLOCK.sub(blank, prompt).split())


def prompt_key(prompt: str) -> str:
    """Equal for prompts that differ only in the clock or in spacing."""
    return hashlib.sha256(without_clocks(prompt).encode(errors="replace")).hexdigest()[:12]


def is_cosmetic(old: str, new: str) -> bool:
    """Whether nothing changed but the clock, the spacing or who the prompt is for."""
    before, after = without_slots(old).splitlines(), without_slots(new).splitlines()
    head, tail = _common_ends(before, after)
    changed = ("\n".join(lines[head : len(lines) - tail]) for lines in (before, after))
    return len(set(map(without_clocks, changed))) == 1


def change_size(version: PromptVersion) -> str:
    """Such as "+1 −1 lines"."""
    lines = changed_lines(version.previous.text if version.previous else "", version.text)
    return f"+{len(lines['added'])} −{len(lines['removed'])} lines"


def word_diff(old: str, new: str) -> list[Piece]:
    """Compares lines, and then words within the lines that changed."""
    pieces: list[tuple[Tag, list[str]]] = []

    def add(tag: Tag, tokens: list[str]) -> None:
        if tokens and pieces and pieces[-1][0] == tag:
            pieces[-1][1].extend(tokens)
        elif tokens:
            pieces.append((tag, list(tokens)))

    for same, old_lines, new_lines in blocks(old.splitlines(True), new.splitlines(True)):
        if same:
            add("same", old_lines)
            continue
        words = _word_blocks(_TOKEN.findall("".join(old_lines)), _TOKEN.findall("".join(new_lines)))
        for same_words, removed, added in _without_crumbs(words):
            add("same" if same_words else "removed", removed)
            add("added", [] if same_words else added)
    return [Piece(tag, "".join(tokens)) for tag, tokens in pieces]


def what_followed(session: Timeline, version: PromptVersion, limit: int = 3) -> list[Operation]:
    """The first things that the agent did under a prompt."""
    followed: list[Operation] = []
    until = next(
        (later.step for later in session.prompts if later.previous is version), len(session.events) + 1
    )
    for index in range(session.operation_at(version.step).index, len(session.operations)):
        operation = session.operations[index]
        if len(followed) == limit or operation.step >= until:
            break
        if operation.agent == version.agent and operation.kind in ACTS:
            followed.append(operation)
    return followed


def _word_blocks(old: list[str], new: list[str]) -> list[Block]:
    """Longest runs first, which keeps phrases whole where a shortest edit would pair up their spaces."""
    import difflib

    head, tail = _common_ends(old, new)
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    middle: list[Block] = [(False, before, after)]
    if max(len(before), len(after)) <= _WORD_DIFF_LIMIT:
        opcodes = difflib.SequenceMatcher(None, before, after).get_opcodes()
        middle = [(tag == "equal", before[i1:i2], after[j1:j2]) for tag, i1, i2, j1, j2 in opcodes]
    ending = old[len(old) - tail :]
    return [(True, old[:head], old[:head]), *middle, (True, ending, ending)]


def _without_crumbs(words: list[Block]) -> list[Block]:
    """Joins changes that only a space keeps apart, so that a rewritten phrase reads as one."""
    joined: list[Block] = []
    for at, (same, old, new) in enumerate(words):
        crumb = same and old == [" "] and 0 < at < len(words) - 1 and not words[at + 1][0]
        if joined and not joined[-1][0] and (crumb or not same):
            joined[-1][1].extend(old)
            joined[-1][2].extend(new)
        else:
            joined.append((same, list(old), list(new)))
    return joined


def _common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)
    return head, tail
