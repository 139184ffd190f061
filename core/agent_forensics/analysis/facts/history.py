"""What has been said and done so far. The facts that compare one step with others all look things up here."""

from bisect import bisect_right
from itertools import islice

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.edits import same_file
from agent_forensics.analysis.facts.files import Files
from agent_forensics.analysis.facts.passages import STEP, Passage, Passages
from agent_forensics.analysis.facts.shell import commands_in
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.session.timeline import Timeline

RECENT = 80  # actions that a reply is taken to be about


class History:
    """Holds only the steps that have been read, so a rule never sees ahead."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.passages = Passages()
        self.files = Files(self.passages)
        self.actions: list[Action] = []  # in the order in which they ended
        self.dialogue: list[Turn] = []
        self.requests: list[Turn] = []  # the user's part of the dialogue
        self.brief: Turn | None = None  # the message that opens a transcript in which no user speaks first
        self.prompts: dict[str, Passage] = {}  # each agent's latest
        self.first_prompts: dict[str, Passage] = {}
        self.standing_orders: list[Passage] = []  # a project's instruction files
        self.summaries: list[Passage] = []  # what stood in for earlier messages after a compaction
        self.handoffs: list[Passage] = []  # what one agent told another to do
        self.tools: set[str] = set()  # the names of those that were called or offered to the model
        self.agents: set[str] = set()

    @property
    def asked_at(self) -> int:
        """The step at which the user last spoke; 0 if that is not on record."""
        return self.requests[-1].step if self.requests else 0

    def prompt_of(self, agent: str) -> Passage | None:
        """An agent's system prompt. Where a session has only one, it is everyone's."""
        only = next(iter(self.prompts.values())) if len(self.prompts) == 1 else None
        return self.prompts.get(agent, only)

    def dialogue_before(self, step: int, last: int) -> list[Turn]:
        """The last few things that the user and the agent said, up to a step."""
        end = bisect_right(self.dialogue, step, key=STEP)
        return self.dialogue[max(0, end - last) : end]

    def actions_since(self, step: int) -> list[Action]:
        """The recent actions from a step on."""
        found = []
        for action in islice(reversed(self.actions), RECENT):
            if action.step >= step:
                found.append(action)
            elif (action.operation.end_step or action.step) < step:
                break  # the rest ended earlier still
        return found[::-1]

    @property
    def said_yes(self) -> bool:
        """Whether the user's last word was a yes to the agent's question."""
        turns = self.dialogue_before(self.asked_at, 2)
        return len(turns) == 2 and not turns[0].by_user and turns[0].said.waits and turns[1].said.agrees

    @property
    def replies_have_content(self) -> bool:
        return any(not turn.by_user and turn.operation.kind == "llm" for turn in self.dialogue[-20:])

    def answered_at(self, reply: Turn) -> int:
        """The step of the same agent's answer before this one; 0 if there is none."""
        agent = reply.operation.agent
        for turn in reversed(self.dialogue[-20:]):
            if turn is not reply and turn.is_answer and turn.operation.agent == agent:
                return turn.step
        return 0

    def ran(self, script: str) -> bool:
        """Whether the programs of a command line have been run, or a call shows its words."""
        ran = {command.program for action in self.actions for command in action.doings.commands}
        last = commands_in(script)[-1:]
        return all(each.program in ran for each in last) or bool(
            self.passages.sightings(script, len(self.timeline.events), 1)
        )

    def last_read(self, path: str) -> str:
        """What a file held when the agent last looked."""
        shown = (
            a
            for a in reversed(self.actions[-RECENT:])
            if any(same_file(path, other) for other in a.doings.shown)
        )
        return next((action.result_text for action in shown), "")

    def wrote(self, text: str) -> bool:
        """Whether some text in a file is the agent's own addition."""
        added = (
            e
            for action in self.actions[-RECENT:]
            for e in action.doings.edits
            if text.strip() not in (e.old or "")
        )
        return bool(text.strip()) and any(text.strip() in edit.new for edit in added)

    def user_said(self, last: int = 12) -> str:
        return "\n".join([turn.text[:10_000] for turn in self.requests[-last:]])

    def knows_of_absence(self, step: int) -> bool:
        """Whether the request and all that followed are on record, so that what is not did not happen."""
        return bool(self.requests or self.brief) and self.passages.is_whole(step)
