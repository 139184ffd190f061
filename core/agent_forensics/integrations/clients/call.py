"""One model call that a client makes: recorded as a step, unless something around it already is that step."""

import time
from typing import Any

from agent_forensics.capture.values import as_text
from agent_forensics.integrations.clients.credentials import safe_error, without_credentials
from agent_forensics.integrations.clients.steps import Exchange
from agent_forensics.messages import Reply, parsed
from agent_forensics.recording.blocks import active_recorder
from agent_forensics.recording.context import announced_spans, entered_spans
from agent_forensics.recording.replaying import permit
from agent_forensics.recording.spans import Span, status_of

_CLOUDS = {"Azure": "azure", "Foundry": "azure", "Bedrock": "aws", "Vertex": "google"}  # in a client's class
_HOSTS = {"api.openai.com": "openai", "api.anthropic.com": "anthropic"}


class ModelCall:
    """Begins with its first attempt. `request` is the HTTP request, or None if none could be made."""

    def __init__(self, client: Any, model: Any, request: Any) -> None:
        self.retries: list[str] = []  # why each attempt but the last failed
        self._headers = request.headers if request else {}
        self._provider = _provider(client)
        self._span: Span | None = None
        self._exchange: Exchange | None = None
        entered, announced = entered_spans(), announced_spans()
        alike = (span for span in announced if _may_be(span.start.model, model))
        self._outer = next((span for span in (*entered, *alike) if span.kind == "llm" and span.claim()), None)
        if not self._outer and (recorder := active_recorder(f"A call with {type(client).__name__}")):
            permit("llm", as_text(model))
            body = parsed(request.content.decode(errors="replace")) if request else None
            body = without_credentials(body) if type(body) is dict else {}
            self._exchange = Exchange(recorder, body, [*entered, *announced])
            name = as_text(body.get("model") or model)
            start = recorder.make_start("llm", name, body, "", {"provider": self._provider})
            if entered and entered[0].kind == "llm" and entered[0].span_id == start.parent_span_id:
                # It goes beside that call, whose usage is only its first request's.
                start.parent_span_id = entered[0].start.parent_span_id
            self._span = Span(recorder, "llm", start, self._exchange.earlier)
        self._began = time.perf_counter()

    @property
    def is_recorded(self) -> bool:
        return bool(self._span or self._outer)

    def ms_until(self, moment: float | None) -> float | None:
        """How long after the call began a reading of `perf_counter` was."""
        return moment and round((moment - self._began) * 1000, 3)

    def end(self, output: Any, reply: Reply | None, error: BaseException | None, **details: Any) -> None:
        """`output` is what is stored, and `reply` is how it reads."""
        details["retry_attempt"] = len(self.retries) or None
        if outer := self._outer:
            if reply:  # the function around the call may return only its text
                figures = reply.details() | details | {"provider": self._provider}
                outer.offer({k: v for k, v in figures.items() if k not in ("status", "error", "duration_ms")})
            else:
                outer.release()  # the next call is this one, tried again
        elif self._span and self._exchange:
            if error and (status := status_of(error)) != "success":
                details["status"] = status
                details["error"] = None if status == "cancelled" else safe_error(error, self._headers)
            if reply:
                self._span.reply = reply
                self._exchange.replied(self._span, reply, is_whole=not (error or reply.status))
            tried = f"Tried again after {', '.join(self.retries)}." if self.retries else ""
            thinking = reply.message.thinking if reply else ""
            self._span.end(output, reasoning="\n".join(filter(None, (tried, thinking))), **details)


def _may_be(announced: str | None, requested: Any) -> bool:
    """Frameworks spell a model with and without its provider."""
    one, other = (announced or "").lower(), str(requested or "").lower()
    return one in other or other in one


def _provider(client: Any) -> str:
    kind, host = type(client).__name__, client.base_url.host
    return next((cloud for word, cloud in _CLOUDS.items() if word in kind), _HOSTS.get(host, host))
