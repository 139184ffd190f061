"""The attributes that each family of instrumentors writes. To add one, write a file and list it here."""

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
