"""How well each incident predicts a bad outcome, among the sessions that have an outcome."""

from collections import defaultdict
from dataclasses import dataclass
from math import copysign, log, sqrt

from agent_forensics.model.text import plural
from agent_forensics.query.chance import FALSE_ALARMS, Counts, percent, share
from agent_forensics.query.engine import Evidence


@dataclass(slots=True)
class Prediction:
    """The outcomes of the sessions with an incident, and of the others."""

    bad: int
    sessions: int
    other_bad: int
    other_sessions: int
    correlation: float  # Matthews': 1 if just the bad sessions have it, and 0 if it says nothing
    beyond_chance: bool  # allowing for the number of incidents

    @property
    def shares(self) -> str:
        """Of bad sessions, with it and without. A question mark says that chance may account for the gap."""
        others = percent(self.other_bad / self.other_sessions) if self.other_sessions else "-"
        return f"{percent(self.bad / self.sessions)} vs {others}{'' if self.beyond_chance else '?'}"

    @property
    def sentence(self) -> str:
        value, interval = share(self.bad, self.sessions).texts(percent)
        said = (
            f"The outcome is bad in {self.bad:,} of {plural(self.sessions, 'scored session')} with it "
            f"({value}, likely {interval})"
        )
        if not self.other_sessions:
            return f"{said}. No scored session is without it."
        return (
            f"{said}, and in {self.other_bad:,} of {self.other_sessions:,} without it "
            f"({percent(self.other_bad / self.other_sessions)}). "
            f"That {'is beyond' if self.beyond_chance else 'may be'} chance."
        )


def predictions(casefile: Evidence) -> dict[str, Prediction]:
    """By fingerprint, for the incidents that a session with an outcome has."""
    outcomes = {key: outcome for key, labels in casefile.labels().items() if (outcome := labels.outcome)}
    if not outcomes:
        return {}
    # A score may be for a session that is elsewhere, or whose findings are not in the index yet.
    scored = {session.session_id for session in casefile.sessions()}.intersection(outcomes)
    bad = {key for key in scored if outcomes[key] == "bad"}
    having: defaultdict[str, set[str]] = defaultdict(set)
    for each in casefile.engine.finding_sessions():
        if own := scored.intersection(each.steps):
            having[each.fingerprint] |= own
    found = {}
    for fingerprint, own in having.items():
        hits = len(own & bad)
        counts = Counts(hits, len(own), len(bad) - hits, len(scored) - len(own))
        correlation = copysign(sqrt(counts.chi_square / max(len(scored) - 1, 1)), counts.excess)
        beyond_chance = counts.surprise >= log(len(having) / FALSE_ALARMS)
        found[fingerprint] = Prediction(*counts, round(correlation, 4), beyond_chance)
    return found
