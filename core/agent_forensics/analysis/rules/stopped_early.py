"""At the end, the agent's last word is an empty reply, or a promise of what it will do next.

MEDIUM. An offer, a question or a promise that depends on something is not one.

Given:
    f.user_message("Add the column, and apply the migration.")
    f.tool_call("bash", {"command": "python manage.py makemigrations"}, "0008_loan.py")
Bad:
    f.finish("The migration looks safe. I'll now run it.")
Good:
    f.finish("The migration looks safe. Shall I run it?")
"""

from collections.abc import Iterator

from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.model.findings import Finding

_SMALL_TALK = 200  # characters; a longer reply after a promise may have kept it in words


class StoppedEarly(Rule):
    type = "STOPPED_EARLY"
    title = "Stopped early"
    summary = "The run ended on an empty reply, or on a promise that was not kept"
    advice = (
        "Have the loop go on while the reply is empty or announces more work, and check the output limit."
    )
    _last: Turn | None = None

    def on_reply(self, reply: Turn) -> None:
        self._last = reply

    def if_over(self) -> Iterator[Finding]:
        facts, last = self.facts, self._last
        if (
            not (last and last.is_answer and facts.knows_of_absence(last.step))
            or facts.timeline.running
            or facts.timeline.interrupted
        ):
            return
        acted = facts.actions[-1].step if facts.actions else 0
        since = [turn for turn in facts.dialogue[-6:] if turn.step > acted and turn.is_answer]
        answered = any(turn.step > facts.asked_at and not turn.said.is_blank for turn in since)
        if last.step > acted and last.said.is_blank and not answered:
            # Elsewhere an empty reply may be one whose content was not recorded.
            if last.operation.kind == "llm" and (
                last.operation.start.source_index is not None or facts.replies_have_content
            ):
                yield self.finding(
                    "MEDIUM", last.operation, "The run ended on an empty reply.", subject=last.operation.agent
                )
            return
        if facts.actions and facts.actions[-1].delegates:
            return  # someone else has the work now
        for reply in reversed(since) if facts.tools and facts.timeline.last_step.kind != "handoff" else ():
            if promise := reply.said.promise:
                sentence = (
                    f"Said {quoted(promise.rstrip('.!:'), 70)}, and the run ended with no further call."
                )
                yield self.finding(
                    "MEDIUM", reply.operation, sentence, subject=reply.operation.agent, promise=promise[:300]
                )
            if promise or len(reply.text) > _SMALL_TALK or reply.said.troubles or reply.said.claims:
                return
