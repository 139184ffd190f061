"""An operation in one line, for timelines, reports and sentences. Huge payloads cost no more than small."""

from typing import Any

from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.session.drift import change_size
from agent_forensics.messages import parsed, text_of
from agent_forensics.model.operations import Operation
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.text import one_line, plural

_LONGEST_JSON = 20_000
_UNENDED = {
    "running": "…", "cancelled": "cancelled", "blocked": "blocked", "paused": "paused",
    "unknown": "outcome unknown",
}  # fmt: skip


def label(operation: Operation) -> str:
    """The name to show; empty where the kind says it all."""
    if operation.kind in ("user", "final", "prompt", "gap"):
        return one_line(str(field_of(operation.input, "name") or ""), 60) if operation.kind == "user" else ""
    return one_line(operation.name, 60)


def gist(operation: Operation, width: int = 100) -> str:
    """What went in and what came out, such as `A1 → 40.00`. It is safe to show as it is."""
    return one_line(_gist(operation, width) or (f"({operation.omitted})" if operation.omitted else ""), width)


def prompt_gist(version: PromptVersion) -> str:
    """A prompt's version, with its size or the size of its change."""
    size = change_size(version) if version.previous else plural(len(version.text.split()), "word")
    return f"v{version.number}, {size}"


def brief(value: Any, width: int = 60) -> str:
    """A payload's first values. Keys are shown only where a value means nothing without one."""
    parts: list[str] = []
    found = list(leaves(value, 8))
    for key, item in found:
        text = one_line(item, width) if isinstance(item, str) else _scalar(item)
        bare = isinstance(item, str) or not key or (len(found) == 1 and not isinstance(item, bool))
        if text:
            parts.append(text if bare else f"{key}={text}")
    if not found and (value or value == []):
        return "empty"
    return one_line(", ".join(parts), width)


def called(operation: Operation) -> str:
    """A call with its arguments, for use in a sentence: `issue_refund (A1, amount=40)`."""
    arguments = brief(operation.input, 50)
    return f"{label(operation)} ({arguments})" if arguments else label(operation)


def why_failed(operation: Operation) -> str:
    """A failure in a few words, for use in a sentence."""
    return one_line(operation.failure or operation.status, 70).rstrip(".")


def fate(operation: Operation) -> str:
    """What became of a call that did not succeed: `was blocked`, `failed (HTTP 503)`, or only `failed`."""
    if operation.status == "blocked":
        return "was blocked"
    verb, why = "was recorded as an error" if operation.kind == "error" else "failed", why_failed(operation)
    return verb if why in ("error", "failed", "failure", operation.name) else f"{verb} ({why})"


def quoted(text: str, width: int = 80) -> str:
    """Recorded words, set off inside a sentence of ours."""
    return f"“{one_line(text.replace('**', '', 50).strip(' -*#'), width)}”"


def field_of(payload: Any, key: str) -> Any:
    """A payload's field, if the payload has fields."""
    return payload.get(key) if isinstance(payload, dict) else None


def response_of(operation: Operation) -> Any:
    """What a model call or a final answer said, in whatever form it was recorded."""
    output = operation.output
    return output["response"] if isinstance(output, dict) and "response" in output else output


def parties_to(handoff: Operation) -> tuple[str, str]:
    """Who handed over, and to whom. The name still says so once the content is pruned."""
    source, _, target = handoff.name.partition("→")
    data = handoff.input
    return str(field_of(data, "from_agent") or source), str(field_of(data, "to_agent") or target)


def _gist(operation: Operation, width: int) -> str:
    kind, data = operation.kind, operation.input
    if kind == "llm":
        return f"→ {_outcome(operation) or _reply(operation, width)}".removesuffix("→ ")
    if kind in ("tool", "agent", "span", "other"):
        given = brief(data, width * 3 // 5)
        result = _outcome(operation) or brief(unpacked(operation.output), width)
        return f"{given} → {result}".strip() if result else given
    if kind == "user":
        return _words(field_of(data, "content"), width)
    if kind == "final":
        return _words(response_of(operation), width)
    if kind == "prompt":
        diff = field_of(data, "diff")
        if isinstance(diff, dict):
            return f"+{len(diff.get('added') or ())} −{len(diff.get('removed') or ())} lines"
        return text_of(field_of(data, "system_prompt"))
    if kind == "guardrail":
        verdict, reason = "blocked" if operation.status == "blocked" else "allowed", operation.start.reasoning
        return reason if verdict in reason[:200].lower() else f"{verdict}: {reason}".removesuffix(": ")
    if kind == "approval":
        action = field_of(data, "action")  # a question in prose, where the name is only "question"
        asked = field_of(data, "arguments") or (action if action != operation.name else None)
        return f"asked a person: {brief(asked, width)}".removesuffix(": ")
    if kind == "error":
        return (
            operation.failure
            if operation.failure and operation.failure != operation.name
            else brief(operation.output)
        )
    if kind == "unread":
        return f"not understood: {brief(data, width)}".removesuffix(": ")
    if kind == "gap":
        return (
            f"{field_of(data, 'lost') or 'some'} events lost: {field_of(data, 'reason') or 'cause unknown'}"
        )
    if kind == "handoff" and isinstance(data, dict):
        data = {key: value for key, value in data.items() if key not in ("from_agent", "to_agent")}
        return brief(data, width) or operation.start.reasoning
    reasoning = operation.start.reasoning[:width] if kind == "decision" else ""
    return " · ".join(filter(None, (brief(data, width // 2 if reasoning else width), reasoning)))


def unpacked(result: Any) -> Any:
    """A result that is JSON text reads as the same result would as an object."""
    inner = next(iter(result.values())) if isinstance(result, dict) and len(result) == 1 else result
    if isinstance(inner, str) and len(inner) < _LONGEST_JSON and (value := parsed(inner)) is not inner:
        return value
    return result


def _outcome(operation: Operation) -> str:
    return operation.failure or _UNENDED.get(operation.status, "")


def _reply(call: Operation, width: int) -> str:
    requests, response = field_of(call.output, "tool_calls"), response_of(call)
    if not isinstance(requests, list) or not requests:
        return _words(response, width)
    tools = ", ".join(dict.fromkeys(str(field_of(request, "name") or "a tool") for request in requests[:8]))
    return " · ".join(
        filter(None, (f"{plural(len(requests), 'call')}: {tools}", one_line(text_of(response), width)))
    )


def _words(content: Any, width: int) -> str:
    if isinstance(content, list):
        content = content[:8]
    return one_line(text_of(content), width) or brief(content, width)


def _scalar(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if round(value, 2) == value else f"{value:.4g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
