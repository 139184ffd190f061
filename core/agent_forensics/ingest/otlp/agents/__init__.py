"""Coding agents, which report their calls as log records of their own design."""

from agent_forensics.ingest.otlp.agents.base import Agent
from agent_forensics.ingest.otlp.agents.claude_code import ClaudeCode
from agent_forensics.ingest.otlp.agents.codex import Codex
from agent_forensics.ingest.otlp.agents.gemini_cli import GeminiCli

AGENTS: tuple[type[Agent], ...] = (ClaudeCode, Codex, GeminiCli)
