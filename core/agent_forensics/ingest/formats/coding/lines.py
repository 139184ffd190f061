"""What Claude Code and Qwen Code share: each line names its session and agent."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.values import first, mapping, stable_id, word
from agent_forensics.model.events import from_micros


class SessionLines(Format):
    agent: ClassVar[str]  # the main one's name

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._transcripts: dict[str, Transcript] = {}
        self._current: Transcript | None = None
        self._subagents: list[tuple[int, Path]] = []  # those that are still to begin, latest first

    def read(self, record: Any) -> None:
        if not isinstance(record, dict):
            raise ForensicsError("not a JSON object")
        self.read_line(record)

    @abstractmethod
    def read_line(self, line: dict[str, Any]) -> None:
        """Adds a line's steps to its `transcript_of`."""

    def pause(self, *, last: bool) -> None:
        if self._current:
            self._current.pause(last=last)

    def transcript_of(self, line: dict[str, Any]) -> Transcript:
        """The line's session, ready for its steps."""
        talk, named = self._current, word(first(line, "sessionId", "session_id"))
        if talk is None or named not in (None, talk.session_id):
            self.pause(last=True)
            named = named or f"{self.origin.name}-{stable_id(line.get('uuid'))[:6]}"
            talk = self._transcripts.get(named) or Transcript(self.origin, named, self.agent)
            self._current = self._transcripts[named] = talk
        helper = word(line.get("parent_tool_use_id"))
        if line.get("isSidechain") is True:
            helper = word(line.get("agentId")) or ""
        agent = None if helper is None else f"subagent {helper}".strip()
        moment = self.moment(line.get("timestamp"))
        if agent is None:
            self._read_subagents(talk, before=moment)
        talk.begin(from_micros(moment) if moment else "", line.get("uuid"), agent)
        return talk

    def _read_subagents(self, talk: Transcript, before: int) -> None:
        if files := self.origin.subagents:
            self._subagents = files.of(talk.session_id) or self._subagents
            while self._subagents and self._subagents[-1][0] < before:
                talk.store()
                files.read(self._subagents.pop()[1])

    @staticmethod
    def is_copied(line: dict[str, Any]) -> bool:
        """Whether a line says that it was first written in another session."""
        source = mapping(line.get("forkedFrom")).get("sessionId") or line.get("requestSessionId")
        return source not in (None, line.get("sessionId"))
