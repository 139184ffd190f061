"""Google's Agent Development Kit: sessions, lists of events, and the files of its evaluations."""

import re
from collections.abc import Iterator
from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.trajectories import Trajectories, add_approval, or_unread
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    parsed,
    read_call,
    read_message,
    read_usage,
    text_of,
    tool_result,
)

_CONFIRMATION = "adk_request_confirmation"
_REJECTED = {"error": "This tool call is rejected."}
_WAITING = "This tool call requires confirmation"
_STATUSES = {1: True, 2: False, "PASSED": True, "FAILED": False}
_CAPITAL = re.compile(r"(?<=[a-z])[A-Z]")


class GoogleAdk(Trajectories):
    title = "Google ADK"

    @staticmethod
    def is_step(record: Any) -> bool:
        return "author" in mapping(record) and ("invocation_id" in record or "invocationId" in record)

    @staticmethod
    def is_run(record: Any) -> bool:
        run = mapping(parsed(record))  # some versions save results as JSON text inside JSON
        if "events" in run:
            return GoogleAdk.are_steps(run["events"])
        cases = first(run, "eval_case_results", "evalCaseResults", "eval_cases", "evalCases")
        return isinstance(cases, list) and first(run, "eval_set_id", "evalSetId") is not None

    def read_run(self, record: Any) -> None:
        run = _fields(parsed(record))
        if "eval_set_id" not in run:
            talk = Conversation(self.name(run.get("id")), user_id=word(run.get("user_id")))
            self._read_events(talk, run.get("events", record), mapping(run.get("state")))
            self.store(talk, {"app": run.get("app_name")})
        for case in map(_fields, listing(run.get("eval_case_results"))):
            self._read_result(case, run["eval_set_id"])
        for case in map(_fields, listing(run.get("eval_cases"))):
            # A case is recorded from a run and may then be edited, so its name says what it is.
            talk = Conversation(f"{run['eval_set_id']}-{case.get('eval_id')}-expected")
            self._read_events(
                talk, [e for turn in listing(case.get("conversation")) for e in _events_of(turn)]
            )
            self.store(
                talk, {"eval_set": run["eval_set_id"], "eval_id": case.get("eval_id"), "expected": True}
            )

    def _read_result(self, case: dict[str, Any], eval_set: str) -> None:
        talk = Conversation(f"{eval_set}-{case.get('eval_id')}", user_id=word(case.get("user_id")))
        turns = [
            _fields(turn).get("actual_invocation")
            for turn in listing(case.get("eval_metric_result_per_invocation"))
        ]
        events = listing(mapping(case.get("session_details")).get("events"))
        self._read_events(talk, events or [event for turn in turns for event in _events_of(turn)])
        passed = {"passed": _STATUSES.get(case.get("final_eval_status", ""))}
        if session_id := self.store(talk, {"eval_set": eval_set, "eval_id": case.get("eval_id")}, passed):
            for metric in map(_fields, listing(case.get("overall_eval_metric_results"))):
                self.batch.score(session_id, metric["metric_name"], metric.get("score"))

    def _read_events(self, talk: Conversation, events: list[Any], state: Any = None) -> None:
        questions: dict[str | None, ToolRequest] = {}
        authors = (word(mapping(event).get("author")) for event in events if mapping(event).get("content"))
        talk.agent = next((author for author in authors if author and author != "user"), talk.agent)
        changed = {key for event in events for key in _state_set_by(_fields(event))}
        if opening := _shown({key: value for key, value in mapping(state).items() if key not in changed}):
            # Under a key of its own, since a longer copy of the session may have changed more of it.
            talk.at(key="state").context("state", opening)
        for index, given in enumerate(events):
            with or_unread(talk, given):
                event, before = _fields(given), len(talk.events)
                actions, author = _fields(event.get("actions")), word(event.get("author"))
                talk.at(self.timestamp(event.get("timestamp")), source_index=index)
                if not author:
                    talk.unread("event", given)
                elif event.get("partial"):  # the whole reply follows its pieces
                    self.pass_over("partial reply")
                else:
                    _read_content(talk, event, actions, questions)
                    _read_actions(talk, event, actions)
                    if len(talk.events) == before and (given_state := _shown(_state_set_by(event))):
                        talk.context("state", given_state)
                    elif len(talk.events) == before:
                        self.pass_over("event without content")


def _read_content(
    talk: Conversation,
    event: dict[str, Any],
    actions: dict[str, Any],
    questions: dict[str | None, ToolRequest],
) -> None:
    heard, spoken = text_of(event.get("input_transcription")), text_of(event.get("output_transcription"))
    content, by_user = mapping(event.get("content")), event["author"] == "user"
    parts = listing(content.get("parts")) or ([{"text": heard or spoken}] if heard or spoken else [])
    usage, failure = read_usage(event.get("usage_metadata")), first(event, "error_code", "error_message")
    if not (parts or failure or usage.stated()):
        return
    talk.agent = talk.agent if by_user else event["author"]
    is_said = by_user or heard or (content.get("role") == "user" and not failure)
    reply = Reply(
        usage=usage,
        model=word(event.get("model_version")),
        finish_reason=word(first(event, "finish_reason", "error_code")),
    )
    if failure and failure != "STOP":
        reply.status, reply.error = (
            "error",
            {"type": failure, "message": event.get("error_message") or failure},
        )
    for message in read_message({"role": "user" if is_said else "model", "parts": parts}):
        if message.role == "tool":
            # A call that waits for a person is first answered with a placeholder.
            waits = message.call_id in mapping(actions.get("requested_tool_confirmations"))
            if not (waits or str(mapping(message.result).get("error")).startswith(_WAITING)):
                _read_response(talk, message, questions)
        elif message.role == "user" and not (by_user or heard or message.unread):
            talk.context(event["author"], message.text)
        elif message.role == "user":
            talk.add(message)
        elif message.calls and all(call.name == _CONFIRMATION for call in message.calls):
            for question in message.calls:
                call = questions[question.id] = read_call(
                    _fields(question.arguments).get("original_function_call")
                )
                add_approval(talk, call, None)
        else:
            reply.message = message
            talk.reply(reply)


def _read_response(talk: Conversation, message: Message, questions: dict[str | None, ToolRequest]) -> None:
    if message.name == _CONFIRMATION and (call := questions.pop(message.call_id, None)):
        answer = mapping(message.result)
        add_approval(talk, call, mapping(parsed(answer.get("response", answer))).get("confirmed") is True)
    elif message.name == _CONFIRMATION:  # an evaluation keeps the answer and drops the question
        talk.context("confirmation", message.result)
    elif message.result == _REJECTED:
        talk.result(tool_result(_REJECTED["error"], message.name, message.call_id, "blocked"))
    else:
        talk.result(message)


def _read_actions(talk: Conversation, event: dict[str, Any], actions: dict[str, Any]) -> None:
    if to := word(actions.get("transfer_to_agent")):
        talk.step("handoff", f"handoff:{talk.agent}→{to}", {"from_agent": talk.agent, "to_agent": to})
    if compaction := _fields(actions.get("compaction")):
        talk.context("summary", text_of(compaction.get("compacted_content")))
    if turn := actions.get("rewind_before_invocation_id"):
        talk.step("decision", "rewind", {"before": turn})
    if event.get("output") is not None and not event.get("content"):  # of a workflow's node
        talk.step("decision", "output", event["output"], agent_id=event["author"])


def _state_set_by(event: dict[str, Any]) -> dict[str, Any]:
    return mapping(_fields(event.get("actions")).get("state_delta"))


def _shown(state: dict[str, Any]) -> dict[str, Any]:
    """Without the kit's own keys."""
    return {key: value for key, value in state.items() if not key.startswith("_")}


def _events_of(invocation: Any) -> Iterator[dict[str, Any]]:
    """An evaluation's account of one turn, as a session's events."""
    turn = _fields(invocation)
    between = _fields(turn.get("intermediate_data"))
    yield {"author": "user", "content": turn.get("user_content")}
    events = listing(between.get("invocation_events"))
    yield from events
    agent = mapping(events[-1]).get("author", "assistant") if events else "assistant"
    responses = iter(listing(between.get("tool_responses")))
    for call in listing(between.get("tool_uses")):
        yield {"author": agent, "content": {"parts": [{"function_call": call}]}}
        if response := next(responses, None):
            yield {"author": agent, "content": {"role": "user", "parts": [{"function_response": response}]}}
    for author, parts in listing(between.get("intermediate_responses")):
        yield {"author": author, "content": {"parts": parts}}
    if (final := turn.get("final_response")) and not any(event.get("content") == final for event in events):
        yield {"author": agent, "content": final}


def _fields(value: Any) -> dict[str, Any]:
    """An object with its keys in snake case; the web interface saves them in camel case."""
    return {
        key if key.islower() else _CAPITAL.sub(r"_\g<0>", key).lower(): held
        for key, held in mapping(value).items()
    }
