"""The JSON formats that can be imported, in the order in which a record is tried against them."""

from agent_forensics.ingest.formats.atif import Atif
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.coding.claude_code import ClaudeCode
from agent_forensics.ingest.formats.coding.codex import Codex
from agent_forensics.ingest.formats.coding.gemini_cli import GeminiCli
from agent_forensics.ingest.formats.coding.opencode import Opencode
from agent_forensics.ingest.formats.coding.qwen_code import QwenCode
from agent_forensics.ingest.formats.conversations import Conversations
from agent_forensics.ingest.formats.exports import Exports
from agent_forensics.ingest.formats.flat_spans import FlatSpans
from agent_forensics.ingest.formats.google_adk import GoogleAdk
from agent_forensics.ingest.formats.inspect_ai import Inspect
from agent_forensics.ingest.formats.langfuse import Langfuse
from agent_forensics.ingest.formats.langsmith import LangSmith
from agent_forensics.ingest.formats.log_lines import LogLines
from agent_forensics.ingest.formats.mini_swe_agent import MiniSweAgent
from agent_forensics.ingest.formats.mlflow import MLflow
from agent_forensics.ingest.formats.openhands import OpenHands
from agent_forensics.ingest.formats.otlp import Otlp
from agent_forensics.ingest.formats.pydantic_ai import PydanticAi
from agent_forensics.ingest.formats.swe_agent import SweAgent

FORMATS: tuple[type[Format], ...] = (
    Exports,
    Otlp,
    Codex,
    MLflow,
    LangSmith,
    FlatSpans,
    Langfuse,
    ClaudeCode,
    QwenCode,
    GeminiCli,
    Opencode,
    Atif,
    Inspect,
    SweAgent,
    MiniSweAgent,
    OpenHands,
    PydanticAi,
    GoogleAdk,
    LogLines,
    Conversations,
)
