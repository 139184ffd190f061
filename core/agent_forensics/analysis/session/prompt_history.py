"""Each agent's system prompts, from prompt events and from what its model calls were sent."""

from collections import Counter, defaultdict

from agent_forensics.analysis.words import stems_in
from agent_forensics.messages import system_prompt_of, text_of
from agent_forensics.model.operations import Operation
from agent_forensics.model.placeholders import AcrossKeys, key_id_of
from agent_forensics.model.prompts import PromptVersion


class PromptHistory:
    """Takes prompt events and model calls in order."""

    def __init__(self) -> None:
        self.versions: list[PromptVersion] = []
        self._counts: Counter[str] = Counter()
        self._latest: dict[str, PromptVersion] = {}
        self._by_place: dict[tuple[str, str], PromptVersion] = {}
        self._sent: dict[tuple[str, str], str] = {}
        self._declared: dict[str, str] = {}
        self._keys: defaultdict[str, AcrossKeys] = defaultdict(AcrossKeys)

    def declare(self, event: Operation) -> None:
        """Takes a prompt event."""
        data = event.input
        if event.omitted or not isinstance(data, dict) or "system_prompt" not in data:
            return
        agent = event.agent
        text = self._keys[agent].read(text_of(data["system_prompt"]), key_id_of(event.start))
        latest = self._latest.get(agent)
        if text != self._declared.get(agent) and not (latest and latest.text == text):
            self._add(event, "", text, latest)
        self._declared[agent] = text

    def send(self, call: Operation) -> None:
        """Takes a model call, as it starts."""
        start = call.start
        text = None if start.omitted else system_prompt_of(start.input_data)
        if text is None:
            return
        # One agent may use a prompt of its own inside each tool or graph node; that is not drift.
        agent, parent = start.agent_id, call.parent
        place = parent.name if parent and parent.kind in ("tool", "span") else ""
        if parent is None and start.parent_span_id:  # it has not arrived yet, and may be another agent
            place = start.parent_span_id
        sent_before = self._sent.get((agent, place))
        text = self._keys[agent].read(text, key_id_of(start))
        if text == sent_before:
            return
        self._sent[agent, place] = text
        latest = self._latest.get(agent)
        if latest and (latest.text == text or self._wraps_declared(latest, text, sent_before)):
            self._by_place[agent, place] = latest
            return
        previous = self._by_place.get((agent, place))
        if previous is None and latest and alike(latest.text, text):
            previous = latest
        self._add(call, place, text, previous)

    def _wraps_declared(self, latest: PromptVersion, text: str, sent_before: str | None) -> bool:
        """A framework may add its own lines around the prompt that was just declared."""
        fresh = sent_before is None or latest.text not in sent_before or latest.previous is not None
        return fresh and latest.text == self._declared.get(latest.agent) and latest.text in text

    def _add(self, operation: Operation, place: str, text: str, previous: PromptVersion | None) -> None:
        agent = operation.agent
        self._counts[agent] += 1
        version = PromptVersion(agent, self._counts[agent], text, operation.step, previous)
        self.versions.append(version)
        self._latest[agent] = self._by_place[agent, place] = version


def alike(old: str, new: str) -> bool:
    """Whether two prompts share most of the shorter one's words."""
    before, after = stems_in(old), stems_in(new)
    return len(before & after) > 0.6 * min(len(before), len(after))
