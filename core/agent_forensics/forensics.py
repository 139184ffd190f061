"""`Forensics`: the recording methods, plus questions about what was recorded."""

import dataclasses
import os
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO, TypeVar, cast

from agent_forensics import forks
from agent_forensics.capture.redaction import Redaction
from agent_forensics.capture.sampling import LLMCallLogConfig, Sampler
from agent_forensics.model.events import DEFAULT_AGENT, DEFAULT_PATH, DEFAULT_SESSION, Event
from agent_forensics.recording.blocks import Block, carried, close_block, open_block
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.replaying import open_replays
from agent_forensics.recording.tagging import Tagger
from agent_forensics.store.event_store import Durability, EventStore

if TYPE_CHECKING:
    import logging

    from agent_forensics.analysis.assessment import Session
    from agent_forensics.analysis.config import CustomDetector
    from agent_forensics.casefile import Casefile
    from agent_forensics.outputs.alerts import Alerts
    from agent_forensics.outputs.report import Report
    from agent_forensics.replay.player import Replay

# Analysis, reports and frameworks are imported on first use, so that recording starts fast.

Work = TypeVar("Work")


class Forensics(Recorder):
    """Records one agent's session into `db_path`. A path that cannot work raises StoreError here."""

    def __init__(
        self,
        session: str = DEFAULT_SESSION,
        agent: str = DEFAULT_AGENT,
        db_path: str | os.PathLike[str] = DEFAULT_PATH,
        *,
        user_id: str | None = None,
        tags: Mapping[str, Any] | None = None,
        redact: bool | Redaction = True,
        llm_log: LLMCallLogConfig | None = None,
        log_to: "TextIO | logging.Logger | None" = None,
        durability: Durability = "normal",
        chain_key: str | bytes | None = None,
        config: str | os.PathLike[str] | None = None,
    ) -> None:
        self.created_at = time.time()
        if llm_log and llm_log.redact_patterns:
            if redact is False:
                raise ValueError("redact_patterns cannot be used with redact=False")
            redact = (Redaction() if redact is True else redact).plus(llm_log.redact_patterns)
        if any(replay.is_case for replay in open_replays):
            db_path = ":memory:"  # the agent's own file may be evidence, or not be on this machine
        store = EventStore(db_path, redact=redact, durability=durability, chain_key=chain_key)
        sampler = Sampler(llm_log, store.encoder, store.secrets) if llm_log else None
        super().__init__(store, session, agent, user_id, sampler)
        self._config_path = Path(config).resolve() if config else None
        self._casefile: Casefile | None = None
        self._alerts: Alerts | None = None
        self._asking = forks.Lock()  # a session under analysis is for one thread at a time
        if tags:
            store.listeners.append(Tagger(store, tags))
        if log_to is not None:
            from agent_forensics.outputs.log_lines import LogLines

            store.listeners.append(LogLines(log_to))

    def __enter__(self) -> Self:
        open_block(self, sys._getframe(1))
        self.origin.begin(sys._getframe(1))
        return self

    def __exit__(self, raised: object = None, *_: object) -> None:
        if raised:
            self.turns.held_answer = None
        self.origin.end()
        close_block(self, sys._getframe(1))
        self.close()

    def bind(self, work: Work) -> Work:
        """Wraps a function, coroutine or generator to run as if in this block, on any thread, at any time."""
        return cast(Work, carried(work, Block(self)))

    def close(self) -> None:
        """Sends any alerts that are due and releases the file. Recording afterwards opens it again."""
        if self.turns.held_answer:
            self.finish(self.turns.held_answer)
        if self._alerts:
            self._alerts.close()
        if self._casefile:
            self._casefile.close()
        self.store.close()

    @property
    def casefile(self) -> "Casefile":
        """The evidence file, opened for investigation with this object's settings and patterns."""
        self.store.flush()
        if self._casefile is None:
            from agent_forensics.analysis.config import load_config
            from agent_forensics.casefile import Casefile

            self._casefile = Casefile(self.store.path, load_config(self._config_path))
        return self._casefile

    def events(self, session_id: str | None = None) -> list[Event]:
        """A session's events in recorded order; a finding's `step` counts from 1 in this list."""
        return self.store.get_session_events(self._id(session_id))

    def sessions(self) -> list[str]:
        """Every session id in the file, oldest first."""
        return self.store.get_all_sessions()

    def analyse(self, session_id: str | None = None) -> "Session":
        """A session's operations and findings as typed objects. This object's own may still be empty."""
        from agent_forensics.analysis.assessment import Session

        casefile, stored_id = self.casefile, self._id(session_id)
        if stored_id == self._id(None) and not casefile.reader.has_session(stored_id):
            return Session(stored_id, casefile.config)
        return casefile.session(stored_id)

    def classify(
        self, session_id: str | None = None, *, min_severity: str | None = None
    ) -> list[dict[str, Any]]:
        """A session's findings in step order; none for a session that has no events."""
        from agent_forensics.analysis.patterns import finding_dict
        from agent_forensics.model.findings import severity_rank

        floor = severity_rank(min_severity or "LOW")
        with self._asking:
            known = self.casefile.reader.has_session(self._id(session_id))
            findings = self.analyse(session_id).findings() if known else []
        if self._alerts:
            self._alerts.settle(self._id(session_id))
        return [finding_dict(finding) for finding in findings if severity_rank(finding.severity) >= floor]

    def explain(self, session_id: str | None = None) -> dict[str, Any]:
        """The verdict, a summary, the likeliest causes, and each claim with what the record makes of it."""
        from agent_forensics.analysis.explain import explain

        with self._asking:
            return dataclasses.asdict(explain(self.analyse(session_id)))

    def failure_stats(self, session_ids: Iterable[str] | None = None) -> dict[str, Any]:
        """Findings counted by type and severity, across all sessions or the given ones."""
        from agent_forensics.query.failure_stats import failure_stats

        stored_ids = None if session_ids is None else list(map(self._id, session_ids))
        with self._asking:
            return failure_stats(self.casefile, stored_ids)

    def agent_stats(self, session_id: str | None = None) -> dict[str, Any]:
        """Each agent's events and findings, and the handoffs between them."""
        from agent_forensics.analysis.agents import agent_stats

        with self._asking:
            return agent_stats(self.analyse(session_id))

    def add_pattern(self, detector: "CustomDetector") -> None:
        """Adds a detector: it takes a session's events and returns findings shaped like `classify`'s."""
        from agent_forensics.casefile import Casefile

        if not callable(detector):
            raise TypeError(f"a detector must be callable, not {type(detector).__name__}")
        before = self.casefile
        before.close()
        config = dataclasses.replace(before.config, detectors=(*before.config.detectors, detector))
        self._casefile = Casefile(before.path, config)

    def on_failure(
        self,
        callback: Callable[[list[dict[str, Any]]], object] | None,
        min_severity: str = "HIGH",
        webhook: str | None = None,
    ) -> None:
        """Calls `callback` or posts to `webhook` once for each new finding, soon after its event."""
        from agent_forensics.outputs.alerts import Alerts

        self._alerts = self._alerts or Alerts(self)
        self._alerts.add(callback, min_severity, webhook)

    def report(self, session_id: str | None = None, *, format: str = "md", mask: Collection[str] = ()) -> str:
        """A session's report as Markdown, or as "html" or "json", without the names or texts in `mask`."""
        from agent_forensics.outputs.report import render

        if format == "pdf":
            raise ValueError("a PDF is not text: use save_pdf()")
        return render(self._report(session_id, mask), format).decode()

    def save_markdown(self, folder: str | os.PathLike[str] = ".", *, mask: Collection[str] = ()) -> str:
        """Writes this session's report into a folder, and returns the file's path."""
        return self._save(folder, "md", mask)

    def save_html(self, folder: str | os.PathLike[str] = ".", *, mask: Collection[str] = ()) -> str:
        """Like `save_markdown`, as one self-contained page."""
        return self._save(folder, "html", mask)

    def save_pdf(self, folder: str | os.PathLike[str] = ".", *, mask: Collection[str] = ()) -> str:
        """Like `save_markdown`; it needs the `pdf` extra."""
        return self._save(folder, "pdf", mask)

    def get_replay_config(self, session_id: str | None = None) -> dict[str, Any]:
        """A session's model settings, steps and tool results."""
        from agent_forensics.replay.config import replay_config

        with self._asking:
            return replay_config(self.analyse(session_id))

    def replay(
        self,
        session_id: str,
        *,
        live_from: int | None = None,
        live_tools: Collection[str] = (),
        functions: Mapping[str, Callable[..., Any] | str] | None = None,
    ) -> "Replay":
        """A `with` block in which tools and model calls are answered from a recorded session."""
        from agent_forensics.integrations.clients import hook_clients
        from agent_forensics.replay.player import Replay

        session = self.analyse(session_id)
        replay = Replay(self, session.id, session.operations, live_from, live_tools, functions or {})
        if replay.has_requests:
            hook_clients()
        return replay

    def replay_diff(self, original_session: str, replay_session: str) -> dict[str, Any]:
        """Where two sessions differ, once aligned."""
        from agent_forensics.analysis.compare import replay_diff

        sessions = (self.casefile.session(self._id(name)) for name in (original_session, replay_session))
        with self._asking:
            return replay_diff(*sessions)

    def langchain(self) -> Any:
        """A callback handler for LangChain and LangGraph."""
        from agent_forensics.integrations.langchain import handler

        return handler(self)

    def openai_agents(self) -> Any:
        """Hooks for the OpenAI Agents SDK."""
        from agent_forensics.integrations.openai_agents import hooks

        return hooks(self)

    def crewai(self) -> Any:
        """Callbacks for CrewAI."""
        from agent_forensics.integrations.crewai import hooks

        return hooks(self)

    def _id(self, session_id: str | None) -> str:
        return self.store.encoder.name(
            (self.session if session_id is None else session_id) or DEFAULT_SESSION
        )

    def _report(self, session_id: str | None, mask: Collection[str]) -> "Report":
        from agent_forensics.outputs.report import masked, session_report

        with self._asking:
            report = masked(session_report(self.casefile, self.analyse(session_id)), mask)
        for warning in report.warnings:
            warnings.warn(warning, stacklevel=2)
        return report

    def _save(self, folder: str | os.PathLike[str], format: str, mask: Collection[str]) -> str:
        from agent_forensics.outputs.report import save

        return str(save(self._report(None, mask), format, Path(folder)))
