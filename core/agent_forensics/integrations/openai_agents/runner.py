"""Stands around the SDK's runner.

An agent's hooks miss errors, tripwires, pauses and every agent after a handoff, and a trace processor hears
nothing once tracing is off. The runner sees them all.
"""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import AgentHooks, MaxTurnsExceeded, RunHooks
from agents.lifecycle import RunHooksBase
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from agent_forensics import forks
from agent_forensics.integrations.openai_agents.run import Run
from agent_forensics.recording.context import nested_under
from agent_forensics.recording.recorder import Recorder

_current_run: ContextVar[Run | None] = ContextVar("agent_forensics.openai_agents", default=None)
_installing = forks.Lock()
_log = logging.getLogger("agent_forensics")


class ForensicsHooks(AgentHooks[Any]):
    """Names the recorder for any run that its agent takes part in."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def __deepcopy__(self, _memo: Any) -> "ForensicsHooks":
        return self

    async def on_start(self, context: Any, agent: Any) -> None:
        if run := _current_run.get():
            run.begin(self.recorder, agent)
        else:
            _log.warning("this run is not recorded: call openai_agents() after set_default_agent_runner()")


def watch_runs() -> None:
    """Wraps the runner once for the process. The wrapper keeps nothing from one run to the next."""
    with _installing:
        if not isinstance(runner := get_default_agent_runner(), _Runner):
            set_default_agent_runner(_Runner(runner))


class _Runner(AgentRunner):
    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _watching(starting_agent, input, options) as run:
            run.end(result := await self._inner.run(starting_agent, input, **options))
            return result

    def run_sync(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _watching(starting_agent, input, options) as run:
            run.end(result := self._inner.run_sync(starting_agent, input, **options))
            return result

    def run_streamed(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _watching(starting_agent, input, options) as run:
            result = self._inner.run_streamed(starting_agent, input, **options)
        if result.run_loop_task:
            result.run_loop_task.add_done_callback(lambda task: run.end(result, _stream_error(result, task)))
        return result


@contextmanager
def _watching(agent: Any, input: Any, options: dict[str, Any]) -> Iterator[Run]:
    outer, theirs = _current_run.get(), options.get("hooks")
    outer_recorder = outer.recorder if outer and not outer.ended else None
    named = (hooks.recorder for hooks in (theirs, agent.hooks) if isinstance(hooks, ForensicsHooks))
    recorder = next(named, outer_recorder)
    run = Run(input, options.get("run_config"), nested=recorder is not None and recorder is outer_recorder)
    if theirs is None or isinstance(theirs, ForensicsHooks | RunHooksBase):  # else the SDK says what is wrong
        options["hooks"] = _RunHooks(run, theirs if isinstance(theirs, RunHooksBase) else RunHooks())
    if recorder:
        run.begin(recorder, agent)
    token = _current_run.set(run)
    try:
        with nested_under(run.innermost):
            yield run
    except BaseException as error:
        run.end(getattr(error, "run_data", None), error)
        raise
    finally:
        _current_run.reset(token)


def _stream_error(result: Any, task: asyncio.Future[Any]) -> BaseException | None:
    if task.cancelled():
        return asyncio.CancelledError()
    if error := task.exception():
        return error
    # The SDK raises this one to the reader of the stream, and not in the run's own task.
    if (
        result.final_output is None
        and result.max_turns is not None
        and result.current_turn > result.max_turns
    ):
        error = MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded")
    return error


class _RunHooks(RunHooks[Any]):
    """Tells the run, and then the caller's own hooks."""

    def __init__(self, run: Run, theirs: Any) -> None:
        for name in vars(RunHooksBase):
            if name.startswith("on_"):
                setattr(self, name, _both(run, getattr(run, name, None), getattr(theirs, name)))


def _both(run: Run, ours: Callable[..., None] | None, theirs: Any) -> Callable[..., Awaitable[None]]:
    async def hook(*args: Any, **kwargs: Any) -> None:
        if ours and run.recorder and not run.ended:
            ours(*args, **kwargs)
        if inspect.isawaitable(pending := theirs(*args, **kwargs)):
            await pending

    return hook
