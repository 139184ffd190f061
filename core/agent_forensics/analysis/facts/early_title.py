"""A session's title from its opening alone, for a search, which does not wait for the rest to be analysed."""

from contextlib import suppress

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.facts.title import title_of
from agent_forensics.analysis.session.timeline import Timeline

_OPENING = 200  # steps
_LONGEST_GREETING = 30


def early_title(timeline: Timeline, config: Config) -> str:
    """Only the steps that can hold a request are read, and only until one has."""
    facts, heard = Facts(timeline, config), 0
    for step, operation in enumerate(timeline.by_step[:_OPENING], 1):
        asks = operation.kind == "user" or (operation.kind == "llm" and step == operation.step)
        if not (asks or operation.start.source_index == 0):
            continue
        with suppress(Exception):  # which the full analysis reports as a finding
            for _ in facts.read(operation, step):
                pass
        before, heard = heard, len(facts.requests) + bool(facts.brief)
        if heard > before and len(title := title_of(facts)) > _LONGEST_GREETING:
            return title
    return title_of(facts)
