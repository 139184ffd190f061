"""The recording methods. Once a recorder exists, nothing about the data or the disk makes one raise."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Unpack, overload

from agent_forensics.capture.details import Details
from agent_forensics.capture.prompts import prompt_change
from agent_forensics.capture.values import as_text, snapshot
from agent_forensics.recording.context import announced, announced_spans, enclosing_span, entered_spans
from agent_forensics.recording.decorators import F, Timed, timed
from agent_forensics.recording.event_maker import EventMaker, with_settings
from agent_forensics.recording.replaying import open_replays, permit, replay_for_call
from agent_forensics.recording.spans import Span, SpanKind
from agent_forensics.store.labels import score_entry, score_value

_log = logging.getLogger("agent_forensics")


class Recorder(EventMaker):
    """Turns calls into events. Methods that record after the fact return the event's id."""

    def decision(
        self, action: str, input: Any = None, reasoning: str = "", **details: Unpack[Details]
    ) -> str:
        """Records what the agent decided to do."""
        return self.record("decision", action, input, None, reasoning, **details)

    def user_message(self, content: Any, **details: Unpack[Details]) -> str:
        """Records what the user said, which is how a request or consent comes to count as approval."""
        self.turns.by_hand, self.turns.speaker = True, details.get("agent_id") or self.current_agent
        return self.record("user_message", "user_message", {"content": content}, **details)

    def tool_call(
        self,
        action: str,
        input: Any = None,
        output: Any = None,
        reasoning: str = "",
        **details: Unpack[Details],
    ) -> str:
        """Records a finished tool call as a start and an end, and returns the end's id."""
        name = as_text(action)
        self._note_tool(name, input, details)
        return self._call("tool", f"tool:{name}", input, output, reasoning, dict(details))

    def llm_call(
        self,
        input: Any = None,
        output: Any = "",
        model: str | None = None,
        temperature: float | None = None,
        seed: int | None = None,
        reasoning: str = "",
        **details: Unpack[Details],
    ) -> str:
        """Records a finished model call. If `output` is an SDK's response, its usage is read too."""
        model = as_text(model) or None
        input = with_settings(input, {"model": model, "temperature": temperature, "seed": seed})
        return self._call("llm", "llm_call", input, output, reasoning, dict(details), model)

    def error(self, action: str, output: Any = None, reasoning: str = "", **details: Unpack[Details]) -> str:
        """Records that something failed; `error=` takes the exception."""
        reasoning = _or(reasoning, f"Error in {as_text(action)}")
        return self.record("error", action, None, output, reasoning, **details)

    def finish(self, output: Any = "", reasoning: str = "", **details: Unpack[Details]) -> str:
        """Records the agent's final answer."""
        rebuilt, self.turns.rebuilt_answer, self.turns.held_answer = self.turns.rebuilt_answer, None, None
        is_bare = type(output) is type(reasoning) is str and not (reasoning or details)
        if rebuilt and is_bare and output.strip() == rebuilt[0].strip():
            return rebuilt[1]  # the model's reply is on record as the answer already
        return self.record("final_decision", "agent_finish", None, {"response": output}, reasoning, **details)

    def guardrail(
        self,
        intent: str,
        action: str,
        allowed: bool,
        reason: str = "",
        *,
        arguments: Any = None,
        by: str | None = None,
        **details: Unpack[Details],
    ) -> str:
        """Records a check of an action. With `arguments`, a pass approves only those."""
        check = {"intent": intent, "action": action, "allowed": allowed}
        check |= {key: value for key, value in (("arguments", arguments), ("by", by)) if value is not None}
        event_type, word = ("guardrail_pass", "allowed") if _true(allowed) else ("guardrail_block", "blocked")
        return self.record(
            event_type, f"guardrail:{as_text(action)}", check, None, _or(reason, f"Action {word}"), **details
        )

    def approval_request(self, action: str, arguments: Any = None, **details: Unpack[Details]) -> str:
        """Records that the run is paused until a person answers; `guardrail` records the answer."""
        request = {"action": action, "arguments": arguments}
        return self.record("approval_request", f"approval:{as_text(action)}", request, **details)

    def context_injection(
        self, source: str, content: Any = None, reasoning: str = "", **details: Unpack[Details]
    ) -> str:
        """Records retrieved documents, memory or other context given to the agent."""
        source = as_text(source)
        reasoning = _or(reasoning, f"Context from {source}")
        return self.record("context_injection", f"context:{source}", content, None, reasoning, **details)

    def prompt_state(self, system_prompt: str, metadata: Any = None, **details: Unpack[Details]) -> str:
        """Records the system prompt, as drift if this agent last had another in this session."""
        event = self.make_event("prompt_state", "prompt_state", None, None, "", dict(details))
        store = self.destination.store
        prompt = store.encoder.copy(system_prompt)  # compared as stored, so that a restart agrees
        event.input_data = {"system_prompt": system_prompt, "prompt_changed": False}
        if metadata is not None:
            event.input_data["metadata"] = metadata
        if diff := prompt_change(store.last_prompt(event.session_id, event.agent_id), prompt):
            event.event_type = event.action = "prompt_drift"
            event.input_data |= {"prompt_changed": True, "diff": diff}
            event.reasoning = (
                f"PROMPT DRIFT: {len(diff['added'])} lines added, {len(diff['removed'])} removed"
            )
        return store.write(event)

    def handoff(
        self, to_agent: str, context: Any = None, reasoning: str = "", **details: Unpack[Details]
    ) -> str:
        """Records that this agent passed the work to another."""
        event = self.make_event("handoff", "", None, None, "", dict(details))
        to_agent, context = as_text(to_agent), context if type(context) is dict else snapshot(context)
        agents = {"from_agent": event.agent_id, "to_agent": to_agent}
        if context is not None and (not isinstance(context, dict) or agents.keys() & context.keys()):
            context = {"context": context}
        event.action = f"handoff:{event.agent_id}→{to_agent}"
        event.input_data = {**agents, **(context or {})}
        event.reasoning = _or(reasoning, f"Handoff from {event.agent_id} to {to_agent}")
        return self.destination.store.write(event)

    def score(
        self, name: str, value: bool | float, comment: str | None = None, session_id: str | None = None
    ) -> None:
        """Says how a session turned out, now or days later. It is not a step, and changes no finding."""
        recorder = self.destination
        if (checked := score_value(value)) is None:
            _log.warning("the score %r is left out: it must be true, false or a number", as_text(name))
        else:
            entry = score_entry(as_text(session_id) or recorder.session, as_text(name), checked, comment)
            recorder.store.write(entry, ledger=True)

    def record(
        self,
        event_type: str,
        action: str,
        input: Any = None,
        output: Any = None,
        reasoning: str = "",
        **details: Unpack[Details],
    ) -> str:
        """Records an event of any type."""
        return self.destination.store.write(
            self.make_event(event_type, action, input, output, reasoning, dict(details))
        )

    @overload
    def tool(self, name: F) -> F: ...
    @overload
    def tool(
        self, name: str | None = None, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]
    ) -> Timed: ...
    def tool(
        self, name: Any = None, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]
    ) -> Any:
        """Times a tool, as a decorator or in a `with` statement."""
        return timed(lambda _: self, "tool", name, input, {"reasoning": reasoning, **details})

    @overload
    def llm(self, model: F) -> F: ...
    @overload
    def llm(
        self, model: str | None = None, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]
    ) -> Timed: ...
    def llm(
        self, model: Any = None, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]
    ) -> Any:
        """Times a model call, as a decorator or in a `with` statement."""
        return timed(lambda _: self, "llm", model, input, {"reasoning": reasoning, **details})

    def spawn(
        self, agent: str, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]
    ) -> Timed:
        """Times another agent's run. What is recorded inside it is that agent's."""
        return Timed(lambda _: self, "agent", agent, input, {"reasoning": reasoning, **details})

    def span(self, name: str, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]) -> Timed:
        """Times any other unit of work."""
        return Timed(lambda _: self, "span", name, input, {"reasoning": reasoning, **details})

    def start(
        self, kind: SpanKind, name: str, input: Any = None, *, reasoning: str = "", **details: Unpack[Details]
    ) -> Span:
        """Begins a call that a callback will `end`, where no `with` block fits. `name` is an LLM's model."""
        name = as_text(name)
        permit(kind, name)
        if kind == "tool":
            self._note_tool(name, input, details)
        return announced(Span(self, kind, self.make_start(kind, name, input, reasoning, details)))

    def start_decorated(
        self, kind: SpanKind, name: str, input: Any, function: Callable[..., Any], options: dict[str, Any]
    ) -> tuple[Span | None, Callable[..., Any]]:
        """Begins a decorated function's call, and gives what to run: the function, or a replay's stand-in."""
        details = dict(options)
        start = self.make_start(kind, name, input, details.pop("reasoning", ""), details)
        around = enclosing_span(self, start.session_id) if start.parent_span_id else None
        # The framework's callback may already be recording this very call.
        is_recorded = around and around.by_framework and around.start.action == start.action
        if kind == "tool" and not is_recorded:
            self._note_tool(name, input, details)
        replay = replay_for_call(name) if open_replays and kind in ("llm", "tool") else None
        if replay and (recorded := replay.find(kind, name, start.input_data)):
            for outer in (*entered_spans(), *announced_spans()) if kind == "tool" else ():
                if outer.start.action == start.action:
                    return None, replay.stand_in(recorded, outer, function)  # which is recording this call
            span = Span(self, kind, start)
            return span, replay.stand_in(recorded, span, function)
        return None if is_recorded else Span(self, kind, start), function


def _true(allowed: Any) -> bool:
    """An answer that is neither yes nor no, as an array is, allows nothing."""
    with suppress(Exception):
        return bool(allowed)
    return False


def _or(reasoning: Any, default: str) -> Any:
    return default if reasoning is None or (type(reasoning) is str and not reasoning) else reasoning
