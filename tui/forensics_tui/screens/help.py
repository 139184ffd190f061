"""Help for the active pane: the keys that work there, and what the signs mean."""

from itertools import groupby

from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, fit
from forensics_tui.drawing.page import Block, Page, heading, text
from forensics_tui.keys import SCOPES, Key, particular_first, shown
from forensics_tui.settings import keys_file
from forensics_tui.source import Source

_KEY_WIDTH = 22
_SIGNS = [
    (signs.VERDICTS["failed"], "A HIGH finding, or a session that has one"),
    (signs.VERDICTS["warning"], "A MEDIUM finding, or a session that has one"),
    (signs.SEVERITIES["LOW"], "A LOW finding"),
    (signs.VERDICTS["ok"], "No rule fired, which does not show that it went well"),
    (signs.CAUSE, "The likely cause"),
    (signs.STATUSES["error"], "A call that failed or timed out; tests that failed; scored as bad"),
    (signs.STATUSES["running"], "Running"),
    (signs.STATUSES["paused"], "Paused for a person's approval"),
    (signs.STATUSES["blocked"], "Blocked"),
    (signs.STATUSES["unfinished"], "Started, and never finished"),
    (signs.STATUSES["cancelled"], "Cancelled"),
    (signs.OUTCOMES["good"], "Scored as good; tests that passed; a claim that the record supports"),
    (("±", "accent"), "What the agent changed"),
    (("▸", "faint"), "Folded: a turn, a run of reads, or a call with others inside it"),
    (signs.BOOKMARK, "Bookmarked"),
    (signs.NOTE, "Has a note"),
]


def help_page(keys: list[tuple[str, Key]], source: Source) -> Page:
    """The keys of this pane and this screen come first."""
    blocks: list[Block] = []
    if source.config_problem:
        blocks += [heading("The last good settings are still in use"), text((source.config_problem, "bad"))]
    if source.mirror and (problems := source.mirror.status().problems):
        blocks += [heading("Import problems"), *(text((problem, "warn")) for problem in problems[:20])]
    for scope, group in groupby(particular_first(keys), lambda entry: entry[0]):
        blocks.append(heading(SCOPES[scope][0]))
        blocks += [_entry((("  ".join(map(shown, key.keys.split())), "key"),), key.help) for _, key in group]
    blocks += [heading("Signs"), *(_entry((sign,), meaning) for sign, meaning in _SIGNS)]
    blocks.append(text(("Steps count events. A call takes two: its start and its end.", "muted"), gap=True))
    blocks.append(text((f"Times are in UTC. Keys can be changed in {keys_file()}", "muted")))
    return Page(blocks)


def _entry(name: Line, meaning: str) -> Block:
    return text((meaning, ""), first=fit(name, _KEY_WIDTH))
