"""Tools through which an agent puts a question to a person."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import name_words
from agent_forensics.model.operations import Operation

_ASKS_A_PERSON = regex(
    r"\bask (?:the )?(?:user|human|customer|manager|operator|followup)\b|^human$|^question$"
    r"|\b(?:human|user) (?:input|review|feedback)\b|\bapproval(?: request)?$|\bconfirm with\b"
    r"|\b(?:user|request|get|ask|for) (?:confirmation|consent|permission)$"
)
_UNANSWERED = regex(r"(?i)pending|waiting|queued|requested|timed? ?out")


def polls(action: Action, question: Operation) -> bool:
    """Whether a call asks what has become of a question that was put to a person."""
    receipts = {str(value) for _, value in leaves(question.output, 10)}
    return not action.deed.changes and any(str(value) in receipts for _, value in action.particulars)


def asks_a_person(tool: str) -> bool:
    words = name_words(tool)
    return not _ASKING_WORDS.isdisjoint(words) and _ASKS_A_PERSON.occurs_in(" ".join(words))


_ASKING_WORDS = frozenset(
    {"ask", "human", "user", "question", "approval", "confirm", "confirmation", "consent", "permission"}
)


def answer_in(result: object) -> tuple[str, bool]:
    """What a person answered through a tool, and whether the answer is in fact still awaited."""
    words = [value for _, value in leaves(result, 20) if isinstance(value, str)]
    flags = [f"{key}: {value}" for key, value in leaves(result, 20) if isinstance(value, bool)]
    answer = "\n".join(flags + words).removeprefix(": ")
    return answer, _UNANSWERED.occurs_in(answer[:200])
