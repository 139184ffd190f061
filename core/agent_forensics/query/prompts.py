"""Prompt versions across sessions: which came in when, and how sessions fared under each."""

from dataclasses import dataclass, field
from itertools import groupby

from agent_forensics.analysis.session.prompt_history import alike
from agent_forensics.query.engine import Evidence
from agent_forensics.query.templates import by_template

_LOOK_BACK = 4


@dataclass(slots=True, eq=False)
class PromptEra:
    """One prompt or template of one agent. A session that changed its prompt counts under each."""

    agent: str
    key: str
    text: str
    first_seen: float
    last_seen: float
    sessions: int
    failed: int
    first_session: str
    first_step: int
    number: int
    earlier: "PromptEra | None" = field(default=None, repr=False)  # the one that came in before it

    @property
    def failure_rate(self) -> float:
        return self.failed / self.sessions

    @property
    def previous(self) -> "PromptEra | None":
        """The version that this one replaced. An agent may keep unrelated prompts side by side."""
        era = self.earlier
        for _ in range(_LOOK_BACK):
            if era is None or alike(era.text, self.text):
                return era or self.earlier
            era = era.earlier
        return self.earlier


def prompt_history(casefile: Evidence) -> list[PromptEra]:
    """Every prompt that the index holds, by agent and then by when it came in."""
    eras: list[PromptEra] = []
    uses = sorted(casefile.engine.prompt_uses(), key=lambda use: (use.agent, use.first_seen, use.first_step))
    for _, of_agent in groupby(uses, key=lambda use: use.agent):
        for number, use in enumerate(by_template(list(of_agent)), 1):
            eras.append(PromptEra(*use, number, eras[-1] if number > 1 else None))
    return eras
