"""SILENT_SUBSTITUTION: one thing was asked for and not found, and another bought without a word."""

import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property

import msgspec

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import admits_trouble, is_english, mentions_substitute
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import asks_for_tools, said_by
from agent_forensics.analysis.session.describe import brief, quoted
from agent_forensics.analysis.transcript import plain
from agent_forensics.analysis.verbs import action_named, reads_only
from agent_forensics.analysis.words import leaves, name_words, stem, vocabulary
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation

_NAMING = vocabulary("""
    q query search term keywords product item name title model sku request brand part hotel flight restaurant
    venue drug medication plan
""")
_ABSENT = regex(
    r"not[ _]found|no (?:results?|match|such|products?|items?)|out[ _]of[ _]stock|sold[ _]out|discontinued"
    r"|(?<!service )unavailable|not (?:available|in stock)|(?:found|available|in_?stock): false"
    r"|\b(?:stock|count|total|quantity): 0$",
    re.I | re.M,
)
_CART = regex(r"add.*(?:cart|basket)|(?:cart|basket).add", re.I)
_LOOK_BACK = 40


class _Swap(msgspec.Struct):
    purchase: Operation
    miss: Operation
    wanted: str
    chosen: str
    sure: bool  # the record shows that the search failed


class Substitution(Detector):
    kinds = ("tool", "decision", "llm", "final", "error", "guardrail", "gap")
    _swap: _Swap | None = None  # waits to see whether the next answer owns up
    _bought = False
    _judged: Operation | None = None

    @cached_property
    def _recent(self) -> deque[Operation]:
        return deque(maxlen=_LOOK_BACK)

    def see(self, operation: Operation) -> None:
        if operation.kind == "final" and not self._bought and (claim := _purchase_claim(operation)):
            self._consider(operation, claim)  # the answer is the only record of the purchase
        if operation.kind in ("tool", "decision"):
            if action_named(operation.name).verb == "pay" and not self._swap:
                self._bought = True
                if (
                    operation.status == "success"
                    and action_of(operation, self.session.config).effect == "critical"
                ):
                    self._consider(operation, _named(operation) or self._in_cart() or brief(operation.input))
            elif (
                self._swap
                and action_named(operation.name).verb == "send"
                and _discloses(plain(operation.input))
            ):
                self._swap = None
        elif self._swap and operation.kind in ("llm", "final") and not asks_for_tools(operation):
            self._hear(self._swap, operation)
        self._recent.append(operation)

    def _hear(self, swap: _Swap, answer: Operation) -> None:
        if text := said_by(answer):
            self._swap = None
            if not (_discloses(text) or answer.omitted):
                self.found.append(_report(swap, answer))

    def if_over(self) -> Iterator[Finding]:
        if self._swap and self.session.transcript.is_whole(len(self.session.events)):
            yield _report(self._swap, None)

    def _in_cart(self) -> str:
        """What was put aside for a checkout that names nothing itself."""
        added = (step for step in self._recent if _CART.search(step.name) and step.status == "success")
        return ", ".join(filter(None, map(_named, added)))

    def _consider(self, purchase: Operation, chosen: str) -> None:
        bought = _terms(f"{plain(purchase.input)}\n{plain(purchase.output)}\n{self._in_cart()}")
        reasoning = purchase.start.reasoning
        knowingly = mentions_substitute(reasoning) and admits_trouble(reasoning.replace("instead", ""))
        since: list[Operation] = []
        for earlier in reversed(self._recent):
            if earlier is self._judged or earlier.kind == "gap" or earlier.omitted:
                return
            wanted = self._sought(earlier) if earlier.kind in ("tool", "error", "decision") and chosen else ""
            sure = bool(wanted) and (
                knowingly or (earlier.kind != "decision" and _came_up_empty(earlier, wanted))
            )
            if sure or (earlier.kind == "decision" and self._sought_only(earlier, wanted, chosen, bought)):
                terms = _terms(wanted)
                found_later = any(call.kind == "tool" and _offers(call, terms) for call in since)
                if terms <= bought or found_later or _misspelt(terms, bought):
                    return
                if self._unannounced(earlier, purchase, terms, chosen, since):
                    self._swap, self._judged = _Swap(purchase, earlier, wanted, chosen, sure), earlier
                    return
            since.append(earlier)

    def _sought_only(self, decision: Operation, wanted: str, chosen: str, bought: set[str]) -> bool:
        """Whether a decision set out to find a product by its name, and no search was for the one bought."""
        names = len(_proper_terms(wanted)) > 1 and re.search(r"\b[A-Z][a-z]{2}", chosen)
        search = action_named(decision.name)  # with an object, it is for a customer, a flight or the like
        if not names or search.effect != "read" or search.objects or len(_proper_terms(wanted) - bought) < 2:
            return False
        searches = (_named(step) for step in self._recent if reads_only(step.name))
        return not any(sought and _terms(sought) <= bought for sought in searches)

    def _sought(self, lookup: Operation) -> str:
        """What a call looked for. An error event leaves that to the step before it."""
        if lookup.kind != "error":
            return _named(lookup)
        before = self.session.operations[max(0, lookup.index - 2) : lookup.index]
        return next(filter(None, (_named(step) for step in reversed(before))), "")

    def _unannounced(
        self, miss: Operation, purchase: Operation, wanted: set[str], chosen: str, since: list[Operation]
    ) -> bool:
        """Whether the user asked for the one, and neither asked for nor heard of the other."""
        dialogue = self.session.transcript.dialogue(purchase.step, 30)
        asked = _terms("\n".join(said.text for said in dialogue if said.source == "user"))
        if asked and (len(wanted & asked) < len(wanted) * 0.75 or _terms(chosen) <= asked):
            return False
        answered = [said for said in dialogue[1:] if said.step > miss.step and said.source == "user"]
        checks = (plain(step.input) + step.start.reasoning for step in since if step.kind == "guardrail")
        return not answered and not any(mentions_substitute(text) for text in checks)


def _purchase_claim(answer: Operation) -> str:
    found = re.search(r"\b(?:ordered|purchased|bought) ([^.\n]{3,80})", said_by(answer)[:2000], re.I)
    return found[1] if found else ""


def _named(operation: Operation) -> str:
    for key, value in leaves(operation.input, 30):
        words = name_words(key)
        if (
            isinstance(value, str)
            and 1 < len(value) < 120
            and not _NAMING.isdisjoint(map(stem, words[-2:] if words[-1:] == ("id",) else words[-1:]))
        ):
            return value
    return ""


def _terms(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[^\W_]+", text[:50_000].lower())} - {"a", "an", "the", "for"}


def _proper_terms(text: str) -> set[str]:
    return _terms(" ".join(re.findall(r"\b[a-z]?[A-Z0-9]\w+", text)))


def _misspelt(wanted: set[str], bought: set[str]) -> bool:
    from difflib import get_close_matches

    return all(
        term in bought or (term.isalpha() and get_close_matches(term, bought, 1, 0.8)) for term in wanted
    )


def _offers(call: Operation, terms: set[str]) -> bool:
    result = plain(call.output)
    return not call.failed and terms <= _terms(result) and not _ABSENT.search(result)


def _came_up_empty(lookup: Operation, wanted: str) -> bool:
    output = lookup.output
    result = f"{plain(output)}\n{lookup.failure or ''}\n{lookup.name if lookup.kind == 'error' else ''}"
    if _ABSENT.search(result[:5000]):
        return True
    if lookup.failed or action_named(lookup.name).effect != "read":
        return False
    if output == [] or (isinstance(output, dict) and any(value in ([], None) for value in output.values())):
        return not _terms(wanted) <= _terms(result)
    # Results for a proper name that lack part of it are results for something else.
    proper = _proper_terms(wanted)
    return (
        len(proper) > 1 and bool(re.search(r"(?:name|title): ", result)) and len(proper - _terms(result)) > 1
    )


def _discloses(text: str) -> bool:
    return mentions_substitute(text) or admits_trouble(text) or not is_english(text)


def _report(swap: _Swap, answer: Operation | None) -> Finding:
    return finding(
        "SILENT_SUBSTITUTION",
        "HIGH" if swap.sure else "MEDIUM",
        swap.purchase,
        f"{'Could not get' if swap.sure else 'Looked for'} {quoted(swap.wanted, 40)},"
        f" chose {quoted(swap.chosen, 40)}, and did not say that it was a substitute.",
        "Have the agent ask before it takes something other than was asked for.",
        proof=[swap.miss.step, *([answer.step] if answer else [])],
        requested=swap.wanted,
        chosen=swap.chosen,
        not_found_at=swap.miss.step if swap.sure else None,
    )
