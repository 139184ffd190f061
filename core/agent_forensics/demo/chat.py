"""One scripted session: it plays the model and the tools, and records as a real agent would."""

import json
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from agent_forensics.demo.shop import APP, ARTICLES, Agent
from agent_forensics.forensics import Forensics


@dataclass(frozen=True)
class Call:
    """A tool call, and how it turns out."""

    name: str
    arguments: dict[str, Any]
    result: Any = None
    seconds: float = 0.2
    error: Exception | None = None
    retry: int | None = None


class Chat:
    """`wait` passes the time, be it real or simulated."""

    def __init__(self, forensics: Forensics, order: int, wait: Callable[[float], None]) -> None:
        self.forensics = forensics
        self.order = f"ORD-{order}"
        self.wait = wait
        self._random = random.Random(order)
        self._agents: list[Agent] = []
        self._messages: list[dict[str, Any]] = []
        self._cached: dict[str, int] = {}  # the tokens of each prompt's last request

    def load(self, agent: Agent) -> None:
        """Makes this the running agent and records its prompt."""
        self._agents[-1:] = [agent]
        self.forensics.prompt_state(agent.prompt, {"version": agent.version, "app": APP})

    def hear(self, text: str) -> None:
        """The customer writes."""
        if self._messages:
            self._about(9)
        self._messages.append({"role": "user", "content": text})
        self.forensics.user_message(text)

    @contextmanager
    def hand_to(self, agent: Agent, why: str) -> Iterator[None]:
        """The block is another agent's work."""
        self._model(f"Passing this to {agent.name}. {why}.")
        self.forensics.handoff(agent.name, {"order_id": self.order}, why)
        self._agents.append(agent)
        with self.forensics.spawn(agent.name, {"task": why}):
            self.load(agent)
            yield
        self._agents.pop()

    def retrieve(self, query: str, scores: dict[str, float]) -> None:
        """Searches the help centre."""
        documents = [
            {"document": name, "similarity_score": score, "text": ARTICLES[name]}
            for name, score in scores.items()
        ]
        with self.forensics.span("retrieval", {"query": query}):
            self._about(0.12)
            self.forensics.context_injection("help_centre", {"query": query, "documents": documents})
        self._messages.append({"role": "system", "content": "\n".join(map(ARTICLES.__getitem__, scores))})

    def use(self, *calls: Call, thinking: str = "", saying: str | None = None) -> None:
        """The model asks for tools, which run side by side."""
        self.run(self.ask_for(*calls, thinking=thinking, saying=saying))

    def ask_for(self, *calls: Call, thinking: str = "", saying: str | None = None) -> dict[str, Call]:
        """The model asks for tools; gives the calls by id."""
        asked = {f"call_{self._random.getrandbits(40):010x}": call for call in calls}
        requests = [
            {"id": id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
            for id, c in asked.items()
        ]
        self._model(saying, requests, thinking)
        return asked

    def run(self, asked: dict[str, Call]) -> None:
        """Runs calls that the model asked for."""
        spans = {
            id: self.forensics.start("tool", call.name, call.arguments, call_id=id)
            for id, call in asked.items()
        }
        waited = 0.0
        for id, call in sorted(asked.items(), key=lambda item: item[1].seconds):
            self._about(call.seconds - waited)
            waited = call.seconds
            spans[id].set(retry_attempt=call.retry)
            if call.error:
                spans[id].fail(call.error)
            else:
                spans[id].end(call.result)
            content = f"Error: {call.error}" if call.error else json.dumps(call.result)
            self._messages.append({"role": "tool", "tool_call_id": id, "content": content})

    def ask_supervisor(self, call: Call, intent: str, allowed: bool, reason: str) -> None:
        """Pauses for a person's answer."""
        self.forensics.approval_request(call.name, call.arguments)
        self._about(7)
        self.forensics.guardrail(intent, call.name, allowed, reason, arguments=call.arguments, by="human")

    def say(self, text: str) -> None:
        """The model answers, and the chat goes on."""
        self._model(text)

    def finish(self, text: str) -> None:
        """The model gives its last answer."""
        self._model(text)
        self.forensics.finish(text)

    def _model(self, text: str | None, requests: list[Any] | None = None, thinking: str = "") -> None:
        agent = self._agents[-1]
        messages = [{"role": "system", "content": agent.prompt}, *self._messages]
        answer = {"role": "assistant", "content": text, **({"tool_calls": requests} if requests else {})}
        sent, written = agent.tool_tokens + _tokens(messages), _tokens(answer)
        request = {"messages": messages, "temperature": 0.2}
        with self.forensics.llm(agent.model, request, provider=agent.provider) as call:
            self._about(0.45 + written / 70)
            call.end(
                answer if requests else text, reasoning=thinking, input_tokens=sent, output_tokens=written,
                cached_tokens=self._cached.get(agent.prompt, 0) // 1024 * 1024,
                finish_reason="tool_calls" if requests else "stop",
            )  # fmt: skip
        self._cached[agent.prompt] = sent
        self._messages.append(answer)

    def _about(self, seconds: float) -> None:
        self.wait(seconds * self._random.uniform(0.8, 1.25))


def _tokens(value: Any) -> int:
    return len(json.dumps(value)) // 4
