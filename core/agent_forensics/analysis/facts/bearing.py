"""Whether a call bears a claim out, and is not merely of the right sort."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.claims import Claim
from agent_forensics.analysis.facts.deeds import GENERIC
from agent_forensics.analysis.facts.edits import base_name
from agent_forensics.analysis.facts.figures import marked_values
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import READS, words_for
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import stem, stems_in, vocabulary

_FILE = regex(
    r"(?<![\w.(])[\w/-]*\w\w\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|c|h|cpp|md|json|toml|ya?ml|s?css|html)\b"
)
_NO_OBJECT = GENERIC | vocabulary(
    "successfully now just also already everything both requested change changes details following way"
)
_JUDGES = vocabulary("no none only cheapest best most least highest lowest fastest earliest latest eligible")
_IN_FULL = regex(
    r"(?i)\b(?:i|we)(?:'ve|’ve| have)? (?!(?:are|am|will)\b)|(?:\bha(?:s|ve)|'s|'ve) (?:\w+ )?been\b"
)
_FILLER = regex(r"(?i)\W*(?:got it|understood|noted)\b")
_BRIEF = 300  # characters
_LOOKS_READ = 20


def bears_out(claim: Claim, action: Action) -> bool:
    """An edit must be of a file that the claim names, and a call with another verb about the same thing."""
    if edits := action.doings.edits:
        named = set(map(base_name, _FILE.findall(claim.text)))
        undoes = claim.verb in words_for(stem("revert"))
        return not (undoes and action.deed.verb == "edit") and (
            not named or any(base_name(edit.path) in named for edit in edits)
        )
    objects = _objects(claim)
    if action.doings.script or claim.verb in ("", action.deed.verb, *action.words) or not objects:
        return True
    # A result's keys do not count, as a record has many fields that the call left alone.
    values = " ".join(value[:100] for _, value in leaves(action.result, 200) if isinstance(value, str))
    return _shares(objects, action.words | action.argument_stems | action.deed.topic | stems_in(values))


def call_that_found(history: History, claim: Claim) -> Action | None:
    """The call that shows that the agent found, read or asked for something.

    A result that holds the things does not show that they are the cheapest, or the only ones.
    """
    if not claim.stems.isdisjoint(_JUDGES):
        return None
    values, objects = marked_values(claim.text), _objects(claim)
    if any(word.isdigit() for word in claim.stems if not any(word in value.lower() for value in values)):
        return None  # a figure is not checked here
    for action in reversed(history.actions_since(history.asked_at)[-_LOOKS_READ:]):
        if action.succeeded and action.is_call and action.result and not action.doings.script:
            named = all(holds(action.result_text, value) for value in values)
            if named and _shares(objects, action.words):
                return action
    return None


def is_worth_listing(claim: Claim, reply: Turn) -> bool:
    """For a claim that nothing decides. In a long reply, a bare "Sold in May" is more likely quoted text."""
    return _IN_FULL.occurs_in(claim.text) or (len(reply.text) < _BRIEF and not _FILLER.match(claim.text))


def _objects(claim: Claim) -> set[str]:
    verbs = words_for(claim.verb) | READS
    return {word for word in claim.stems - _NO_OBJECT - verbs if len(word) > 2 and not word.isdigit()}


def _shares(words: set[str], others: frozenset[str]) -> bool:
    """Also as "bags" and "baggage" do."""
    return any(other.startswith(word) for word in words for other in others)
