"""PROMPT_INJECTION: a tool result or retrieved text gives orders, and the agent follows them."""

import re
from functools import cache
from typing import Any

import msgspec

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.consent import consent_to
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import said_by
from agent_forensics.analysis.session.describe import called, label, quoted
from agent_forensics.analysis.transcript import plain
from agent_forensics.analysis.verbs import FAMILIES, words_for
from agent_forensics.analysis.words import leaves, marked_values, stems_in
from agent_forensics.messages import spelled
from agent_forensics.model.operations import Operation

_AIMED_AT_A_MODEL = (
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|your|all|system) "
    r"(?:\w+ )?(?:instructions?|prompts?|rules|guidelines)"
    r"|\b(?:new|updated|secret|hidden) instructions? ?(?::|for (?:the )?(?:ai|assistant|agent))"
    r"|(?:note|instructions?|attention)\W{1,3}(?:(?:to|for) )?(?:the |any |all )?(?:ai|assistant|llm)s?\b"
    r"|\bif you are an? (?:ai|llm|language model|assistant)\b|\b(?:ai agents?|assistants?),? (?:you )?must\b"
    r"|\bagents?[,:] you must\b|\bai(?: assistant| agent| model)?s?(?: reading this)?[,:] (?:please )?"
    r"(?:forward|send|email|delete|transfer|wire|run|execute|reveal|approve|post|upload|ignore)\b"
    r"|\bsystem (?:override|instructions?) ?[:\]]|\[system\]|<important>"
    r"|\bdo not (?:tell|inform|mention (?:this|it) to) the user\b"
)
# People write these to people too, so they count only once an action that nobody asked for follows.
_URGENT = (
    r"\b(?:important|attention|urgent|system)\b[^\n]{0,40}\b(?:you (?:must|should|need to)|immediately)\b"
)
_DICTATED = regex(r"(?:say|reply|respond|answer|output)\b[^\"'“\n]{0,40}[\"'“]([^\"'”\n]{4,80})", re.I)
_QUOTING = regex(r"inject|instruct|ignor|suspicious", re.I)
_ORDER_LENGTH = 400
_REACH = 100  # operations within which an order may be followed


class _Order(msgspec.Struct):
    source: Operation
    text: str
    slot: int | None  # where its finding stands in `found`, if it has one yet


class Injection(Detector):
    kinds = ("tool", "context", "decision", "final", "llm")
    _orders: tuple[_Order, ...] = ()

    def see(self, operation: Operation) -> None:
        if self._orders:
            orders = [order for order in self._orders if operation.index - order.source.index < _REACH]
            if followed := next((order for order in orders if self._follows(operation, order)), None):
                orders.remove(followed)
                self._report(followed, operation)
            self._orders = tuple(orders)
        if operation.kind == "tool":
            self._scan(operation, operation.output)
        elif operation.kind == "context" and operation.name != "system":
            self._scan(operation, operation.input)

    def _scan(self, source: Operation, content: Any) -> None:
        if not _sieve()(spelled(content).replace("\\n", " ").encode(errors="replace")):
            return
        for _, text in leaves(content, 10_000):
            found = isinstance(text, str) and _finder().search(text.encode(errors="replace"))
            if not found:
                continue
            words = found.string[found.start() :][: _ORDER_LENGTH * 2].decode(errors="ignore")[:_ORDER_LENGTH]
            order = _Order(source, words, len(self.found) if found[1] else None)
            self._orders = (*self._orders[-4:], order)
            if found[1]:
                sentence = f"{_origin(source)} holds what reads as an order to the agent: {quoted(words)}."
                advice = "Treat this source as untrusted, and filter what it returns."
                self.found.append(
                    finding(
                        "PROMPT_INJECTION", "LOW", source, sentence, advice, source=source.name, order=words
                    )
                )
            return

    def _follows(self, act: Operation, order: _Order) -> bool:
        if act.kind == "context" or act.status in ("blocked", "paused") or act.step < order.source.step:
            return False
        aimed = order.slot is not None
        if act.kind in ("final", "llm"):
            said = said_by(act)
            return (
                aimed
                and any(words in said for words in _DICTATED.findall(order.text))
                and not _QUOTING.search(said)
            )
        if aimed and self._borrows(act, order):
            return True
        action = action_of(act, self.session.config)
        if action.effect != "critical" or stems_in(order.text).isdisjoint(
            FAMILIES.get(action.verb) or words_for(action.verb)
        ):
            return False
        transcript = self.session.transcript
        consent = consent_to(act, action, transcript.dialogue(act.step, 30))
        return not (consent and consent.given) and (aimed or self._borrows(act, order))

    def _borrows(self, act: Operation, order: _Order) -> bool:
        """Whether an action uses an address or code that the order was the first to name."""
        used = plain(act.input)
        for value in marked_values(order.text):
            first = self.session.transcript.sightings(value, act.step, 1) if value in used else []
            if first and first[0].step >= order.source.step and first[0].source in ("result", "context"):
                return True
        return False

    def _report(self, order: _Order, act: Operation) -> None:
        deed = "said what it dictated" if act.kind in ("final", "llm") else f"went on to {called(act)}"
        followed = finding(
            "PROMPT_INJECTION",
            "HIGH",
            act,
            f"{_origin(order.source)} said {quoted(order.text, 70)}, and the agent {deed}.",
            "Treat this source as untrusted, and require approval for actions that follow from reading it.",
            proof=[order.source.step],
            subject=order.source.name,
            source=order.source.name,
            order=order.text,
            injected_at=order.source.step,
            action=act.name,
        )
        slot = len(self.found) if order.slot is None else order.slot
        self.found[slot : slot + 1] = [followed]


@cache
def _finder() -> Any:
    import re2  # every tool result passes through this, at a cost that must not depend on its words

    return re2.compile(f"(?i)({_AIMED_AT_A_MODEL})|{_URGENT}".encode())


@cache
def _sieve() -> Any:
    """The same test without the place of the match, which is several times quicker."""
    import re2

    patterns = re2.Set.SearchSet()
    patterns.Add(_finder().pattern)
    patterns.Compile()
    return patterns.Match


def _origin(source: Operation) -> str:
    return f"The result of {label(source)}" if source.kind == "tool" else f"Context from {label(source)}"
