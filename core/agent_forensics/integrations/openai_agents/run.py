"""Records one call of the runner."""

import sys
from typing import Any

from agents import RunState, get_current_span

from agent_forensics.integrations.common import Place, end_model_call, guarded, newly_said
from agent_forensics.integrations.openai_agents.request import request
from agent_forensics.messages import (
    ToolRequest,
    read_call,
    read_message,
    read_reply,
)
from agent_forensics.model.events import Status
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.spans import Span, status_of


class Run:
    """The `on_` methods are the SDK's run hooks, called once `begin` has named a recorder."""

    def __init__(self, input: Any, config: Any, *, nested: bool) -> None:
        self.recorder: Recorder | None = None
        self.ended = False
        self._input = input
        self._config = config
        self._nested = nested  # in a tool or a guardrail, so its input is not the user's
        self._agent: Span | None = None
        self._model: Span | None = None
        self._tools: dict[Any, Span] = {}  # by call id, or by name for a tool whose hooks get none
        self._tool_around: dict[Any, Span] = {}  # by the SDK's own span
        self._asked: dict[str | None, ToolRequest] = {}  # calls that have not started

    @property
    def _f(self) -> Recorder:
        assert self.recorder
        return self.recorder

    @property
    def _here(self) -> Place:
        return {"agent_id": self._agent.name, "parent_span_id": self._agent.span_id} if self._agent else {}

    def innermost(self) -> Span | None:
        """The tool or agent that the running code belongs to."""
        theirs = get_current_span()
        if self._model and theirs and theirs.span_data.type in ("response", "generation"):
            return None if self.ended else self._model  # so an instrumented client leaves the call to us
        return None if self.ended else self._tool_around.get(theirs, self._agent)

    @guarded
    def begin(self, recorder: Recorder, agent: Any) -> None:
        """Starts to record, unless another agent's hooks already have."""
        if self.recorder:
            return
        self.recorder = recorder
        if isinstance(self._input, RunState):
            calls = (read_call(item.raw_item) for item in self._input.get_interruptions())
            self._asked = {call.id: call for call in calls}
            return
        for content in () if self._nested else newly_said(self._input):
            recorder.user_message(content, agent_id=agent.name)
        self._work_as(agent)

    @guarded
    def on_agent_start(self, context: Any, agent: Any) -> None:
        self._work_as(agent)

    @guarded
    def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        self._work_as(from_agent)
        tools = {tool.name for tool in from_agent.tools}
        transfers = [self._asked.pop(id) for id, call in list(self._asked.items()) if call.name not in tools]
        self._f.handoff(to_agent.name, transfers[0].arguments or None if transfers else None, **self._here)

    @guarded
    def on_llm_start(self, context: Any, agent: Any, prompt: str | None, sent: list[Any]) -> None:
        self._work_as(agent)
        for item in sent if self._asked else ():
            for told in read_message(item):
                if told.role == "tool" and told.call_id in self._asked:
                    self._record_skipped(context, agent, self._asked.pop(told.call_id), told.text)
        if self._model:
            self._model.end(status="cancelled")
        self._model = self._f.start("llm", *request(agent, self._config, prompt, sent), **self._here)

    @guarded
    def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        usage = response.usage if response.usage.total_tokens else None  # zeros mean that none was sent
        reply = read_reply({"object": "response", "output": response.output, "usage": usage})
        self._asked = {call.id: call for call in reply.message.calls if not call.hosted}
        if self._model:
            end_model_call(self._f, self._model, reply)
        self._model = None

    @guarded
    def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        self._work_as(agent)
        if id := getattr(context, "tool_call_id", None):
            call = read_call({"call_id": id, "name": tool.name, "arguments": context.tool_arguments})
        else:  # shell, computer and patch calls run one at a time, in the order asked
            alike = (asked for asked in self._asked.values() if tool.name.startswith(asked.name))
            call = next(alike, ToolRequest(None, tool.name, None))
        self._asked.pop(call.id, None)
        if call.id and context.is_tool_approved(tool.name, call.id):
            self._check(call, True, "A person approved it", by="human")
        for guardrail in getattr(tool, "tool_input_guardrails", None) or ():  # else it would not have started
            self._check(call, True, f"{guardrail.get_name()} allowed it")
        span = self._f.start("tool", tool.name, call.arguments, call_id=call.id, **self._here)
        span.by_framework = True
        self._tools[id or tool.name] = span
        if (theirs := get_current_span()) and theirs.span_data.type == "function":
            self._tool_around[theirs] = span
            _hear_of_errors(theirs, span)

    @guarded
    def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        self._tool_around.pop(get_current_span(), None)
        if span := self._tools.pop(getattr(context, "tool_call_id", None) or tool.name, None):
            span.end(result)

    @guarded
    def end(self, result: Any, error: BaseException | None = None) -> None:
        """`result` is the run's result, or what its exception knows of the run."""
        self.ended = True
        if not self.recorder:
            return
        pauses = [] if error else result.interruptions
        tripped = self._record_guardrails(result, error)
        stopped: Status = "paused" if pauses else "cancelled"
        for span in self._tools.values():
            span.end(status=None if span.has_error else stopped)
        if self._model and error and not tripped:
            self._model.fail(error)
        elif self._model:
            self._model.end(status="cancelled")
        for pause in () if self._nested else pauses:
            call = read_call(pause.raw_item)
            self._f.approval_request(call.name, call.arguments, call_id=call.id, **self._here)
        if not self._agent:
            if error:
                self._f.error(type(error).__name__, error=error)
        elif tripped or pauses:
            self._agent.end(status="blocked" if tripped else "paused")
        elif error:
            self._agent.fail(error)
        elif result.final_output is None and getattr(
            result, "is_complete", False
        ):  # a stream that was stopped
            self._agent.end(status="cancelled")
        else:
            self._agent.end(result.final_output)
            if not self._nested:
                self._f.finish(result.final_output, agent_id=self._agent.name)

    def _work_as(self, agent: Any) -> None:
        earlier = self._agent
        if earlier and earlier.name == agent.name:
            return
        if earlier:
            earlier.end()
        self._agent = None  # or the new one would be nested in it
        self._agent = self._f.start("agent", agent.name)

    def _check(self, call: ToolRequest, allowed: bool, reason: str, by: str | None = None) -> None:
        self._f.guardrail(
            call.name,
            call.name,
            allowed,
            reason,
            arguments=call.arguments,
            by=by,
            call_id=call.id,
            **self._here,
        )

    def _record_skipped(self, context: Any, agent: Any, call: ToolRequest, told: Any) -> None:
        """A call that was refused or is unknown fires no hook; only what the model is told shows it."""
        status: Status = "blocked"
        if context.is_tool_approved(call.name, call.id) is False:
            self._check(call, False, str(told), by="human")
        elif any(
            tool.name == call.name and getattr(tool, "tool_input_guardrails", None) for tool in agent.tools
        ):
            self._check(call, False, str(told))
        else:
            status = "error"
        self._f.tool_call(call.name, call.arguments, told, call_id=call.id, status=status, **self._here)

    def _record_guardrails(self, result: Any, error: BaseException | None) -> bool:
        """The SDK reports these only when the run is over. Says whether one of them stopped it."""
        tripped = getattr(error, "guardrail_result", None)
        checks = [
            (side, check)
            for side in ("input", "output")
            for check in getattr(result, f"{side}_guardrail_results", ())
            if check is not tripped and not (side == "input" and isinstance(self._input, RunState))
        ]
        if tripped:
            checks.append(("output" if hasattr(tripped, "agent_output") else "input", tripped))
        for side, check in checks:
            self._verdict(
                f"check the {side}", check.guardrail, not check.output.tripwire_triggered, check.output
            )
        for check in getattr(result, "tool_output_guardrail_results", ()):
            self._verdict(
                "check a tool's result",
                check.guardrail,
                check.output.behavior["type"] == "allow",
                check.output,
            )
        if error and type(error).__name__ == "ToolInputGuardrailTripwireTriggered":
            self._verdict("check a tool's arguments", error.guardrail, False, error.output)  # type: ignore[attr-defined]
        stopped = error is not None and status_of(error) == "error" and "Tripwire" in type(error).__name__
        return stopped or any(check.output.tripwire_triggered for _, check in checks)

    def _verdict(self, intent: str, guardrail: Any, allowed: bool, output: Any) -> None:
        self._f.guardrail(intent, guardrail.get_name(), allowed, output.output_info or "", **self._here)


def _hear_of_errors(theirs: Any, ours: Span) -> None:
    """The SDK swallows a tool's exception, and tells only this one call's span while it is being handled."""
    set_error = theirs.set_error

    def tell_both(error: Any) -> None:
        raised = sys.exception()
        if not ours.has_error and not (raised and "Tripwire" in type(raised).__name__):
            ours.set(status=status_of(raised) if raised else "error", error=raised or error["message"])
        set_error(error)

    theirs.set_error = tell_both
