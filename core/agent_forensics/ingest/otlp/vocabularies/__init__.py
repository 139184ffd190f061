"""The attributes that each family of instrumentors writes. To add one, write a file and list it here."""

from functools import lru_cache
from typing import Protocol

from agent_forensics.ingest.otlp.vocabularies import (
    genai,
    langfuse,
    langsmith,
    mlflow,
    openinference,
    openllmetry,
    vercel,
)
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.model import Span


class Vocabulary(Protocol):
    PREFIXES: tuple[str, ...]  # of the attributes that `read` accounts for

    def read(self, span: Span, attributes: Attributes) -> bool:
        """Fills in what no earlier vocabulary has, and says whether the span is written in this one."""


VOCABULARIES: tuple[Vocabulary, ...] = (
    openinference,
    openllmetry,
    vercel,
    langsmith,
    mlflow,
    langfuse,
    genai,
)


def candidates_for(attributes: Attributes) -> tuple[Vocabulary, ...]:
    """Those that account for any of a span's attributes, in order. The others need not look at it."""
    return _written_in(frozenset(map(_namespace, attributes)))


@lru_cache(maxsize=8192)
def _namespace(key: str) -> str:
    return "".join(key.partition(".")[:2])


@lru_cache(maxsize=256)
def _written_in(namespaces: frozenset[str]) -> tuple[Vocabulary, ...]:
    return tuple(v for v in VOCABULARIES if not namespaces.isdisjoint(map(_namespace, v.PREFIXES)))
