"""Which `with Forensics(...)` block the running code belongs to. When in doubt, it is none."""

import functools
import inspect
import logging
import sys
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar, Token
from types import FrameType
from typing import Any, NamedTuple, cast
from weakref import WeakSet

from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.replaying import open_replays, replay_for_call
from agent_forensics.recording.spans import current_span
from agent_forensics.recording.watching import watched

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_INHERITED = "_agent_forensics_block"  # an attribute of a thread

_log = logging.getLogger("agent_forensics")


class Block:
    """One entry into a recorder's `with` statement."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.within = _generator_block()


class _Inherited(NamedTuple):
    block: Block
    epoch: object


_blocks: ContextVar[tuple[Block, ...]] = ContextVar("agent_forensics.blocks", default=())
_open: WeakSet[Block] = WeakSet()
# A generator's block is found by its frame, as each of its steps may run in another context.
_in_generators: dict[FrameType, list[Block]] = {}
_epoch = object()  # replaced whenever a block opens
_missed: Counter[str] = Counter()
_default: Callable[[], Recorder | None] | None = None


def open_block(recorder: Recorder, frame: FrameType) -> None:
    """`frame` is the one that holds the `with` statement."""
    global _epoch
    block, _epoch = Block(recorder), object()
    _open.add(block)
    _blocks.set((*_blocks.get(), block))
    if frame.f_code.co_flags & _GENERATOR:
        _in_generators.setdefault(frame, []).append(block)


def close_block(recorder: Recorder, frame: FrameType) -> None:
    """Work that took the block with it goes on recording there."""
    own, blocks = _in_generators.get(frame, []), _blocks.get()
    block = next((block for block in reversed((*blocks, *own)) if block.recorder is recorder), None)
    if block is None:
        return
    _blocks.set(tuple(other for other in blocks if other is not block))
    _open.discard(block)
    if block in own:
        own.remove(block)
        if not own:
            del _in_generators[frame]


def set_default(find: Callable[[], Recorder | None]) -> None:
    """Gives the whole process a recorder for what runs outside any block."""
    global _default
    _default = find


def active_recorder(call: str) -> Recorder | None:
    """Where to record a call that names no recorder. If there is nowhere, the log says so."""
    if block := current_block():
        return block.recorder
    if open_replays and (replay := replay_for_call(call)):
        return cast(Recorder, replay.recorder)
    span = current_span.get()
    if span and not span.left_behind and span.session_id == span.recorder.session:
        return cast(Recorder, span.recorder)
    if _default:
        return _default()
    _missed[call] += 1
    if str(count := _missed[call]).rstrip("0") == "1":
        _log.warning(
            "%s was not recorded (%s so far): it ran outside any `with Forensics(...)` block. Open one "
            "around it, pass the work through the block's bind(), or add ForensicsMiddleware to a server",
            call, "once" if count == 1 else f"{count:,} times",
        )  # fmt: skip
    return None


def current_block() -> Block | None:
    blocks = _blocks.get()
    if generator := _generator_block():  # the context may be its reader's, and hold other generators' blocks
        return next((block for block in reversed(blocks) if block.within is generator), generator)
    if blocks:
        return blocks[-1]
    inherited: _Inherited | None = getattr(threading.current_thread(), _INHERITED, None)
    return inherited.block if inherited and inherited.epoch is _epoch else None


def bequeath(thread: threading.Thread) -> None:
    """Gives a new thread this block for as long as there is no other, whose work it might take on."""
    epoch, block = _epoch, current_block()
    if block and len(_open) == sum(own in _open for own in {block, *_blocks.get()}):
        setattr(thread, _INHERITED, _Inherited(block, epoch))


def _generator_block() -> Block | None:
    frame: FrameType | None = sys._getframe() if _in_generators else None
    while frame:
        if blocks := _in_generators.get(frame):
            return blocks[-1]
        frame = frame.f_back
    return None


def carried(work: Any, block: Block) -> Any:
    """A function, coroutine or generator that runs in `block`, wherever and whenever that is."""
    return _carried(work, (block,), current_span.get())


def _carried(work: Any, *place: Any) -> Any:
    if inspect.isgenerator(work) or inspect.isasyncgen(work):
        return watched(work, _Visit(*place))
    if inspect.iscoroutine(work):
        return _awaited(work, _Visit(*place))
    if not callable(work):
        return work

    def call(*args: Any, **kwargs: Any) -> Any:
        with _Visit(*place):
            result = work(*args, **kwargs)
        return result if callable(result) else _carried(result, *place)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return functools.wraps(work, updated=())(acall if inspect.iscoroutinefunction(work) else call)


async def _awaited(work: Awaitable[Any], visit: "_Visit") -> Any:
    with visit:
        return await work


class _Visit:
    """Swaps in the work's own blocks and span while it runs, and keeps them from one step to the next."""

    def __init__(self, blocks: tuple[Block, ...], span: Any) -> None:
        self._blocks, self._span = blocks, span
        self._tokens: list[tuple[Token[Any], Token[Any]]] = []

    def enter(self) -> None:
        self._tokens.append((_blocks.set(self._blocks), current_span.set(self._span)))

    def leave(self, *_: object) -> None:
        place = _blocks.get(), current_span.get()
        for tokens in self._tokens[:]:
            with suppress(ValueError):  # made in another context, as when a pending task is collected
                _blocks.reset(tokens[0])
                current_span.reset(tokens[1])
                self._tokens.remove(tokens)
                self._blocks, self._span = place

    __enter__, __exit__ = enter, leave

    def add_chunk(self, chunk: Any) -> None:
        pass

    def stop(self, error: BaseException | None) -> None:
        pass
