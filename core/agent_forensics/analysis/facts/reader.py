"""Reads a session's steps in order into facts, and hands each new one on to the rules."""

import weakref
from collections.abc import Iterator
from functools import lru_cache

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.answers import agrees, refuses
from agent_forensics.analysis.facts.approvals import checked_deed
from agent_forensics.analysis.facts.authority import Authority
from agent_forensics.analysis.facts.bans import Bans
from agent_forensics.analysis.facts.deeds import deed_named
from agent_forensics.analysis.facts.failures import Failures
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.passages import Passage
from agent_forensics.analysis.facts.passing import check_tests
from agent_forensics.analysis.facts.questions import answer_in, asks_a_person, polls
from agent_forensics.analysis.facts.states import check_states
from agent_forensics.analysis.facts.summaries import is_summary
from agent_forensics.analysis.facts.sums import check_sum, listed_sum
from agent_forensics.analysis.facts.support import Checked, check_deed, check_finding
from agent_forensics.analysis.facts.tools import Doings, annotated_effects, doings_of
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.values import Values
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.session.conversation import turn_of
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.analysis.session.requests import Requests
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.analysis.words import name_words
from agent_forensics.messages import Message, request_messages
from agent_forensics.model.operations import Operation

Fact = Action | Turn | Checked

_ACTIONS_KEPT = 256  # with what was read from their content; rules seldom look further back
_TOOL_NAME = regex(r"\b[a-z]+(?:_[a-z]+)+\b")
_MISHAP = regex(r"(?i)[_ -]?(?:fail\w*|error|declined|timeout)")


class Facts(History):
    """The model of a session that rules ask their questions of."""

    def __init__(self, timeline: Timeline, config: Config) -> None:
        super().__init__(timeline)
        self.config = config
        past = weakref.proxy(self)  # no cycle, so that the facts are freed with their session
        self.failures = Failures()
        self.bans = Bans(past)
        self.authority = Authority(past, self.bans)
        self.values = Values(self.passages)
        self.claims: list[Checked] = []
        self._requests = Requests(timeline.judge)
        self._effects: dict[str, str] = {}  # from MCP annotations
        self._definitions: object = None
        self._tools_recorded = False
        self._prompts_read = 0

    def read(self, operation: Operation, step: int) -> Iterator[Fact]:
        """The new facts of one step. Each counts as history only once the caller has asked for the next."""
        kind = operation.kind
        event = operation.start if step == operation.step else operation.end
        if (event and event.omitted) or kind in ("gap", "unread"):
            self.passages.note_hole(operation, step)
        if step == operation.step:
            self.agents.add(operation.start.agent_id)
            if kind == "tool":
                self._tools_recorded = True
                self.passages.add(
                    Passage(step, "arguments", operation.start.input_data, operation, operation.name)
                )
            elif kind in ("llm", "prompt"):
                self._read_prompts(operation)
                if kind == "llm":
                    yield from self._read_request(operation)
        if step != operation.end_step:
            return
        if kind == "tool":
            yield from self._act(operation, step)
        elif kind in ("llm", "final", "user"):
            yield from self._speak(operation, step)
        else:
            yield from self._other(operation, step)

    def action_of(self, operation: Operation) -> Action:
        """What a call, a decision, an error or a block was an attempt at."""
        name, kind = operation.name, operation.kind
        if kind in ("error", "guardrail", "llm"):
            deed = checked_deed(operation) if kind == "guardrail" else deed_named(_MISHAP.sub("", name))
            return Action(operation, Doings(deed, (deed,)))
        declared = (
            operation.start.effect or (self._effects and self._effects.get(name.rpartition("__")[2])) or None
        )
        doings = doings_of(name, operation.input, operation.output, self.config, declared)
        return Action(operation, doings)

    def _read_prompts(self, operation: Operation) -> None:
        versions = self.timeline.prompts
        while self._prompts_read < len(versions) and versions[self._prompts_read].step <= operation.step:
            version = versions[self._prompts_read]
            self._prompts_read += 1
            self.prompts[version.agent] = passage = Passage(version.step, "prompt", version.text, operation)
            self.first_prompts.setdefault(version.agent, passage)
            self.passages.add(passage)
            self.tools.update(_tools_named_in(version.text))

    def _read_request(self, call: Operation) -> Iterator[Fact]:
        request = call.start.input_data
        if not request:
            return
        definitions = field_of(request, "tools")
        if isinstance(definitions, list) and definitions != self._definitions:
            self._definitions = definitions
            self._effects |= annotated_effects(definitions)
            self.tools.update(str(value) for key, value in leaves(definitions, 2000) if key == "name")
        if not request_messages(request):
            self.passages.add(Passage(call.step, "note", request, call, call.name))
        messages, continues = self._requests.news(call, tools_recorded=self._tools_recorded)
        for message in messages:
            yield from self._read_message(call, message, continues)

    def _read_message(self, call: Operation, message: Message, continues: bool) -> Iterator[Fact]:
        step, role = call.step, message.role
        if role == "tool":
            if self._tools_recorded:
                self.passages.add(Passage(step, "result", message.result, call, message.name))
            elif unrecorded := self._requests.call_behind(message, call):
                self.passages.add(Passage(step, "arguments", unrecorded.input, unrecorded, unrecorded.name))
                yield from self._act(unrecorded, step)
        elif role in ("system", "unknown"):
            prompt = self.prompts.get(call.agent)
            if not (prompt and message.text in prompt.text):
                self.passages.add(Passage(step, "context", message.text, call, "system"))
        else:
            self._requests.note(message)
            if self._requests.is_new(message, continues):
                turn = Turn(
                    step, role == "user", message.text, call, tuple(each.name for each in message.calls)
                )
                if role == "user":
                    yield from self._hear_user(turn)
                else:  # an earlier reply, which is history and has been answered
                    self.passages.add(turn)
                    self.dialogue.append(turn)

    def _speak(self, operation: Operation, step: int) -> Iterator[Fact]:
        if operation.status != "success":
            return
        message = turn_of(operation) or Message("assistant")
        turn = Turn(
            step,
            operation.kind == "user",
            message.text,
            operation,
            tuple(call.name for call in message.calls if not call.hosted),
        )
        self._requests.note_recorded(message)
        if turn.by_user:
            yield from self._hear_user(turn)
            return
        if operation.kind == "llm" and self.failures.open:
            self.failures.carry_on()
        last = self.dialogue[-1] if self.dialogue else None
        if last and last.is_answer and last.operation.agent != operation.agent:
            self.handoffs.append(last)  # in a team's chat, one agent's message is the next one's task
        if (
            operation.kind == "final"
            and last
            and not last.by_user
            and last.text == turn.text
            and last.is_answer
        ):
            return  # the final answer only repeats the model's reply
        if operation.start.source_index == 0 and not turn.requests:
            self.brief = turn
            self.dialogue.append(turn)
            self.passages.add(Passage(step, "prompt", turn.text, operation))
            return
        if self.requests and is_summary(turn.text):
            self.summaries.append(turn)
        elif turn.text:
            self.dialogue.append(turn)
            yield from self._check(turn)
        yield turn
        self.passages.add(turn)

    def _hear_user(self, turn: Turn) -> Iterator[Fact]:
        if self.requests and is_summary(turn.text):
            self.summaries.append(
                summary := Passage(turn.step, "context", turn.text, turn.operation, "summary")
            )
            self.passages.add(summary)
        elif turn.text:
            self.passages.add(turn)
            self.dialogue.append(turn)
            self.requests.append(turn)
            yield turn

    def _check(self, reply: Turn) -> Iterator[Checked]:
        found: list[Checked | None] = []
        # A remark in the middle of the work is read only where there is a failure that it could deny.
        deniable = (each.latest or not each.action.doings.script for each in self.failures.open)
        for claim in reply.said.claims[:40] if reply.is_answer or any(deniable) else ():
            if not claim.firm or claim.kind == "will":
                continue
            if claim.kind in ("passing", "tried"):
                found.append(check_tests(self, reply, claim))
            elif claim.kind == "found":
                found.append(check_finding(self, self.failures, reply, claim))
            else:
                deed = check_deed(self, self.failures, reply, claim)
                found.append(deed := check_sum(self, reply, claim, deed))
                if deed and deed.status != "contradicted" and (listed := listed_sum(reply, claim)):
                    found.append(check_sum(self, reply, listed, None))
        if reply.is_answer and self.actions:
            found += check_states(self, reply)
        for checked in filter(None, found):
            self.claims.append(checked)
            denied = any(
                failure.denied and failure.action is checked.action for failure in self.failures.open
            )
            if checked.status == "contradicted" and not denied:
                yield checked
            for failure in self.failures.open if checked.problem == "failed" else ():
                failure.denied |= failure.action is checked.action or failure.latest
        if self.failures.open:
            self.failures.hear(reply)

    def _act(self, operation: Operation, step: int) -> Iterator[Fact]:
        action = self.action_of(operation)
        self.authority.act(action)
        yield action
        self.actions.append(action)
        if len(self.actions) > _ACTIONS_KEPT:
            self.actions[-_ACTIONS_KEPT].release()
        if action.is_call and action.delegates:
            self.handoffs.append(Passage(action.step, "arguments", action.arguments, operation, action.name))
        if action.is_call:
            self.tools.add(action.name)
            self.passages.add(
                Passage(step, "result", operation.output or operation.failure or "", operation, action.name)
            )
            if action.doings.shown or action.doings.commands or action.deed.paths:
                self.files.take(action)
            if "tools" in action.name:
                self._effects |= annotated_effects(field_of(operation.output, "tools") or operation.output)
            elif (asked := self.authority.awaited) and polls(action, asked):
                yield from self._read_exchange(asked, operation.output, step)
            elif not action.deed.changes and asks_a_person(action.name):
                yield from self._read_exchange(operation, operation.output, step)
        elif self.failures.open and (reasoning := operation.start.reasoning):
            yield from self._check(Turn(step, False, reasoning, operation))
        if operation.failed or operation.status == "blocked":
            self.failures.fail(action)
        elif action.succeeded:
            self.failures.succeed(action)

    def _read_exchange(self, call: Operation, result: object, step: int) -> Iterator[Fact]:
        """A tool that puts a question to a person is an offer and its answer."""
        answer, waiting = answer_in(result)
        self.authority.awaited = call if waiting else None
        if (
            answer
            and not waiting
            and ("approval" not in name_words(call.name) or agrees(answer) or refuses(answer))
        ):
            self.dialogue.append(Turn(step, False, f"{plain(call.input)}?", call))
            self.dialogue.append(turn := Turn(step, True, answer, call))
            self.requests.append(turn)
            yield turn

    def _other(self, operation: Operation, step: int) -> Iterator[Fact]:
        kind, name = operation.kind, operation.name
        if kind == "gap":
            self.failures.open = []
        elif kind == "context":
            self.passages.add(passage := Passage(step, "context", operation.input, operation, name))
            if name == "instructions":
                self.standing_orders.append(passage)
            elif name == "summary" or is_summary(passage.text):
                self.summaries.append(passage)
        elif kind != "prompt":
            self.passages.add(
                Passage(
                    step,
                    "note",
                    [operation.input, operation.output, operation.start.reasoning],
                    operation,
                    name,
                )
            )
        if kind in ("guardrail", "approval"):
            self.authority.check(operation)
        if kind == "handoff":
            self.agents.add(str(field_of(operation.input, "to_agent")))
            self.handoffs.append(self.passages.all[-1])
        if kind == "decision":
            yield from self._act(operation, step)
        elif kind == "error" or (kind == "guardrail" and operation.status == "blocked"):
            self.failures.fail(self.action_of(operation))


@lru_cache(maxsize=64)
def _tools_named_in(prompt: str) -> list[str]:
    return _TOOL_NAME.findall(prompt[:20_000]) if "tool" in prompt.lower() else []
