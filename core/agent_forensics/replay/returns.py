"""What a plain function gave, where the record has only what the agent then told the model."""

import builtins
import inspect
import json
import re
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agent_forensics.model.operations import Operation
from agent_forensics.recording.result_types import ResultType, class_name
from agent_forensics.replay.meaning import as_data
from agent_forensics.replay.rebuild import Rebuilder, convert

_SERIALISERS = {"dumps", "model_dump_json", "to_json"}
_NAMED_ERROR = re.compile(r"\b[A-Z]\w+(?:Error|Exception)\b")
_LABEL = re.compile(r"\A(?:[\w ]{0,30}(?:error|failed|exception): *)+", re.IGNORECASE)


def as_returned(function: Callable[..., Any], call: Operation, value: Any) -> Any:
    """The recorded result, as text or as data, whichever the function's annotation or code suggests."""
    code, declared = getattr(inspect.unwrap(function), "__code__", None), None
    with suppress(Exception):  # an annotation may name what only a type checker imports
        declared = typing.get_type_hints(function).get("return")
    if code and call.failed and isinstance(as_data(value), str) and (error := _raised(function, value)):
        raise error
    if declared is str or (declared is None and code and _SERIALISERS.intersection(code.co_names)):
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    value = as_data(value)
    with suppress(Exception):
        if declared in (int, float, bool, type(None)):
            return json.loads(value.lower().replace("none", "null"))
        return convert(declared, value)
    return value


def _raised(function: Any, text: str) -> Exception | None:
    """The exception that the agent caught and wrote out, if the text or the function names its class."""
    function = inspect.unwrap(function)
    texts = [it for it in function.__code__.co_consts if isinstance(it, str) and len(it) > 3]
    if any(map(text.startswith, texts)):
        return None  # the function wrote the text itself
    scope = vars(builtins) | function.__globals__
    for name in (*_NAMED_ERROR.findall(text[:200]), *function.__code__.co_names):
        if isinstance(kind := scope.get(name), type) and issubclass(kind, Exception):
            error = {"type": name, "message": _LABEL.sub("", as_data(text))}
            return Rebuilder().error(error, ResultType(raised=class_name(kind)))
    return None
