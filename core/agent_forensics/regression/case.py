"""`Case`: the `with` block that a regression test is made of."""

import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import FILE_NAME, Config, load_config
from agent_forensics.analysis.rules.registry import RULES
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.capture.redaction import Redaction
from agent_forensics.forensics import Forensics
from agent_forensics.integrations.clients import hook_clients
from agent_forensics.messages import spelled
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line
from agent_forensics.policy import Sessions
from agent_forensics.recording.own_code import is_users
from agent_forensics.recording.replaying import ReplayError
from agent_forensics.regression import file, running, verdict
from agent_forensics.regression.likeness import Likeness, carries
from agent_forensics.regression.offline import offline as no_network
from agent_forensics.regression.player import LIVE_VARIABLE, Additions, CaseReplay
from agent_forensics.replay.tape import calls_around

_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")  # without one, a client cannot even be made
_LISTED = 5


class Case:
    """Replays a case file to the agent that runs in the block, and at its end fails if the bug is there.

    docs/replay.md describes the arguments.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        findings: Sequence[str] = (),
        says: Sequence[str] = (),
        never_says: Sequence[str] = (),
        calls: Sequence[str] = (),
        never_calls: Sequence[str] = (),
        reaches: int = 1,
        must_change: bool = True,
        results: Mapping[str, Any] | None = None,
        replies: Mapping[int, Any] | None = None,
        extra_replies: Sequence[Any] = (),
        functions: Mapping[str, Callable[..., Any] | str] | None = None,
        live_tools: Collection[str] = (),
        offline: bool = True,
    ) -> None:
        self._path = Path(path).resolve()
        self._file = stored = file.read(self._path)
        self._recorded = file.operations_of(stored.steps, stored.agent)
        self._project = (self._path.parent / stored.project).resolve()
        self._checks = verdict.Checks(*map(_many, (findings, says, never_says, calls, never_calls)))
        self._reaches, self._must_change = reaches, must_change
        self._sessions = Sessions(self._config())
        self._like = Likeness(msgspec.json.encode(stored).decode())
        is_live = os.environ.get(LIVE_VARIABLE, "").lower() not in ("", "0", "false", "no")
        self._added = Additions(
            results or {}, replies or {}, _many(extra_replies),
            file.operations_of(stored.asked_since, stored.agent), is_live, offline and not is_live,
        )  # fmt: skip
        self.recorder = Forensics(
            f"{stored.session} again",
            stored.agent,
            ":memory:",
            redact=Redaction(allow=[file.STAND_IN_ADDRESS]),
        )
        self._replay = CaseReplay(
            self.recorder,
            stored.session,
            self._recorded,
            live_tools,
            functions or {},
            self._like,
            self._added,
        )
        self._functions = running.Functions(self._project)
        self._unheard = ""  # what the agent returned, if that was not taken for its answer
        self._is_open = False

    def __enter__(self) -> Self:
        hook_clients()
        with ExitStack() as stack:
            stack.enter_context(_surroundings(self._project, self._added.is_live))
            stack.enter_context(self._replay)
            stack.callback(self.recorder.close)
            stack.callback(self._functions.close)
            if self._added.is_offline:
                stack.enter_context(no_network(self._replay.refuse))
            self._stack, self._is_open = stack.pop_all(), True
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        self._is_open = False
        self._stack.__exit__(kind, error, trace)
        if isinstance(error, ReplayError):
            error.__traceback__ = _users_part(trace)
        if error:
            return
        run = self.session
        if self._added.is_live:
            self._keep_replies(run)
        for note in self._replay.departures.stretched[:_LISTED]:
            warnings.warn(one_line(note, 600), stacklevel=2)
        if complaints := list(self._complaints(run)):
            raise AssertionError("\n".join(one_line(line, 700) for line in (*complaints, *self._hints())))

    def run(self, agent: str | Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls the agent, given as a function or as "module:function", and returns its result."""
        __tracebackhide__ = True
        self._check_ready([*args, *kwargs.values()])
        function = self._functions.load(agent) if isinstance(agent, str) else agent
        self._replay.plain_tools.before_run(function, self._replay.stop)
        steps = len(self.recorder.events())
        given = {name: _usable(value) for name, value in kwargs.items()}
        result = self._functions.finished(function(*map(_usable, args), **given))
        self._hear(result, steps)
        return result

    def run_program(self, *arguments: str, typed: str = "") -> str:
        """Runs a script, or "-m" and a module, with `typed` as its input. Returns what it printed."""
        __tracebackhide__ = True
        self._check_ready(arguments)
        steps = len(self.recorder.events())
        printed, code = running.run_program(_usable(list(arguments)), _usable(typed), self._project)
        self._hear(printed.strip(), steps)
        if code:
            self.recorder.error("exit", {"exit_code": code}, f"The program exited with code {code}.")
        return printed

    def finish(self, answer: Any) -> None:
        """Says what the user was told, where the agent neither returns nor records that."""
        self.recorder.finish(answer)
        self._unheard = ""

    @property
    def session(self) -> Session:
        """The run so far, as it is judged."""
        run = self._sessions.new(self.recorder.session, priced=False)
        run.tags = self._file.tags
        run.extend(self.recorder.events())
        return verdict.as_delivered(run, self._recorded)

    @property
    def answer(self) -> str:
        """The last thing that the user was told."""
        return verdict.answer_of(self.session.operations)

    def inputs(self, tool: str) -> list[Any]:
        """The arguments of each call of a tool."""
        return [call.input for call in verdict.tool_calls(self.session.operations) if call.name == tool]

    def _config(self) -> Config:
        """The project's, which must be able to raise the findings that the test looks for."""
        path = self._project / FILE_NAME
        config = load_config(path) if path.is_file() else Config()
        known = {rule.type for rule in RULES} | {f"POLICY_VIOLATED:{rule.name}" for rule in config.rules}
        known |= {"POLICY_VIOLATED"} if config.rules else set()
        for name in () if config.detectors else self._checks.findings:
            if name not in known and name.partition(":")[0].upper() not in known - {"POLICY_VIOLATED"}:
                raise ReplayError(
                    f"nothing here can raise the finding {name}, so the test could not fail. Check its "
                    f"spelling, or put its rule or detector in {path}"
                )
        return config

    def _check_ready(self, arguments: Sequence[Any]) -> None:
        if not self._is_open:
            raise ReplayError("the agent runs only inside the case's `with` block")
        if any(argument is ... for argument in arguments):
            raise ReplayError("the recording does not show all of the agent's arguments: fill in each `...`")

    def _hear(self, result: Any, steps: int) -> None:
        """Takes what the agent gave back for its answer, unless it has recorded one of its own."""
        operations = self.session.operations
        text = "" if result is None else spelled(self.recorder.store.encoder.copy(result))
        events = self.recorder.events()[steps:]
        reply = verdict.answer_of([it for it in operations if it.kind == "llm"])
        has_final = any(event.event_type == "final_decision" for event in events)
        if not text or (has_final and verdict.answer_of(operations) != reply):
            return
        is_recorded = carries(text, verdict.answer_of(self._recorded))
        is_callers = not has_final and not carries(reply, verdict.answer_of(self._recorded))
        if is_recorded or (is_callers and not reply) or verdict.stands_for_answer(text, reply, self._checks):
            if not (has_final and text == reply):
                self.finish(text)
        else:
            self._unheard = text

    def _complaints(self, run: Session) -> Iterator[str]:
        checks, departures = self._checks, self._replay.departures
        if not any(operation.kind in ("llm", "tool") for operation in run.operations) and self._reaches:
            yield "The agent made no model or tool call, so nothing was tested."
            yield "If the fix is meant to stop it this early, pass reaches=0 and say what it should answer."
            return
        found = [it for it in run.findings() if self._counts(it)]
        for finding in found[:_LISTED]:
            yield f"{finding.severity} {finding.type} is still there: {finding.description}"
            yield from [f"Try: {finding.suggestion}"] if finding.suggestion else ()
        yield from (unmet := list(checks.unmet(run.operations)))
        if found or unmet:
            return
        if departures.furthest < self._reaches and not departures.new_replies:
            yield f"The agent never came to step {self._reaches} of the recording, where the trouble begins."
            yield "So nothing was tested. If the fix is meant to turn off before that, lower `reaches`."
        elif self._must_change and not any(checks.unmet(self._recorded)) and self._is_unchanged(run):
            yield "The agent still does what it did in the recording: the same tool calls and answer."
            yield "If the fix shows in neither, assert it in the test and pass must_change=False."

    def _counts(self, finding: Finding) -> bool:
        """A finding that has dropped to LOW is taken as dealt with. A detector's crash hides its findings."""
        is_named = any(verdict.is_named(finding, name) for name in self._checks.findings)
        was_low = any(line.startswith(f"LOW {finding.type}") for line in self._file.findings)
        return finding.type == "DETECTOR_ERROR" or (is_named and (finding.severity != "LOW" or was_low))

    def _is_unchanged(self, run: Session) -> bool:
        now, then, like = run.operations, self._recorded, self._like
        has_recovered = self._file.crashed and not any(it.kind == "error" for it in now)
        if has_recovered or not verdict.acts_the_same(now, then, like):
            return False
        return not self._checks.findings or verdict.works_the_same(now, then, self._replay.departures, like)

    def _hints(self) -> Iterator[str]:
        if reworded := self._replay.departures.reworded:
            step = max(reworded)
            yield f"The request of step {step} has changed ({reworded[step]}), but got the recorded reply."
            yield (
                f"If that change is the fix, run the test once with {LIVE_VARIABLE}=1 to ask the model and "
                f"keep its reply, or write one in replies={{{step}: '...'}}."
            )
        if self._unheard:
            yield (
                f"The agent gave back {quoted(self._unheard)}, which was not taken for its answer. If that "
                "is what the user gets, pass it to case.finish()."
            )

    def _keep_replies(self, run: Session) -> None:
        asked = [
            call
            for call in run.operations
            if call.kind == "llm" and not call.detail("cached") and not calls_around(call)
        ]
        if failed := next((call for call in asked if call.status != "success"), None):
            raise ReplayError(f"the live model did not answer, so nothing was kept: {failed.failure}")
        if asked:
            self._file.asked_since = file.steps_of(asked, self._file.agent)
            self._path.write_text(file.spell(self._file), encoding="utf-8", newline="\n")


@contextmanager
def _surroundings(project: Path, is_live: bool) -> Iterator[None]:
    """The agent runs in its project's folder, with keys to make its clients with."""
    missing = [] if is_live else [name for name in _KEYS if not os.environ.get(name)]
    path = sys.path[:]
    os.environ.update(dict.fromkeys(missing, "replayed"))
    try:
        with chdir(project if project.is_dir() else "."):
            yield
    finally:
        sys.path[:] = path
        for name in missing:
            os.environ.pop(name, None)


def _users_part(trace: TracebackType | None) -> TracebackType | None:
    """A traceback without the frames of the SDK and of the replay, which would bury the reason."""
    if trace is None:
        return None
    rest = _users_part(trace.tb_next)
    is_kept = is_users(trace.tb_frame.f_code)
    return TracebackType(rest, trace.tb_frame, trace.tb_lasti, trace.tb_lineno) if is_kept else rest


def _many(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) else list(values)


def _usable(value: Any) -> Any:
    """An argument with its masked addresses as the replay has them."""
    if type(value) is list:
        return value if "[EMAIL:" not in repr(value) else list(map(_usable, value))
    if type(value) is dict and "[EMAIL:" in repr(value):
        return {key: _usable(item) for key, item in value.items()}
    return file.with_addresses(value) if type(value) is str and "[EMAIL:" in value else value
