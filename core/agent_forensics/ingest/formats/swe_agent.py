"""SWE-agent's `.traj` files."""

from collections import defaultdict, deque
from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.trajectories import Trajectories, add_stop, add_totals, or_unread
from agent_forensics.ingest.values import amount, count, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    Usage,
    parsed,
    read_message,
    text_of,
    tool_result,
)

# It installs these beside the shell's own commands.
_COMMANDS = frozenset(
    {"open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "append", "search_dir",
     "search_file", "filemap", "find_file", "set_cursors", "str_replace_editor", "submit", "exit_forfeit"}
)  # fmt: skip


class SweAgent(Trajectories):
    """The steps come from `trajectory`, since `history` holds demonstrations and can miss the last one."""

    title = "SWE-agent"

    @staticmethod
    def is_run(record: Any) -> bool:
        run = mapping(next(iter(listing(mapping(record).get("attempts"))), record))
        if not isinstance(steps := run.get("trajectory"), list):
            return False
        if not steps:
            return {"history", "info", "environment"} <= run.keys()
        step = mapping(steps[0])
        return isinstance(step.get("action"), str) and {"observation", "thought"} <= step.keys()

    def read_run(self, record: Any) -> None:
        name, attempts = self.name(record.get("instance_id")), listing(record.get("attempts"))
        for number, attempt in enumerate(attempts, 1):  # the top level repeats the one that was chosen
            self._read_attempt(f"{name}-attempt-{number}", attempt)
        if not attempts:
            self._read_attempt(name, record)

    def _read_attempt(self, name: str, run: dict[str, Any]) -> None:
        talk, info = Conversation(name, "swe-agent"), mapping(run.get("info"))
        agent = mapping(mapping(parsed(run.get("replay_config"))).get("agent"))
        talk.model = word(mapping(agent.get("model")).get("name"))
        asked = self._read_history(talk, listing(run.get("history")))
        steps, status = listing(run["trajectory"]), word(info.get("exit_status")) or ""
        stopped = bool(status) and status != "submitted"
        why = None
        if stopped and steps and _is_own_notice(steps[-1]):
            *steps, notice = steps
            why = notice.get("thought")
        for step in steps:
            with or_unread(talk, step):
                _read_step(talk, step, asked)
        if status:
            stats = mapping(info.get("model_stats"))
            sent, received = count(stats.get("tokens_sent")), count(stats.get("tokens_received"))
            add_totals(talk, Usage(sent, received, cost_usd=amount(stats.get("instance_cost"))))
        if stopped and status != "exit_command":  # that one is the agent's own choice
            add_stop(talk, status, why)
        tags = {"exit_status": status, "instance_id": run.get("instance_id"), "model": talk.model}
        self.store(talk, tags, run, info, info.get("report"))

    def _read_history(self, talk: Conversation, history: list[Any]) -> dict[str, deque[Message]]:
        """Adds the prompt and the task, and gives the replies by their action, which may have tool calls."""
        asked: dict[str, deque[Message]] = defaultdict(deque)
        for entry in history:
            if entry.get("is_demo"):
                self.pass_over("demonstration")
            elif entry.get("role") == "assistant":
                asked[text_of(entry.get("action")).strip()].append(read_message(entry)[0])
            elif not asked:
                talk.read(entry)
        return asked


def _is_own_notice(step: dict[str, Any]) -> bool:
    """The program writes the step that says why it stopped; no model does."""
    return text_of(step.get("thought")).startswith("Exit") and (step.get("action") or "exit_").startswith(
        "exit_"
    )


def _read_step(talk: Conversation, step: dict[str, Any], asked: dict[str, deque[Message]]) -> None:
    action, observation = text_of(step["action"]).strip(), step.get("observation")
    known = asked[action].popleft() if asked.get(action) else None
    said = Message("assistant", text_of(step.get("thought")).strip() or text_of(step.get("response")))
    if known:
        said.calls, said.thinking = known.calls[:1], known.thinking
    if action and not said.calls:
        command, *rest = action.split(maxsplit=1)
        own = ToolRequest(None, command, {"arguments": rest[0]} if rest else {})
        said.calls = [own if command in _COMMANDS else ToolRequest(None, "bash", {"command": action})]
    talk.reply(Reply(said))
    seconds = amount(step.get("execution_time"))
    if not said.calls:
        if observation:
            talk.context("observation", observation)
    elif seconds == 0 and asked and not (known or observation):
        # A command that is on the block list, or is not valid shell, is left out of the history.
        talk.result(tool_result("It was not run, and the model was asked again.", status="blocked"))
    else:
        talk.result(tool_result(observation or ""), duration_ms=seconds * 1000 if seconds else None)
