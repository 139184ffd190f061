"""One model call that a client makes: recorded as a step, unless something around it already is that step."""

import time
from typing import Any, cast

from agent_forensics.capture.values import as_text
from agent_forensics.integrations.clients.credentials import safe_error, without_credentials
from agent_forensics.integrations.clients.playback import playback_of
from agent_forensics.integrations.clients.steps import Exchange
from agent_forensics.messages import Reply, parsed
from agent_forensics.recording.blocks import active_recorder
from agent_forensics.recording.context import announced_spans, entered_spans
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.spans import Span, status_of

_CLOUDS = {"Azure": "azure", "Foundry": "azure", "Bedrock": "aws", "Vertex": "google"}  # in a client's class
_HOSTS = {"api.openai.com": "openai", "api.anthropic.com": "anthropic"}


class ModelCall:
    """Begins with its first attempt. `request` is the HTTP request, or None if none could be made."""

    def __init__(self, client: Any, model: Any, request: Any) -> None:
        playback = playback_of(client)
        client = playback.original if playback else client
        self.retries: list[str] = []  # why each attempt but the last failed
        self._model, self._request, self._provider = as_text(model), request, _provider(client)
        self._own: tuple[Span, Exchange] | None = None
        entered, announced = entered_spans(), announced_spans()
        alike = (span for span in announced if _may_be(span.start.model or "", self._model))
        self._outer = next((span for span in (*entered, *alike) if span.kind == "llm" and span.claim()), None)
        if not self._outer and (recorder := active_recorder(f"A call with {type(client).__name__}")):
            body = body_of(request)
            exchange = Exchange(recorder, body, [*entered, *announced])
            name = as_text(body.get("model")) or self._model
            start = recorder.make_start("llm", name, body, "", {"provider": self._provider})
            if entered and entered[0].kind == "llm" and entered[0].span_id == start.parent_span_id:
                # It goes beside that call, whose usage is only its first request's.
                start.parent_span_id = entered[0].start.parent_span_id
            self._own = Span(recorder, "llm", start, exchange.earlier), exchange
        if playback and playback.call and (span := self._own[0] if self._own else self._outer):
            playback.replay.mark_answered(playback.call, span)
        self._began = time.perf_counter()

    @property
    def is_recorded(self) -> bool:
        return bool(self._own or self._outer)

    def ms_until(self, moment: float | None) -> float | None:
        """How long after the call began a reading of `perf_counter` was."""
        return moment and round((moment - self._began) * 1000, 3)

    def end(self, output: Any, reply: Reply | None, error: BaseException | None, /, **details: Any) -> None:
        """`output` is what is stored, and `reply` is how it reads. Only an abandoned call has a duration."""
        details["retry_attempt"] = len(self.retries) or None
        if error and (status := status_of(error)) != "success":
            details["status"] = status
            if status != "cancelled":
                details["error"] = safe_error(error, self._request.headers if self._request else {})
        if self._outer:
            self._end_inside(self._outer, output, reply, details)
        elif self._own:
            span, exchange = self._own
            if reply:
                span.reply = reply
                exchange.replied(span, reply, is_whole=not (error or reply.status))
            tried = f"Tried again after {', '.join(self.retries)}." if self.retries else ""
            thinking = reply.message.thinking if reply else ""
            span.end(output, reasoning="\n".join(filter(None, (tried, thinking))), **details)

    def _end_inside(self, outer: Span, output: Any, reply: Reply | None, details: dict[str, Any]) -> None:
        if reply is None or (outer.running and details.get("error") and reply.message.is_empty):
            outer.release()  # the next request is this one, tried again
        elif outer.running:  # the code around the request may keep only the reply's text, or nothing
            figures = reply.details() | details | {"provider": self._provider}
            outer.offer(
                output, {k: v for k, v in figures.items() if k not in ("status", "error", "duration_ms")}
            )
        elif "duration_ms" not in details:  # that call ended before its stream was read, so has none of it
            start = outer.start
            cast(Recorder, outer.recorder).llm_call(
                body_of(self._request), output, self._model, session_id=start.session_id,
                agent_id=start.agent_id, trace_id=start.trace_id, parent_span_id=outer.span_id,
                provider=self._provider, duration_ms=self.ms_until(time.perf_counter()), **details,
            )  # fmt: skip


def body_of(request: Any) -> dict[str, Any]:
    """An HTTP request's JSON, as it is recorded."""
    body = parsed(request.content.decode(errors="replace")) if request else {}
    return without_credentials(body) if type(body) is dict else {"body": body}


def _may_be(announced: str, requested: str) -> bool:
    """Frameworks spell a model with and without its provider."""
    return announced.lower() in requested.lower() or requested.lower() in announced.lower()


def _provider(client: Any) -> str:
    kind, host = type(client).__name__, client.base_url.host
    return next((cloud for word, cloud in _CLOUDS.items() if word in kind), _HOSTS.get(host, host))
