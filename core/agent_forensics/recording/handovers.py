"""Takes the open block along where work is handed over to be run later, or on another thread."""

import functools
import threading
from types import ModuleType
from typing import Any

from agent_forensics.recording.blocks import bequeath, carried, current_block
from agent_forensics.recording.patching import Method, once, when_imported, wrap

# For each module: a class, and the attribute in which its constructor leaves work for later.
_HOLDERS = {
    "starlette.responses": ("StreamingResponse", "body_iterator"),
    "starlette.background": ("BackgroundTask", "func"),
    "sse_starlette.sse": ("EventSourceResponse", "body_iterator"),
    "werkzeug.wrappers.response": ("Response", "response"),
    "django.http.response": ("StreamingHttpResponse", "_iterator"),
}
_POOLS = ("concurrent.", "anyio.", "trio.")  # their threads serve everyone, and each job brings its own block


@once
def follow_handovers() -> None:
    """Outside a block, what this patches behaves as before."""
    wrap(threading.Thread, "start", _starting)
    when_imported(
        "concurrent.futures.thread", lambda pools: wrap(pools.ThreadPoolExecutor, "submit", _submitting)
    )
    for name in _HOLDERS:
        when_imported(name, _patch_holder)


def _starting(start: Method) -> Method:
    def wrapper(thread: threading.Thread, *args: Any, **kwargs: Any) -> Any:
        runs = getattr(thread, "_target", None) or thread
        if not str(getattr(runs, "__module__", "")).startswith(_POOLS):
            bequeath(thread)
        return start(thread, *args, **kwargs)

    return wrapper


def _submitting(submit: Method) -> Method:
    def wrapper(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A subclass may send its work to another interpreter, which takes only what can be pickled.
        block = None if "Interpreter" in type(pool).__name__ else current_block()
        return submit(pool, carried(work, block) if block else work, *args, **kwargs)

    return wrapper


def _patch_holder(module: ModuleType) -> None:
    name, attribute = _HOLDERS[module.__name__]
    wrap(getattr(module, name), "__init__", functools.partial(_constructing, attribute))


def _constructing(attribute: str, construct: Method) -> Method:
    def wrapper(holder: Any, /, *args: Any, **kwargs: Any) -> None:
        construct(holder, *args, **kwargs)
        if (block := current_block()) and (work := getattr(holder, attribute, None)) is not None:
            setattr(holder, attribute, carried(work, block))

    return wrapper
