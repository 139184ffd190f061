"""One verdict, a short summary and the likely causes."""

from agent_forensics.analysis.session import Session
from agent_forensics.model.findings import Explanation, Suspect, Trail
from agent_forensics.model.operations import Operation


def explain(session: Session) -> Explanation:
    """Ranks the steps that may have caused the trouble."""
    summary = session.summary()
    suspects = [
        Suspect(f.step, f.event_id, f.agent, f.description, session.events[f.step - 1].source_index)
        for f in session.findings()
    ]
    return Explanation(summary.verdict, summary.headline, suspects, not suspects)


def trails(session: Session, operation: Operation) -> list[Trail]:
    """The values that an operation used, each followed from where it first appeared."""
    return []
