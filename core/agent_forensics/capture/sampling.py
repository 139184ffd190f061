"""Keeps the structure of every model call, and the content of only some."""

import os
from dataclasses import dataclass
from typing import Any

import msgspec

from agent_forensics.capture.encoder import Encoder
from agent_forensics.capture.redaction import tag_of
from agent_forensics.capture.session_secrets import SessionSecrets
from agent_forensics.messages import SYSTEM_KEYS, messages_of, text_of
from agent_forensics.model.events import Event
from agent_forensics.model.operations import FAILED

# The keys that say what a message is, and not what it says.
_STRUCTURE = frozenset(
    {"role", "type", "name", "id", "tool_call_id", "tool_use_id", "call_id", "_model_config"}
)


@dataclass
class LLMCallLogConfig:
    """How much of a model call's content to keep. Without one, all of it is kept."""

    log_full_input_on_error: bool = True
    log_full_input_sample_rate: float = 0.05
    log_full_output_on_error: bool = True
    log_full_output_sample_rate: float = 0.05
    max_input_log_chars: int | None = 2000  # of a sampled input, and of a sampled output
    redact_patterns: list[str] | None = None

    def __post_init__(self) -> None:
        for rate in (self.log_full_input_sample_rate, self.log_full_output_sample_rate):
            if not 0 <= rate <= 1:
                raise ValueError(f"a sample rate is between 0 and 1, not {rate}")
        if self.max_input_log_chars is not None and self.max_input_log_chars < 0:
            raise ValueError("max_input_log_chars cannot be negative")


class Sampler:
    """Thins a model call's events. It cuts after redacting, so that half a secret is never kept."""

    def __init__(self, config: LLMCallLogConfig, encoder: Encoder, secrets: SessionSecrets) -> None:
        self._config = config
        self._encoder = encoder
        self._secrets = secrets

    def thin_start(self, start: Event, *, failed: bool = False) -> tuple[Any, bool]:
        """Returns the whole input if any was left out, and whether to keep the output."""
        # One draw decides both, so a kept answer has its question. The agent's `random` is left alone.
        draw = int.from_bytes(os.urandom(4)) / 2**32
        keeps_output = draw < self._config.log_full_output_sample_rate
        if failed and self._config.log_full_input_on_error:
            return None, keeps_output
        whole = self._encoder.copy(given := start.input_data)
        start.input_data = self._thin(start, whole, draw < self._config.log_full_input_sample_rate)
        if not start.omitted:
            start.input_data = given  # the encoder masks it again, and notes under which key
            return None, keeps_output
        if isinstance(start.input_data, dict) and (messages := messages_of(whole)):
            start.input_data["_input_meta"] = {
                "message_count": len(messages),
                "roles": [m.get("role") if isinstance(m, dict) else None for m in messages],
                "estimated_tokens": round(sum(len(text_of(m).split()) for m in messages) * 1.3),
            }
        return whole, keeps_output

    def thin_end(self, end: Event, whole_input: Any, keeps_output: bool) -> None:
        """A failed call gets back, on its end, the input that its start left out."""
        failed = has_failed(end)
        if failed and self._config.log_full_input_on_error:
            end.input_data = whole_input
        if not (failed and self._config.log_full_output_on_error):
            session_id = self._encoder.name(end.session_id)
            whole = self._secrets.masked(session_id, self._encoder.answer(end.output_data), answer=True)
            end.output_data = self._thin(end, whole, keeps_output)
            end.reasoning = self._thin(end, self._encoder.copy(end.reasoning), keeps_output)  # its thinking

    def _thin(self, event: Event, whole: Any, sampled: bool) -> Any:
        limit = self._config.max_input_log_chars if sampled else 0
        if limit is None:
            return whole
        room, session_id = limit, self._encoder.name(event.session_id)
        self._secrets.learn(session_id, whole)

        def thin(value: Any, tagged: bool = False) -> Any:
            nonlocal room
            if isinstance(value, list):  # newest first, as the last messages explain the answer
                return [thin(item, tagged) for item in reversed(value)][::-1]
            if isinstance(value, dict):
                tagged = tagged or value.get("role") in ("system", "developer")
                return {
                    key: item if key in _STRUCTURE else thin(item, tagged or key in SYSTEM_KEYS)
                    for key, item in value.items()
                }
            if value is None or value == "" or (sampled and not isinstance(value, str)):
                return value
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            # A prompt is all or nothing: cut at a different place each time, it would seem to drift.
            if 0 < room < len(text) and not tagged:
                value = text = self._secrets.masked(session_id, text)
            kept = "" if tagged else text[:room]
            room -= len(kept)
            if kept == text:
                return value
            event.omitted = "truncated" if sampled else "sampled"
            tag = f", version {tag_of(text)[:8]}" if tagged else ""
            return f"{kept}[left out: {len(text) - len(kept):,} characters{tag}]"

        if sampled and len(msgspec.json.encode(whole).decode()) <= limit:
            return whole
        return thin(whole)


def has_failed(end: Event) -> bool:
    """Whether the caller said that a model call failed."""
    return end.status in FAILED or end.error is not None
