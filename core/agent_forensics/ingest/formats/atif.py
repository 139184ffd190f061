"""The Agent Trajectory Interchange Format, which Harbor and Terminal-Bench write."""

from pathlib import Path
from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.trajectories import (
    Trajectories,
    add_stop,
    add_tools,
    add_totals,
    or_unread,
)
from agent_forensics.ingest.json_records import read_document
from agent_forensics.ingest.values import amount, count, first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    Usage,
    content_of,
    parsed,
    read_message,
    text_of,
    tool_result,
)

_CONTENT = ("source", "message", "tool_calls", "observation")
_ENDING_TOOLS = ("finish", "submit", "mark_task_complete", "task_complete")  # nothing answers these


class Atif(Trajectories):
    title = "ATIF"

    @staticmethod
    def is_run(record: Any) -> bool:
        run = mapping(record)
        if not isinstance(steps := run.get("steps"), list):
            return False
        opening = mapping(next(iter(steps), None))
        return (
            str(run.get("schema_version")).startswith("ATIF")
            or {"step_id", "source", "message"} <= opening.keys()
        )

    def read_run(self, record: Any) -> None:
        talk = Conversation(self.name(first(record, "session_id", "trajectory_id")))
        agent = mapping(record.get("agent"))
        self._read_trajectory(talk, record)
        add_tools(talk, agent.get("tool_definitions"))
        totals = mapping(record.get("final_metrics"))
        # Where steps have figures, the totals may add those of subagents whose files are read too.
        if not any(event.input_tokens or event.output_tokens for event in talk.events):
            add_totals(talk, _usage({key.removeprefix("total_"): value for key, value in totals.items()}))
        trial = self._trial()
        if failure := mapping(trial.get("exception_info")):
            add_stop(talk, failure.get("exception_type"), failure.get("exception_message"))
        tags = {"agent_version": agent.get("version"), "model": agent.get("model_name")}
        tags |= {"task": trial.get("task_name"), "trial": trial.get("trial_name")}
        self.store(talk, tags, record, record.get("extra"), totals.get("extra"), trial.get("verifier_result"))

    def _trial(self) -> dict[str, Any]:
        """Harbor keeps how the trial of `agent/trajectory.json` went in a file beside that folder."""
        path = Path(self.origin.outcome.file).resolve()
        result = path.parent.parent / "result.json"
        if path.parts[-2:] != ("agent", "trajectory.json") or not result.is_file():
            return {}
        return mapping(read_document(result))

    def _read_trajectory(self, talk: Conversation, run: dict[str, Any], *, delegated: bool = False) -> None:
        agent, before = mapping(run.get("agent")), (talk.agent, talk.model)
        talk.agent, talk.model = word(agent.get("name")) or talk.agent, word(agent.get("model_name"))
        inner = {
            mapping(sub).get("trajectory_id") or at: sub
            for at, sub in enumerate(listing(run.get("subagent_trajectories")))
        }
        compacted = False  # and the summary is still to come
        for index, step in enumerate(run["steps"]):
            with or_unread(talk, step):
                time = self.timestamp(step.get("timestamp"))
                talk.at(time, source_index=None if delegated else index)
                results = listing(mapping(step.get("observation")).get("results"))
                if step.get("is_copied_context"):  # it was counted in the trajectory that it comes from
                    talk.context("copied", {key: step[key] for key in _CONTENT if step.get(key)})
                elif compacted and step.get("source") == "user":  # the program hands the summary on
                    talk.context("summary", text_of(step.get("message")))
                    compacted = False
                elif step.get("source") == "system" and "context_management" in mapping(step.get("extra")):
                    talk.context("summary", text_of([step.get("message"), *results]))
                    compacted = not text_of(results)
                else:
                    calls, compacted = _read_message(talk, step, delegated=delegated), False
                    for key in filter(inner.__contains__, _subagents_in(results)):
                        self._read_trajectory(talk, inner.pop(key), delegated=True)
                    talk.at(time, source_index=None if delegated else index)
                    _read_results(talk, step, calls, results)
        for sub in inner.values():
            self._read_trajectory(talk, sub, delegated=True)
        if delegated:
            talk.agent, talk.model = before


def _subagents_in(results: list[Any]) -> list[Any]:
    return [
        ref.get("trajectory_id") for found in results for ref in listing(found.get("subagent_trajectory_ref"))
    ]


def _read_message(talk: Conversation, step: dict[str, Any], *, delegated: bool) -> list[ToolRequest]:
    """Gives the step's tool calls, each with an id."""
    said, *_ = read_message({"role": step.get("source"), "content": step.get("message")})
    if said.role != "assistant":
        if said.role == "unknown":
            talk.unread(f"source {step.get('source')}", step)
        elif said.role == "user" and delegated:  # the parent agent wrote it
            talk.context("task", content_of(said))
        elif said.unread or not said.is_empty:
            talk.add(said)
        return []
    said.thinking = word(step.get("reasoning_content")) or ""
    said.calls = [
        ToolRequest(
            word(call.get("tool_call_id")) or f"{step.get('step_id')}.{at}",
            call["function_name"],
            parsed(call.get("arguments")) or {},
        )
        for at, call in enumerate(listing(step.get("tool_calls")))
    ]
    if step.get("llm_call_count") == 0 and not said.text:
        for call in said.calls:
            talk.call(call)
    else:
        talk.reply(Reply(said, _usage(mapping(step.get("metrics"))), word(step.get("model_name"))))
    return said.calls


def _read_results(
    talk: Conversation, step: dict[str, Any], calls: list[ToolRequest], results: list[Any]
) -> None:
    named = {word(result.get("source_call_id")) for result in results}
    left = [call for call in calls if call.id not in named]
    unnamed = sum(not result.get("source_call_id") for result in results)
    for call in left[: -unnamed or None]:
        # A terminal is read once after all of a step's commands, and that output goes to the last.
        if unnamed or call.name in _ENDING_TOOLS:
            talk.result(tool_result(None, call.name, call.id))
    ids = iter([call.id for call in left[-unnamed:]])
    for result in results:
        content = result.get("content")
        if isinstance(content, list):
            content = content_of(read_message({"role": "user", "content": content})[0])
        if content is None:
            content = result.get("subagent_trajectory_ref")
        if call_id := word(result.get("source_call_id")) or next(ids, None):
            notes = (mapping(step.get("extra")) if len(calls) == 1 else {}) | mapping(result.get("extra"))
            talk.result(_result(content, notes, call_id))
        elif content:
            talk.context("observation", content)


def _result(content: Any, notes: dict[str, Any], call_id: str) -> Message:
    """The format has no field for a failure, so its producers note one under `extra`."""
    code = first(notes, "exit_code", "returncode")
    if type(code) is int:
        return tool_result(
            {"exit_code": code, "output": content}, None, call_id, "error" if code else "success"
        )
    failed = first(notes, "tool_result_is_error", "is_error") is True
    return tool_result(content, None, call_id, "error" if failed else None)


def _usage(metrics: dict[str, Any]) -> Usage:
    """Its prompt tokens include the cached ones."""
    written = count(mapping(metrics.get("extra")).get("cache_creation_input_tokens"))
    sent, received, cached = (
        count(metrics.get(f"{name}_tokens")) for name in ("prompt", "completion", "cached")
    )
    return Usage(sent, received, cached, written, cost_usd=amount(metrics.get("cost_usd")))
