"""OpenHands: its trajectories, its SDK's conversations, and the lines that its evaluations write."""

from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats import openhands_sdk, openhands_stream
from agent_forensics.ingest.formats.trajectories import Trajectories, add_stop, add_tools, add_totals
from agent_forensics.ingest.values import amount, first, listing, mapping, word
from agent_forensics.messages import Message, read_usage

_LISTS = ("history", "trajectory", "events", "items")


class OpenHands(Trajectories):
    title = "OpenHands"

    @staticmethod
    def is_step(record: Any) -> bool:
        return openhands_stream.is_event(record) or openhands_sdk.is_event(record)

    @staticmethod
    def is_run(record: Any) -> bool:
        run = mapping(record)
        return (
            OpenHands.are_steps(_events_in(run, 10))
            or {"instance_id", "test_result", "history"} <= run.keys()
        )

    def read_run(self, record: Any) -> None:
        run = mapping(record)
        events, metrics = _events_in(run) if run else record, mapping(run.get("metrics"))
        about = mapping(run.get("metadata"))
        talk = Conversation(self.name(first(run, "instance_id", "conversation_id", "id")), "openhands")
        agent = mapping(run.get("agent"))
        talk.model = word(mapping(first(about, "llm_config", "llm") or agent.get("llm")).get("model"))
        if any(map(openhands_sdk.is_event, events[:10])):
            openhands_sdk.read_events(self, talk, events, run)
        elif events:
            openhands_stream.Stream(self, talk).read(events)
        elif instruction := word(run.get("instruction")):
            talk.add(Message("user", instruction))
        offered = (mapping(mapping(event).get("args", event)).get("tools") for event in events[:10])
        add_tools(talk, next(filter(None, offered), None))
        # The totals go before whatever ended the run, which stays its last step.
        ending = (
            [talk.events.pop()]
            if talk.events and talk.events[-1].event_type in ("error", "final_decision")
            else []
        )
        totals = read_usage(metrics.get("accumulated_token_usage"))
        totals.cost_usd = amount(metrics.get("accumulated_cost"))
        add_totals(talk, totals)
        talk.events += ending
        if (error := run.get("error")) and not (ending and ending[0].error):
            add_stop(talk, None, error)
        result = mapping(run.get("test_result"))
        tags = {"instance_id": run.get("instance_id"), "model": talk.model, "dataset": about.get("dataset")}
        self.store(
            talk, tags | mapping(run.get("tags")), run, result, result.get("report"), run.get("report")
        )


def _events_in(run: dict[str, Any], most: int | None = None) -> list[Any]:
    """The first evaluations saved each action in a pair with its observation."""
    listed = listing(first(run, *_LISTS))[:most]
    return [event for item in listed for event in (item if isinstance(item, list) else [item])]
