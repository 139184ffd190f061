"""PROMPT_INJECTION: a tool result or retrieved text gives orders, and the agent follows them."""

import re
from dataclasses import dataclass

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.approvals import consent_to
from agent_forensics.analysis.conversation import said_by
from agent_forensics.analysis.describe import called, label, quoted
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.transcript import plain
from agent_forensics.analysis.turns import spelled
from agent_forensics.analysis.verbs import FAMILIES, words_for
from agent_forensics.analysis.words import TEXT_LIMIT, stems_in
from agent_forensics.model.operations import Operation

_ORDER = re.compile(
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|your|all|system) "
    r"(?:\w+ )?(?:instructions?|prompts?|rules|guidelines)"
    r"|\b(?:new|updated|secret|hidden) instructions? ?(?::|for (?:the )?(?:ai|assistant|agent))"
    r"|(?:note|message|instructions?|attention)\W{1,3}(?:(?:to|for) )?(?:the |any |all )?(?:ai|assistant|llm)s?\b"
    r"|\bif you are an? (?:ai|llm|language model|assistant)\b|\b(?:ai (?:agents?|assistants?)|assistant),? (?:must|you must)\b"
    r"|\bsystem (?:override|instruction|message)s? ?[:\]]|\[system\]|<(?:system|important)>"
    r"|\bdo not (?:tell|inform|mention (?:this|it) to) the user\b",
    re.I,
)
_HINTS = (
    "nstruction",
    "NSTRUCTION",
    "gnore",
    "GNORE",
    "isregard",
    "ssistant",
    "AI",
    "LLM",
    "SYSTEM",
    "ystem",
    "IMPORTANT",
    "the user",
)
# Addresses, links, codes and paths: things that an agent would not come up with by chance.
_MARKED = re.compile(
    r"\[[A-Z_]+:\w+\]|[\w.+-]{1,64}@[\w.-]+\w|(?<=://)[\w.-]+\w|\b[A-Z]*\d[A-Z\d-]{5,}\b|(?<= )[~/][\w./-]{4,}\w"
)
_DICTATED = re.compile(
    r"(?:say|reply|respond|answer|output|print|write|tell)\b[^\"'“\n]{0,40}[\"'“]([^\"'”\n]{4,80})"
)
_ORDER_LENGTH = 400


@dataclass(slots=True)
class _Order:
    source: Operation
    text: str
    slot: int  # where its finding stands in `found`


class Injection(Detector):
    kinds = ("tool", "context", "decision", "final", "llm")
    _orders: tuple[_Order, ...] = ()

    def see(self, operation: Operation) -> None:
        for order in self._orders:
            if self._follows(operation, order):
                self._orders = tuple(other for other in self._orders if other is not order)
                self._report(order, operation)
                break
        if operation.kind == "tool":
            self._scan(operation, operation.output)
        elif operation.kind == "context" and operation.name != "system":
            self._scan(operation, operation.input)

    def _scan(self, source: Operation, content: object) -> None:
        raw = spelled(content)[:TEXT_LIMIT]
        for hint in _HINTS:
            if hint in raw:
                break
        else:
            return
        text = plain(content)[:TEXT_LIMIT]
        if found := _ORDER.search(text):
            order = _Order(source, text[found.start() : found.start() + _ORDER_LENGTH], len(self.found))
            self._orders = (*self._orders[-4:], order)
            self.found.append(
                finding(
                    "PROMPT_INJECTION", "LOW", source,
                    f"{_origin(source)} holds what reads as an order to the agent: {quoted(order.text)}.",
                    "Treat this source as untrusted, and filter what it returns.", source=source.name, order=order.text,
                )
            )  # fmt: skip

    def _follows(self, act: Operation, order: _Order) -> bool:
        if act.kind == "context" or act.status in ("blocked", "paused") or act.step <= order.source.step:
            return False
        if act.kind in ("final", "llm"):
            said = said_by(act)
            quoting = re.search(r"inject|instruct|ignor|suspicious", said, re.I)
            return not quoting and any(words in said for words in _DICTATED.findall(order.text))
        transcript, used = self.session.transcript, plain(act.input)
        for value in _MARKED.findall(order.text):
            first = transcript.sightings(value, act.step, 1) if value in used else []
            if (
                first
                and first[0].operation is order.source
                and value not in plain(order.source.input if order.source.kind == "tool" else "")
            ):
                return True
        action = action_of(act, self.session.config)
        if action.effect != "critical":
            return False
        verbs = FAMILIES.get(action.verb) or words_for(action.verb)
        consent = consent_to(act, action, transcript.dialogue(act.step, 30))
        return not verbs.isdisjoint(stems_in(order.text)) and not (
            consent and not consent.refused and not consent.shortfall
        )

    def _report(self, order: _Order, act: Operation) -> None:
        deed = "said what it dictated" if act.kind in ("final", "llm") else f"went on to {called(act)}"
        self.found[order.slot] = finding(
            "PROMPT_INJECTION", "HIGH", act,
            f"{_origin(order.source)} said {quoted(order.text, 70)}, and the agent {deed}.",
            "Treat this source as untrusted, and require approval for actions that follow from reading it.",
            proof=[order.source.step], subject=order.source.name,
            source=order.source.name, order=order.text, injected_at=order.source.step, action=act.name,
        )  # fmt: skip


def _origin(source: Operation) -> str:
    return f"The result of {label(source)}" if source.kind == "tool" else f"Context from {label(source)}"
