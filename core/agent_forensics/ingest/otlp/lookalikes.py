"""Notices spans and log records that look like an agent's work, in a vocabulary that we do not know."""

import re
from functools import lru_cache
from typing import Any

from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.messages import messages_of, parsed, role_of

_WORD_ENDS = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])")
# These are matched against lower-case words with spaces between them.
_NAMES = re.compile(
    r"\b(llm (call|request|response|generation)|tool (call|use|result)|(execute|invoke|call|run) tool)\b"
)
_SIGNS = {
    "usage": re.compile(
        r"\b(prompt|completion|input|output) tokens?\b|\btokens? (count )?(prompt|input|in)\b"
    ),
    "tool": re.compile(r"\btool (name|calls?|use|args|arguments|input|result|output)\b"),
    "model": re.compile(r"\b(model( name| id)?$|llm\b)"),
    "text": re.compile(r"\b(prompts?|completions?|response|answer|reply)( text)?$"),
    "messages": re.compile(r"\b(messages|history|conversation|input|request)$"),
}


def looks_like_agent_work(name: str, attributes: Attributes) -> bool:
    """Token counts, a tool's name or arguments, chat messages, or a model beside what it was told or said."""
    signs = {sign for key, value in attributes.items() for sign in _signs(key[:200]) if _holds(sign, value)}
    return bool(
        signs & {"usage", "tool", "messages"} or signs >= {"model", "text"} or _names_a_call(name[:200])
    )


def holds_messages(attributes: Attributes) -> bool:
    return any(
        "messages" in _signs(key[:200]) and _holds("messages", value) for key, value in attributes.items()
    )


def _holds(sign: str, value: Any) -> bool:
    if sign == "messages":
        return any(isinstance(given, dict) and role_of(given) for given in messages_of(parsed(value))[:3])
    return value not in (None, "")


@lru_cache(maxsize=4096)
def _signs(key: str) -> tuple[str, ...]:
    words = _words(key)
    return tuple(sign for sign, pattern in _SIGNS.items() if pattern.search(words))


@lru_cache(maxsize=1024)
def _names_a_call(name: str) -> bool:
    return "/" not in name and bool(_NAMES.search(_words(name)))  # a route is named for what it serves


def _words(name: str) -> str:
    return _WORD_ENDS.sub(" ", name).lower().strip()
