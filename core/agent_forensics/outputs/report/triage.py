"""What the investigator has added: notes, bookmarks and the states of incidents."""

from dataclasses import dataclass

from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.analysis.session import Session
from agent_forensics.casefile import Casefile
from agent_forensics.model.text import one_line
from agent_forensics.outputs.report.document import Block, Entries, Entry


@dataclass(slots=True)
class Review:
    states: dict[str, str]
    notes: list[Entry]


def review_of(casefile: Casefile, session: Session) -> Review:
    return Review({}, [])


def notes(entries: list[Entry]) -> list[Block]:
    return [Entries(entries)] if entries else []
