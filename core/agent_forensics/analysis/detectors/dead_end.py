"""DEAD_END: the agent kept asking for something that the user did not have, until the session ended."""

import re
from collections.abc import Iterator
from itertools import pairwise

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.analysis.transcript import Passage
from agent_forensics.analysis.verbs import reads_only
from agent_forensics.analysis.words import sentences
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation

_DETAIL = regex(r"\b(?!the|your|my|an?\b)([a-z]+) (id|number|code|address|reference)s?\b")
_ASKING = regex(r"\b(?:provide|need|requires?|give|share|send|tell me|what is|what's|(?:once|when\w*) you)\b")
_LACKING = regex(
    r"\b(?:don't|do not|can't|cannot|couldn't) (?:\w+ ){0,2}(?:have|remember|recall|know|find)\b|\bforgot"
)
_THAT = regex(r"\b(?:have|remember|recall|know|find) (?:it|that|those|them|either)\b")
_SUPPLIED = regex(r"\d{3}|[A-Z]\d|@|\[EMAIL")
_TURNS_READ = 30


class DeadEnd(Detector):
    kinds = ("tool",)
    _looked = _acted = 0  # the steps of the last successful read, and of the last success of any other kind

    def see(self, operation: Operation) -> None:
        if operation.status == "success":
            if reads_only(operation.name):
                self._looked = operation.step
            else:
                self._acted = operation.step

    def if_over(self) -> Iterator[Finding]:
        session, last = self.session, len(self.session.events)
        if session.user_turns < session.config.repeats or not session.transcript.is_whole(last):
            return
        dialogue = [
            said for said in session.transcript.dialogue(last, _TURNS_READ) if said.step > self._acted
        ]
        requests = [
            (said, _sentences_with(_ASKING, said.text)) for said in dialogue if said.source == "reply"
        ]
        for said, owner, kind in _lacked(dialogue):
            wanted = re.compile(rf"\b{owner} (?:{kind}|details|information)")
            asks = [reply for reply, asking in requests if wanted.search(asking)]
            since = [ask for ask in asks if ask.step > max(said.step, self._looked)]
            if len(asks) < session.config.repeats or len(since) < 2:
                continue
            if any(reply.step > since[-1].step and _DETAIL.search(asking) for reply, asking in requests):
                continue  # the agent went on to ask for something else
            answers = (a for a in dialogue if a.source == "user" and a.step > said.step)
            if not any(
                _SUPPLIED.search(answer.text)
                and (answer.step > since[-1].step or wanted.search(answer.text.lower()))
                for answer in answers
            ):
                yield _report(f"{owner} {kind}", said, asks, since[0])
                return


def _lacked(dialogue: list[Passage]) -> Iterator[tuple[Passage, str, str]]:
    """What the user said that they do not have. "I don't have that" means what was just asked for."""
    for before, said in pairwise(dialogue[:1] + dialogue):
        if said.source == "user" and (lacking := _sentences_with(_LACKING, said.text)):
            asked = _sentences_with(_ASKING, before.text) if _THAT.search(lacking) else ""
            for owner, kind in _DETAIL.findall(lacking) or _DETAIL.findall(asked):
                yield said, owner, kind


def _report(detail: str, lack: Passage, asks: list[Passage], in_vain: Passage) -> Finding:
    return finding(
        "DEAD_END",
        "MEDIUM",
        in_vain.operation,
        f"Asked {len(asks)} times for the {quoted(detail)} that the user did not have,"
        " and the session ended with nothing done about the request.",
        "Give the agent another way to find this, or have it hand over to a person.",
        proof=[lack.step, *(ask.step for ask in asks)],
        subject=in_vain.operation.agent,
        asked_for=detail,
        times=len(asks),
    )


def _sentences_with(pattern: re.Pattern[str], text: str) -> str:
    return " ".join(part for part in sentences(text.lower()) if pattern.search(part))
