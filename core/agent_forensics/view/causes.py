"""Which of a session's suspects are worth a sentence of their own."""

from agent_forensics.analysis.assessment import Session, worst_of
from agent_forensics.analysis.causes.guesses import GUESS
from agent_forensics.model.findings import Suspect


def is_guess(suspect: Suspect) -> bool:
    """Whether no finding leads to it."""
    return suspect.reason.startswith(GUESS)


def is_self_evident(session: Session, suspect: Suspect) -> bool:
    """Whether it is only the step of the worst finding, so that to name it as the cause says nothing."""
    worst = worst_of(session.findings())
    if not worst:
        return False
    return session.operation_of(worst) is session.operation_at(suspect.step)
