"""ASGI middleware that gives each request a session."""

import logging
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from agent_forensics.errors import StoreError
from agent_forensics.forensics import Forensics
from agent_forensics.model.events import new_id
from agent_forensics.recording.handovers import follow_handovers

Scope = MutableMapping[str, Any]

_log = logging.getLogger("agent_forensics")


class ForensicsMiddleware:
    """Opens a block around each request, with its streamed body and background tasks.

    `session` and `user_id` take the ASGI scope and return an id, or None. The rest is as for `Forensics`.
    """

    def __init__(
        self,
        app: Callable[..., Awaitable[None]],
        *,
        session: Callable[[Scope], str | None] | None = None,
        user_id: Callable[[Scope], str | None] | None = None,
        **settings: Any,
    ) -> None:
        if not all(callable(given) for given in (session, user_id) if given is not None):
            raise TypeError("session and user_id are functions that take a request's ASGI scope")
        self.app = app
        self._session, self._user_id = session, user_id
        self._held = Forensics(**settings)  # kept open, so that no request pays for closing the file
        self._settings: dict[str, Any] = settings | {"db_path": self._held.store.path}
        follow_handovers()

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        if scope["type"] not in ("http", "websocket") or not (f := self._recorder(scope)):
            return await self.app(scope, receive, send)
        scope.setdefault("state", {})["forensics"] = f
        recorded: set[bool] = set()
        f.store.listeners.append(lambda _: recorded.add(True))
        with f:
            try:
                await self.app(scope, receive, send)
            except Exception as error:
                if recorded:  # a request that ran no agent leaves no session
                    f.error(type(error).__name__, error=error)
                raise

    def _recorder(self, scope: Scope) -> Forensics | None:
        session = _ask(self._session, scope) or f"request-{new_id()}"
        try:
            return Forensics(session, user_id=_ask(self._user_id, scope), **self._settings)
        except StoreError:
            _log.exception("a request could not be recorded")
            return None


def _ask(function: Callable[[Scope], str | None] | None, scope: Scope) -> str | None:
    try:
        return function(scope) if function else None
    except Exception:
        _log.exception("a request's session or user could not be worked out")
        return None
