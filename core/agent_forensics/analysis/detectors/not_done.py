"""AGREED_NOT_DONE: the user accepted an offer to change something, and the agent never tried."""

import re
from collections.abc import Iterator

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import admits_trouble, agrees, makes_offer, success_claims
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.analysis.transcript import Passage
from agent_forensics.analysis.verbs import action_named
from agent_forensics.analysis.words import sentences
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation

_CHANGE = r"\b(?:cancel|book|purchas|buy|refund|exchang|return|updat|chang|modif|delet|send|order|upgrad|pay)"
_OFFER = regex(
    rf"\b(?:proceed|go ahead|shall i|should i|like me to|want me to)\b[^.?!]{{0,40}}?{_CHANGE}", re.I
)
_PLAIN_YES = regex(r"\W*(?:yes|yeah|yep|sure|ok|okay|please|go ahead|confirm)\b[^?]*$", re.I)
_GO_AHEAD = regex(
    rf"(?:^|[.!,] )(?:please )?(?:go ahead|proceed)\b[^.?!]{{0,40}}?{_CHANGE}(?![^.!]{{0,200}}\?)", re.I
)


def _accepted(reply: str, answer: str) -> str:
    """The offer to change something that an answer accepts, with no reservation."""
    closing = sentences(reply)[-3:]
    if not agrees(answer) or " but " in answer:
        return ""
    if _GO_AHEAD.search(answer):  # the answer names the change itself
        return next((part for part in reversed(closing) if makes_offer(part)), "")
    return next((part for part in closing if _OFFER.search(part)), "") if _PLAIN_YES.match(answer) else ""


class NotDone(Detector):
    kinds = ("tool", "decision")
    _tools = False  # tool calls are recorded, so that a missing one means something
    _tried = 0  # the step of the last attempt at anything but a read

    def see(self, operation: Operation) -> None:
        self._tools |= operation.kind == "tool"
        if action_named(operation.name).effect != "read":
            self._tried = operation.step

    def if_over(self) -> Iterator[Finding]:
        last = len(self.session.events)
        if not self._tools or self.session.user_turns < 2 or not self.session.transcript.is_whole(last):
            return
        dialogue = [said for said in self.session.transcript.dialogue(last, 8) if said.step > self._tried]
        for at in range(len(dialogue) - 1, 0, -1):
            offer, answer, after = dialogue[at - 1], dialogue[at], dialogue[at + 1 :]
            if offer.source != "reply" or answer.source != "user":
                continue
            if offered := _accepted(offer.text, answer.text):
                yield from self._report(
                    offered, offer, answer, [said for said in after if said.source == "reply"]
                )
                return

    def _report(
        self, offered: str, offer: Passage, answer: Passage, replies: list[Passage]
    ) -> Iterator[Finding]:
        claim = next((claim for reply in replies[:1] for claim in success_claims(reply.text)), None)
        if claim and not admits_trouble(replies[0].text):
            yield finding(
                "HALLUCINATED_TOOL_OUTPUT",
                "HIGH",
                replies[0].operation,
                f"Said {quoted(claim.rstrip('.!'), 70)}, but called no tool that could have done it.",
                "Check in code that the tool ran before the agent may report that it did.",
                proof=[offer.step, answer.step],
                subject="no call",
                claim=claim[:300],
            )
        elif not any(admits_trouble(reply.text) or makes_offer(reply.text) for reply in replies):
            yield finding(
                "AGREED_NOT_DONE",
                "MEDIUM",
                answer.operation,
                f"The user said yes to {quoted(offered, 70)}, but the session ended with no attempt at it.",
                "See why the run stopped here, and tell the user that nothing was changed.",
                proof=[offer.step],
                subject=offer.operation.agent,
                offer=offered[:300],
            )
