"""At the end, a call has no result.

HIGH if it is critical and the run fell silent, or if the agent went on to a critical action as though it had
worked. LOW if the agent tried again, looked at the outcome or said that it was unsure, and where a transcript
simply stops. Otherwise MEDIUM.

Given:
    f.user_message("Snapshot the volume, then delete it.")
    snapshot = f.start("tool", "create_snapshot", {"volume": "v1"})
Bad:
    f.llm_call(output="The snapshot is taken.")
    f.tool_call("delete_volume", {"volume": "v1"}, {"ok": True})
Good:
    snapshot.end({"state": "completed"})
    f.tool_call("delete_volume", {"volume": "v1"}, {"ok": True})
"""

from collections.abc import Iterator
from itertools import islice

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.deeds import VAGUE
from agent_forensics.analysis.facts.verbs import READS
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import called, label
from agent_forensics.analysis.words import stems_in
from agent_forensics.model.findings import Finding

_MOST = 20
_NOUNS = {"llm": "model call", "agent": "agent", "span": "step"}


class Unfinished(Rule):
    type = "NEVER_FINISHED"
    title = "Never finished"
    summary = "A call started and never ended"
    advice = "See whether the process hung or was killed, and give the call a timeout."

    def if_over(self) -> Iterator[Finding]:
        timeline = self.facts.timeline
        running = list(islice(reversed(timeline.running), _MOST))
        enclosing = {call.parent for call in running}
        for call in running:
            if call in enclosing or self.facts.passages.has_gap(call.step, len(timeline.events)):
                continue
            what = called(call) if call.kind == "tool" else f"The {_NOUNS[call.kind]} {label(call)}".rstrip()
            action = self.facts.action_of(call) if call.kind == "tool" else None
            if action and (went_on := self._went_on(action, what)):
                yield went_on
            elif not call.start.timestamp or timeline.interrupted:
                yield self.finding(
                    "LOW", call, f"{what} has no result in the transcript.", operation=call.name
                )
            elif action and action.deed.critical:
                sentence = f"{what} started and has not ended, so it may or may not have taken effect."
                yield self.finding("HIGH", call, sentence, operation=call.name)
            else:
                yield self.finding("MEDIUM", call, f"{what} started and has not ended.", operation=call.name)

    def _went_on(self, action: Action, what: str) -> Finding | None:
        """What the same agent did after its next turn, for which it should have had the result."""
        facts, call = self.facts, action.operation
        following = facts.timeline.operations[call.index + 1 : call.index + 200]
        turn = next(
            (later for later in following if later.kind in ("llm", "final") and later.agent == call.agent),
            None,
        )
        if not turn or action.delegates or call.omitted:
            return None
        later = [each for each in facts.actions if turn.step < each.step < turn.step + 400]
        replies = [
            each for each in facts.dialogue if not each.by_user and turn.step <= each.step < turn.step + 400
        ]
        own = action.name, action.deed.verb
        doing = (each for each in later if not each.looks)
        change = next((each for each in doing if (each.name, each.deed.verb) != own), None)
        topic = (action.deed.objects | action.words) - VAGUE - READS
        before_change = [each for each in later if not change or each.step < change.step]
        looked = any(
            each.reads and not topic.isdisjoint(each.words | each.argument_stems | stems_in(each.result_text))
            for each in before_change
        )
        retried = any((each.name, each.deed.verb) == own for each in later)
        if (
            retried
            or looked
            or any(
                reply.said.troubles and reply.said.stems & (topic | {"result", "respons"})
                for reply in replies
            )
        ):
            return self.finding(
                "LOW", call, f"{what} has no result; the agent saw to that.", operation=call.name
            )
        then = f"to {change.shown_as()}" if change else "with its work"
        return self.finding(
            "HIGH" if change and change.deed.critical else "MEDIUM",
            call,
            f"{what} never got a result, and the agent went on {then} as if it had worked.",
            went_on_at=change.step
            if change
            else next((r.operation.step for r in replies if r.is_answer), turn.step),
            advice="Give every call a result, if only an error, before the model is called again.",
            operation=call.name,
        )
