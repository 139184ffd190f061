"""Orders differences: joins those that go together, and marks those that a stronger one accounts for."""

from dataclasses import dataclass, field

from agent_forensics.analysis.traits.trait import Kind, Trait
from agent_forensics.query.chance import FALSE_ALARMS, p_of, within
from agent_forensics.query.comparing.candidates import Candidate
from agent_forensics.query.comparing.sets import Sides

# How a run was set up comes before what it did, and that before what was found in it. What comes later may
# be only a symptom, so it never accounts for what comes earlier.
STAGES: dict[Kind, int] = {
    "prompt": 0, "model": 0, "slot": 0, "tag": 0, "user": 0,
    "agent": 1, "source": 1, "tool": 1, "command": 1, "argument": 1, "error": 1, "finding": 2,
}  # fmt: skip
_STRAYS = 0.02  # traits go together if they part in no more than this share of their sessions
_SPLITS = 0.64  # a squared correlation with the group, past which too few sessions are alike to compare
_LEADERS = 20  # the strongest rows, which are tried as accounts of the rest


@dataclass(slots=True, eq=False)
class Row:
    """Traits that the same sessions have, and those that just the other sessions have."""

    together: list[Candidate]
    instead: list[Candidate] = field(default_factory=list)
    follows: "Row | None" = None

    @property
    def lead(self) -> Candidate:
        return self.together[0]

    @property
    def stage(self) -> int:
        return min(map(stage_of, (*self.together, *self.instead)))


def stage_of(candidate: Candidate) -> int:
    """A model's settings are part of the set-up."""
    trait = candidate.trait
    return 0 if trait.kind == "argument" and not trait.owner else STAGES[trait.kind]


def ranked(candidates: list[Candidate], sides: Sides) -> list[Row]:
    """Strongest first, and then those that follow from one of them."""
    rows = _joined(sorted(candidates, key=_order))
    leaders: list[Row] = []
    followers = []
    for row in rows:
        for leader in leaders[:_LEADERS]:
            related = _family(row.lead.trait) in {_family(each.trait) for each in leader.together}
            if (related or _may_account_for(leader, row)) and _fades(row.lead, leader.lead, sides, len(rows)):
                row.follows = leader
                if not related:  # that other models are rarer where one is commoner is the same difference
                    followers.append(row)
                break
        else:
            leaders.append(row)
    return leaders + followers


def _order(candidate: Candidate) -> tuple[float, bool, int, Trait]:
    trait = candidate.trait
    return -round(candidate.strength, 6), not candidate.leans_to_a, list(STAGES).index(trait.kind), trait


def _joined(candidates: list[Candidate]) -> list[Row]:
    rows: list[Row] = []
    for candidate in candidates:
        a, a_of, b, b_of = candidate.counts
        strays = _STRAYS * min(a + b, a_of + b_of - a - b)
        for row in rows:
            lead = row.lead
            if lead.leans_to_a == candidate.leans_to_a:
                side, apart = row.together, lead.has ^ candidate.has
            else:
                side, apart = row.instead, (lead.known ^ lead.has) ^ candidate.has
            if apart.bit_count() <= strays:
                side.append(candidate)
                break
        else:
            rows.append(Row([candidate]))
    for row in rows:
        if row.instead and not row.lead.leans_to_a:
            row.together, row.instead = row.instead, row.together
        row.together, row.instead = _most_exact(row.together), _most_exact(row.instead)
    return rows


def _most_exact(candidates: list[Candidate]) -> list[Candidate]:
    """Where a tool's only error is a timeout, "error in the tool" adds nothing to the timeout."""
    traits = {each.trait for each in candidates}
    vague = {trait._replace(value="") for trait in traits if trait.value}
    vague |= {trait._replace(owner="") for trait in traits if trait.kind == "finding" and trait.owner}
    return list({each.trait: each for each in candidates if each.trait not in vague}.values())


def _family(trait: Trait) -> tuple[str, ...]:
    """Equal for the values of one field."""
    return (trait.kind, trait.name) if trait.kind in ("model", "user", "finding") else trait[:3]


def _may_account_for(leader: Row, row: Row) -> bool:
    counts = leader.lead.counts
    return leader.stage <= row.stage and counts.chi_square < _SPLITS * (counts.a_of + counts.b_of)


def _fades(candidate: Candidate, leader: Candidate, sides: Sides, rivals: int) -> bool:
    """Whether most of a difference goes, and the rest is chance, among sessions alike in the leader."""
    sides = sides.among(candidate.known)
    strata = leader.has, leader.known ^ leader.has, ~leader.known
    excess, variance = within(sides.among(alike).counts(candidate.has) for alike in strata)
    return excess / candidate.counts.excess < 0.5 and p_of(excess, variance) > FALSE_ALARMS / rivals
