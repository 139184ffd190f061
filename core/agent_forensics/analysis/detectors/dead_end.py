"""DEAD_END: the agent kept asking for something that the user did not have, until the session ended."""

import re
from collections.abc import Iterator

from agent_forensics.analysis.describe import quoted
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.verbs import reads_only
from agent_forensics.analysis.words import sentences
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation

_DETAIL = re.compile(r"\b(?!the|your|my|an?\b)([a-z]+ (?:id|number|code|address|reference))s?\b")
_ASKING = re.compile(
    r"\b(?:provide|need|require|give|share|send|tell me|what is|what's|(?:once|when\w*) you)\b"
)
_LACKING = re.compile(
    r"\b(?:don't|do not|can't|cannot|couldn't) (?:\w+ ){0,2}(?:have|remember|recall|know|find)\b|\bforgot"
)
_TURNS_READ = 30


class DeadEnd(Detector):
    kinds = ("user", "tool")
    _answers = 0
    _looked = _acted = 0  # the steps of the last successful read, and of the last success of any other kind

    def see(self, operation: Operation) -> None:
        if operation.kind == "user":
            self._answers += 1
        elif self._answers and operation.status == "success":
            if reads_only(operation.name):
                self._looked = operation.step
            else:
                self._acted = operation.step

    def if_over(self) -> Iterator[Finding]:
        repeats, last = self.session.config.repeats, len(self.session.events)
        if self._answers < repeats or not self.session.transcript.is_whole(last):
            return
        dialogue = [
            said for said in self.session.transcript.dialogue(last, _TURNS_READ) if said.step > self._acted
        ]
        replies = [(said, _asked_for(said.text)) for said in dialogue if said.source == "reply"]
        for said in dialogue:
            lacking = (part for part in sentences(said.text.lower()) if _LACKING.search(part))
            for detail in _DETAIL.findall(" ".join(lacking)) if said.source == "user" else ():
                asks = [reply for reply, details in replies if detail in details]
                since = [ask for ask in asks if ask.step > max(said.step, self._looked)]
                recent = (
                    since
                    and sum(bool(details) for reply, details in replies if reply.step > since[-1].step) == 0
                )
                supplied = since and any(
                    later.source == "user"
                    and later.step > since[-1].step
                    and re.search(r"\d{3}|[A-Z]\d", later.text)
                    for later in dialogue
                )
                if len(asks) >= repeats and len(since) > 1 and recent and not supplied:
                    yield finding(
                        "DEAD_END",
                        "MEDIUM",
                        since[0].operation,
                        f"Asked {len(asks)} times for the {quoted(detail)} that the user did not have,"
                        " and the session ended with nothing done about the request.",
                        "Give the agent another way to find this, or have it hand over to a person.",
                        proof=[said.step, *(ask.step for ask in asks)],
                        subject=since[0].operation.agent,
                        asked_for=detail,
                        times=len(asks),
                    )
                    return


def _asked_for(reply: str) -> set[str]:
    return {
        detail
        for part in sentences(reply.lower())
        if _ASKING.search(part)
        for detail in _DETAIL.findall(part)
    }
