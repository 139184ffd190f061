"""The traits that a session's steps show: who and what took part, with which arguments, and what failed."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from agent_forensics.analysis.facts.shell import commands_in
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.analysis.session.requests import Requests
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.analysis.traits.trait import SessionTraits, key_of
from agent_forensics.analysis.traits.values import values_in
from agent_forensics.analysis.words import name_words
from agent_forensics.messages import parsed
from agent_forensics.model.operations import Operation
from agent_forensics.model.regex import regex

_MOST_VALUES = 40  # of one call
_SOURCE_NAMES = frozenset(
    {"source", "document", "doc", "doc_id", "document_id", "url", "uri", "title", "file", "filename", "id"}
)
_RETRIEVES = frozenset({"retrieve", "retriever", "retrieval", "rag", "kb", "knowledge", "docs", "documents"})
_LISTS_DOCUMENTS = frozenset({"documents", "docs", "sources", "chunks", "passages", "articles"})
_NOT_GONE = (None, "truncated")
# What differs between two cases of one error: ids, figures, paths and quoted values. A status code does not.
_PARTICULAR = regex(
    r"""\[[A-Z_]+:\w+\]|(?<!\w)(?:'[^']*'|"[^"]*")|(?:https?:)?(?:/[\w.-]+){2,}"""
    r"|(?<![\w#$.-])(?![45]\d\d\b(?!\.\d)|(?<=code )\d{1,3}\b)[#$]?[\w.-]*\d(?:[\w.:-]*\w)?"
)


def add_traits(traits: SessionTraits, session: Timeline, known: int, until: int | None = None) -> None:
    """Adds what the events after the first `known` show, so that a live session costs only its new ones."""
    new = session.by_step[known:until]
    for step, operation in enumerate(new, known + 1):
        if step == operation.step:
            _add_start(traits, operation)
        if step == operation.end_step:
            _add_end(traits, operation)
    if not any(operation.kind == "tool" for operation in session.operations):
        for call in _calls_inside(dict.fromkeys(new), Requests(session.judge)):
            _add_start(traits, call)
            _add_end(traits, call)
    traits.lacks_prompts &= not session.prompts


def _calls_inside(operations: Iterable[Operation], requests: Requests) -> Iterator[Operation]:
    """Where only model calls are recorded, tool calls show in what the model was sent."""
    for operation in operations:
        for message in requests.news(operation, tools_recorded=False)[0] if operation.kind == "llm" else ():
            requests.note(message)
            if message.role == "tool" and (call := requests.call_behind(message, operation)):
                yield call


def _add_start(traits: SessionTraits, operation: Operation) -> None:
    start, step = operation.start, operation.step
    traits.add(key_of("agent", start.agent_id), step)
    if start.user_id:
        traits.add(key_of("user", start.user_id), step)
    if operation.kind == "tool":
        traits.add(key_of("tool", operation.name), step)
    elif operation.kind == "context":
        traits.add(key_of("source", operation.name), step)
        _add_documents(traits, operation.name, operation.input, step)


def _add_end(traits: SessionTraits, operation: Operation) -> None:
    kind = operation.kind
    if operation.omitted not in _NOT_GONE:
        traits.lacks_prompts |= kind in ("llm", "prompt")
        traits.lacks_content |= kind in ("tool", "context")
    if kind in ("llm", "tool") and operation.duration_ms is not None:
        traits.call_ms = (traits.call_ms or 0) + operation.duration_ms
    if operation.failed:
        _add_error(traits, operation)
    if kind == "llm":
        _add_model(traits, operation)
    elif kind == "tool":
        _add_tool(traits, operation)


def _add_model(traits: SessionTraits, call: Operation) -> None:
    for name in filter(None, (call.name, call.detail("model_version"))):
        traits.add(key_of("model", name), call.step)
    if isinstance(settings := field_of(call.input, "_model_config"), dict):
        chosen = {name: value for name, value in settings.items() if name not in ("model", "seed")}
        _add_arguments(traits, "", chosen, call.step)


def _add_tool(traits: SessionTraits, call: Operation) -> None:
    tool, arguments, step = call.name, call.input, call.step
    _add_arguments(traits, tool, arguments, step)
    script = field_of(arguments, "command") or field_of(arguments, "cmd")
    if isinstance(script, str) and " " in script:
        for command in commands_in(script):
            traits.add(key_of("command", tool, value=command.program[:80]), step)
    if not call.failed and (found := _retrieved(tool, call.output)):
        _add_documents(traits, tool, found, step)


def _add_arguments(traits: SessionTraits, tool: str, arguments: Any, step: int) -> None:
    for name, value in islice(values_in(arguments), _MOST_VALUES):
        if isinstance(value, str):
            traits.add(key_of("argument", tool, name, value), step)
        else:
            traits.add_number(key_of("argument", tool, name), value, step)


def _add_error(traits: SessionTraits, operation: Operation) -> None:
    traits.erred = True
    traits.add(key_of("error", operation.name), operation.step)
    if (why := _in_general(operation.failure or "")) not in ("", "error", operation.name):
        traits.add(key_of("error", operation.name, value=why), operation.step)


@lru_cache(maxsize=1024)
def _in_general(failure: str) -> str:
    return _PARTICULAR.sub("…", failure.partition("\n")[0])[:100]


def _retrieved(tool: str, result: Any) -> Any:
    """The documents in a result, where the tool's name or a field's name says that they are documents."""
    if isinstance(result, dict) and (names := _LISTS_DOCUMENTS.intersection(result)):
        return result[min(names)]
    if _RETRIEVES.isdisjoint(name_words(tool)):
        return None
    inner = next(iter(result.values())) if isinstance(result, dict) and len(result) == 1 else result
    return parsed(inner) if isinstance(inner, str) else result


def _add_documents(traits: SessionTraits, source: str, content: Any, step: int) -> None:
    for name in _document_names(content):
        traits.add(key_of("source", source, value=name), step)


def _document_names(content: Any) -> Iterator[str]:
    for key, value in leaves(content, 200):
        named = key.rpartition(".")[2] in _SOURCE_NAMES or key in _LISTS_DOCUMENTS or not key
        if named and 0 < len(text := str(value)) <= 200 and text.count(" ") < 10:
            yield text
