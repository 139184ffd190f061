"""Records CrewAI's events as they are emitted.

The bus runs its listeners later, on a pool and in no order. Standing at `emit` instead keeps the order and
the times true, and stores a call's start before the call runs.
"""

import functools
from collections.abc import Callable
from typing import Any

from crewai.events import crewai_event_bus
from crewai.hooks import ToolCallHookContext

from agent_forensics import forks
from agent_forensics.integrations.common import guarded, newly_said
from agent_forensics.integrations.crewai import calls
from agent_forensics.integrations.crewai.frames import Frame, current_frame, recorder_of
from agent_forensics.recording.recorder import Recorder

_installing = forks.Lock()


def watch_events() -> None:
    """Wraps `emit` once for the process. The wrapper keeps nothing from one run to the next."""
    bus: Any = crewai_event_bus
    with _installing:
        if not hasattr(bus.emit, "agent_forensics"):
            emit = bus.emit

            @functools.wraps(emit)
            def record_and_emit(source: Any, event: Any) -> Any:
                _record(source, event)
                return emit(source, event)

            record_and_emit.agent_forensics = True  # type: ignore[attr-defined]
            bus.emit = record_and_emit
            _watch_questions()


def _watch_questions() -> None:
    """No event says that a hook asked a person."""
    context: Any = ToolCallHookContext
    ask = context.request_human_input

    @functools.wraps(ask)
    def ask_and_note(*args: Any, **kwargs: Any) -> Any:
        reply = ask(*args, **kwargs)
        if frame := current_frame():
            frame.put_to_a_person = True
        return reply

    context.request_human_input = ask_and_note


@guarded
def _record(source: Any, event: Any) -> None:
    frame = current_frame()
    if event.type == "crew_kickoff_started":
        _start_crew(frame, source, event)
    elif event.type == "agent_execution_started":
        task = event.task
        _start_agent(
            frame, recorder_of(event.agent, task), event.agent.role, getattr(task, "description", task)
        )
    elif event.type == "lite_agent_execution_started":
        _start_agent(frame, recorder_of(source), event.agent_info["role"], event.messages)
    elif frame and (handler := _HANDLERS.get(event.type)):
        handler(frame, event)


def _start_crew(frame: Frame | None, crew: Any, event: Any) -> None:
    recorder = recorder_of(crew, *crew.agents, crew.manager_agent, *crew.tasks) or (frame and frame.recorder)
    if recorder:
        lead = next(
            (agent.role.strip() for agent in (crew.manager_agent, *crew.agents) if agent), recorder.agent
        )
        Frame(
            "crew",
            recorder,
            frame,
            recorder.start("span", event.crew_name or "crew", event.inputs, agent_id=lead),
        )


def _end_crew(frame: Frame, event: Any) -> None:
    if (crew := frame.around("crew")) and crew.span:
        crew.close()
        if error := getattr(event, "error", None):
            crew.span.end(error=calls.exception_or(error))
            return
        crew.span.end()
        if not crew.around("tool"):
            crew.recorder.finish(event.output.raw, agent_id=crew.last_agent or crew.recorder.agent)


def _start_task(frame: Frame, event: Any) -> None:
    if frame.kind == "crew" and event.task.agent:
        frame.assignee = event.task.agent.role.strip()
    if not frame.around("tool"):
        frame.recorder.user_message(event.task.description, **frame.here)


def _start_agent(frame: Frame | None, own: Recorder | None, role: str, task: Any) -> None:
    """In a crew, the crew's recorder has the whole run."""
    in_run = frame and frame.kind != "block"
    recorder = frame.recorder if frame and (in_run or not own) else own
    if not recorder:
        return
    role = role.strip()
    if frame and frame.span and frame.kind == "tool":
        recorder.handoff(role, {"task": task}, **frame.here)
    elif frame and frame.last_agent not in (None, role):
        recorder.handoff(role, {"task": task}, agent_id=frame.last_agent or "")
    for content in () if in_run else newly_said(task):
        recorder.user_message(content, agent_id=role)
    Frame("agent", recorder, frame, recorder.start("agent", role, {"task": task}))


def _end_agent(frame: Frame, event: Any) -> None:
    if not (agent := frame.around("agent")) or not agent.span:
        return
    agent.close()
    if error := getattr(event, "error", None):
        agent.span.end(error=calls.exception_or(error))
        return
    agent.span.end(event.output)
    if agent.outer and agent.outer.kind != "block":
        agent.outer.last_agent = agent.span.name
    else:
        agent.recorder.finish(event.output, agent_id=agent.span.name)


def _guardrail(frame: Frame, event: Any) -> None:
    agent = frame.last_agent or frame.recorder.current_agent
    name = event.guardrail_name or "task guardrail"
    frame.recorder.guardrail("check the output", name, event.success, event.error or "", agent_id=agent)


def _knowledge(frame: Frame, event: Any) -> None:
    if event.retrieved_knowledge:
        content = {"query": event.query, "text": event.retrieved_knowledge}
        frame.recorder.context_injection("knowledge", content, **frame.here)


def _memory(frame: Frame, event: Any) -> None:
    if event.memory_content:
        frame.recorder.context_injection("memory", {"text": event.memory_content}, **frame.here)


def _feedback_requested(frame: Frame, event: Any) -> None:
    frame.recorder.approval_request(event.method_name, {"question": event.message, "output": event.output})


def _feedback_received(frame: Frame, event: Any) -> None:
    frame.recorder.user_message(event.feedback)


_HANDLERS: dict[str, Callable[[Frame, Any], None]] = {
    "crew_kickoff_completed": _end_crew,
    "crew_kickoff_failed": _end_crew,
    "task_started": _start_task,
    "agent_execution_completed": _end_agent,
    "agent_execution_error": _end_agent,
    "lite_agent_execution_completed": _end_agent,
    "lite_agent_execution_error": _end_agent,
    "llm_call_started": calls.start_model,
    "llm_call_completed": calls.end_model,
    "llm_call_failed": calls.fail_model,
    "tool_usage_started": calls.start_tool,
    "tool_usage_finished": calls.end_tool,
    "tool_usage_error": calls.fail_tool,
    "tool_selection_error": calls.refuse_tool,
    "tool_validate_input_error": calls.refuse_tool,
    "tool_failure_detected": calls.refuse_arguments,
    "hook_dispatched": calls.check_tool,
    "llm_guardrail_completed": _guardrail,
    "knowledge_search_query_completed": _knowledge,
    "memory_retrieval_completed": _memory,
    "human_feedback_requested": _feedback_requested,
    "human_feedback_received": _feedback_received,
}
