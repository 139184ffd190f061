"""The callback handler. LangChain's run ids pair and nest what it records."""

import importlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler as _Base
from langchain_core.messages import BaseMessage, ToolMessage

from agent_forensics.integrations.common import Place, end_model_call, guarded
from agent_forensics.integrations.langchain import pauses, states
from agent_forensics.messages import (
    ToolRequest,
    read_reply,
)
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.spans import Span, SpanKind

if not TYPE_CHECKING:
    with suppress(ImportError):  # LangGraph tells only its own kind of handler about breakpoints
        _Base = importlib.import_module("langgraph.callbacks").GraphCallbackHandler

_AGENT_NODES = ("model", "tools")  # with its middleware, all that `create_agent` is made of


@dataclass(slots=True)
class _Invocation:
    """What the runs under one `invoke` share."""

    thread: str | None
    last_agent: str | None = None
    asked: dict[str | None, ToolRequest] = field(default_factory=dict)  # calls that have not started
    rejected: set[str] = field(default_factory=set)
    unplaced: pauses.Answer | None = None  # a yes to a pause that is not on record
    requests: dict[str, tuple[str, list[dict[str, Any]]]] = field(default_factory=dict)  # by interrupt
    paused: bool = False
    unheard: bool = False  # a streamed chain starts before its input is known

    def claim(self, call: ToolRequest) -> ToolRequest:
        """Marks a call as started. Its id is looked up, if `AgentExecutor` or a node dropped it."""
        if call.id is None:
            named = [asked for asked in list(self.asked.values()) if asked.name == call.name]
            alike = [asked for asked in named if asked.arguments == call.arguments] or named
            call = ToolRequest(alike[0].id, call.name, call.arguments) if alike else call
        self.asked.pop(call.id, None)
        return call


@dataclass(slots=True)
class _Run:
    invocation: _Invocation
    agent: str
    parent_id: str | None = None  # the span that this run's children go under
    span: Span | None = None  # None for LangChain's own plumbing
    tool: ToolRequest | None = None  # the call that this run is, or is inside
    root: bool = False

    @property
    def here(self) -> Place:
        return {"agent_id": self.agent, "parent_span_id": self.parent_id}


class ForensicsHandler(_Base):
    """Serves any number of runs at once, sync or async."""

    run_inline = True  # in order, and before the work that an event announces
    raise_error = True  # all that `guarded` lets through is a replay's refusal

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._runs: dict[UUID, _Run] = {}

    def __deepcopy__(self, _memo: Any) -> "ForensicsHandler":
        return self

    @guarded
    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **given: Any) -> None:
        run, metadata = self._open(run_id, given), given.get("metadata") or {}
        name, agent = given.get("name") or "", metadata.get("lc_agent_name") or run.agent
        if run.root:
            run.agent = agent
            run.invocation.unheard = (
                isinstance(inputs, dict) and inputs.keys() == {"input"} and inputs["input"] == ""
            )
            self._hear(run, inputs)
            self._start(run, "agent", agent, {"runnable": name})
        elif agent != run.agent:
            previous, run.agent = run.invocation.last_agent, agent
            if previous not in (None, agent) and not run.tool:
                self._recorder.handoff(agent, agent_id=previous or "", parent_span_id=run.parent_id)
            self._start(run, "agent", agent)
        elif name == metadata.get("langgraph_node") and _is_own_node(name, metadata, given.get("tags") or []):
            self._start(run, "span", name)

    @guarded
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if not (run := self._close(run_id)) or not run.span:
            return
        if run.root and run.invocation.paused:
            self._pause(run)
        elif run.span.kind == "span":
            run.span.end(states.without_history(outputs))
        else:
            result = states.answer_in(outputs)
            run.span.end(result)
            if run.root and not states.calls_of(outputs):  # else the caller's own loop goes on
                self._recorder.finish(result, agent_id=run.invocation.last_agent or run.agent)

    @guarded
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if run := self._close(run_id):
            self._fail(run, error)

    @guarded
    def on_interrupt(self, event: Any) -> None:
        """LangGraph has stopped, for an `interrupt` or at a breakpoint."""
        if run := self._runs.get(event.run_id):
            run.invocation.paused = True

    @guarded
    def on_chat_model_start(self, serialized: Any, batch: Any, *, run_id: UUID, **given: Any) -> None:
        run, sent = self._open(run_id, given), batch[0]
        if run.root or run.invocation.unheard:
            run.invocation.unheard = False
            self._hear(run, sent)
        self._record_skipped_tools(run, sent)
        self._start_model(run, {"messages": states.plain_messages(sent)}, given)

    @guarded
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **given: Any) -> None:
        self._start_model(
            self._open(run_id, given), {"messages": [{"role": "user", "content": prompts[0]}]}, given
        )

    @guarded
    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        if not (run := self._close(run_id)) or not run.span:
            return
        reply = read_reply(response)
        run.invocation.asked.update((call.id, call) for call in reply.message.calls if not call.hosted)
        end_model_call(self._recorder, run.span, reply)

    @guarded
    def on_llm_error(self, error: BaseException, *, run_id: UUID, response: Any = None, **_: Any) -> None:
        if (run := self._close(run_id)) and run.span:
            streamed = [part.text for parts in getattr(response, "generations", ()) for part in parts]
            run.span.output = "".join(streamed) or None
            run.span.fail(error)

    @guarded
    def on_tool_start(self, serialized: Any, text: str, *, run_id: UUID, **given: Any) -> None:
        run, name = self._open(run_id, given), given.get("name") or serialized["name"]
        arguments = {"input": text} if given.get("inputs") is None else given["inputs"]
        run.tool = run.invocation.claim(ToolRequest(given.get("tool_call_id"), name, arguments))
        if run.invocation.unplaced:
            self._record_answer(run, run.invocation.unplaced, run.tool)
        span = self._start(run, "tool", name, arguments, call_id=run.tool.id)
        span.by_framework = True
        span.enter()  # what the tool's own code records goes under it

    @guarded
    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if (run := self._close(run_id)) and run.span:
            failed = isinstance(output, ToolMessage) and output.status == "error"
            run.span.end(states.result_of(output), status="error" if failed else None)

    on_tool_error = on_retriever_error = on_chain_error

    @guarded
    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **given: Any) -> None:
        self._start(self._open(run_id, given), "span", given.get("name") or "retriever", {"query": query})

    @guarded
    def on_retriever_end(self, documents: Any, *, run_id: UUID, **_: Any) -> None:
        if (run := self._close(run_id)) and run.span:
            content = {**run.span.start.input_data, "documents": list(map(states.document, documents))}
            self._recorder.context_injection(run.span.name, content, **run.here)
            run.span.end({"documents": len(documents)})

    def _open(self, run_id: UUID, given: dict[str, Any]) -> _Run:
        if parent := self._runs.get(given.get("parent_run_id")):  # type: ignore[arg-type]
            run = replace(parent, span=None, root=False)
        else:
            metadata = given.get("metadata") or {}
            thread = str(metadata["thread_id"]) if "thread_id" in metadata else None
            run = _Run(
                _Invocation(thread), metadata.get("lc_agent_name") or self._recorder.current_agent, root=True
            )
        self._runs[run_id] = run
        return run

    def _close(self, run_id: UUID) -> _Run | None:
        run = self._runs.pop(run_id, None)
        if run and run.span and run.span.kind == "tool":
            run.span.leave()
        if run and run.span and run.span.kind == "agent" and not (run.root or run.tool):
            run.invocation.last_agent = run.agent
        if run and run.root:  # a cancelled task reports no end for what it was waiting on
            for id, inner in reversed(list(self._runs.items())):
                if inner.invocation is run.invocation and self._close(id) and inner.span:
                    inner.span.end(status="cancelled")
        return run

    def _start(self, run: _Run, kind: SpanKind, name: str, input: Any = None, **details: Any) -> Span:
        run.span = self._recorder.start(kind, name, input, **run.here, **details)
        run.parent_id = run.span.span_id
        return run.span

    def _start_model(self, run: _Run, request: dict[str, Any], given: dict[str, Any]) -> None:
        metadata, parameters = given.get("metadata") or {}, given.get("invocation_params") or {}
        settings = {name: value for name, value in parameters.items() if value is not None and name[0] != "_"}
        if tools := settings.pop("tools", None):
            request["tools"] = tools
        model = settings.pop("model_name", None)
        model = metadata.get("ls_model_name") or settings.get("model") or model or ""
        run.invocation.unplaced = None
        self._start(
            run, "llm", model, request | {"_model_config": settings}, provider=metadata.get("ls_provider")
        )

    def _fail(self, run: _Run, error: BaseException) -> None:
        """LangGraph raises to pause and to jump, and neither is a failure."""
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if "GraphInterrupt" in kinds:
            run.invocation.paused = True
            for interrupt in error.args[0]:  # the innermost run hears of it first, and knows the most
                run.invocation.requests.setdefault(
                    interrupt.id, (run.agent, pauses.requests_in(interrupt, run.tool))
                )
        if not run.span:
            return
        if "ParentCommand" in kinds:
            run.span.end(states.without_history(error.args[0]))
        elif "GraphBubbleUp" not in kinds:
            run.span.fail(error)
        elif run.root:
            self._pause(run)
        else:
            run.span.end(status="paused")

    def _pause(self, run: _Run) -> None:
        assert run.span
        thread = {"thread": run.invocation.thread}
        for agent, requests in run.invocation.requests.values():
            for request in requests:
                self._recorder.record(
                    "approval_request", f"approval:{pauses.label(request['action'])}", request | thread,
                    agent_id=agent, parent_span_id=run.parent_id,
                )  # fmt: skip
        run.span.end(status="paused")

    def _hear(self, run: _Run, inputs: Any) -> None:
        """Records what the person said to begin or to resume the run."""
        if (resume := getattr(inputs, "resume", None)) is None:
            for content in states.question_in(inputs):
                self._recorder.user_message(content, **run.here)
            return
        answers = list(pauses.answers_in(resume, self._recorder, run.invocation.thread))
        for given in answers:
            if given.allowed is None:
                self._recorder.user_message(given.value, **run.here)
            elif given.call:
                self._record_answer(run, given, given.call)
            elif all(other.allowed for other in answers):
                run.invocation.unplaced = given
            else:
                self._recorder.decision("resume", given.value, given.reason, **run.here)

    def _record_answer(self, run: _Run, given: pauses.Answer, call: ToolRequest) -> None:
        if not given.allowed:
            run.invocation.rejected.add(call.name)
        self._recorder.guardrail(
            call.name,
            pauses.label(call.name),
            bool(given.allowed),
            given.reason,
            arguments=call.arguments,
            by="human",
            **run.here,
        )

    def _record_skipped_tools(self, run: _Run, sent: list[BaseMessage]) -> None:
        """An unknown, rejected or intercepted tool fires no callback; only its message shows it."""
        results: dict[str | None, ToolMessage] = {}
        for message in reversed(sent):
            if not isinstance(message, ToolMessage):
                break
            results[message.tool_call_id] = message
        invocation = run.invocation
        for call in states.calls_of(sent[-len(results) - 1]) if 0 < len(results) < len(sent) else ():
            result = results.get(call.id)
            rejected = result is not None and result.status == "error" and call.name in invocation.rejected
            if result and (rejected or call.id in invocation.asked):
                invocation.asked.pop(call.id, None)
                self._recorder.tool_call(
                    call.name, call.arguments, states.result_of(result), call_id=call.id,
                    status="blocked" if rejected else result.status, **run.here,
                )  # fmt: skip
        invocation.rejected.clear()


def _is_own_node(name: str, metadata: dict[str, Any], tags: list[str]) -> bool:
    """Whether a run is a node that the developer wrote."""
    prebuilt = metadata.get("ls_integration") == "langchain_create_agent" and (
        name in _AGENT_NODES or "." in name
    )
    return (
        not prebuilt and "langsmith:hidden" not in tags and any(tag.startswith("graph:step") for tag in tags)
    )
