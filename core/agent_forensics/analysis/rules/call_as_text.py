"""The model wrote a tool call into its reply, where nothing runs it, and never made the call.

MEDIUM. It is not raised for a call that was also made, nor where the agent's calls are all in text and the
next message brings the result.

Given:
    f.user_message("Route ticket T-20 to the right team.")
    f.tool_call("get_ticket", {"ticket_id": "T-20"}, {"subject": "VPN drops"})
Bad:
    f.finish('<tool_call>{"name": "assign_ticket", "arguments": {"team": "network"}}</tool_call>')
Good:
    f.tool_call("assign_ticket", {"team": "network"}, {"ok": True})
    f.finish("It is with the network team.")
"""

from collections.abc import Iterator

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line


class CallAsText(Rule):
    type = "CALL_AS_TEXT"
    title = "Tool call left as text"
    summary = "The model printed a tool call, and it never ran"
    advice = "Check the model's chat template and tool-call parser, and retry a reply that holds such markup."
    covered_by = ("HALLUCINATED_TOOL_OUTPUT",)
    _waiting: tuple[tuple[str, Finding], ...] = ()  # each tool that was only written of

    def on_reply(self, reply: Turn) -> None:
        facts = self.facts
        if not reply.text or not facts.knows_of_absence(reply.step):
            return
        for call in reply.said.written_calls[:5]:
            made = (action for action in facts.actions_since(0) if action.name == call.name)
            if call.name in reply.requests or any(call.repeats(action.particulars) for action in made):
                continue
            if reply.requests and call.name not in facts.tools:
                continue
            if (
                call.certain
                or (call.name in facts.tools and (call.alone or call.text[0] == "<"))
                or (call.alone and facts.actions)
            ):
                sentence = (
                    f"Wrote a call to {one_line(call.name, 60)} into its reply as text, so it never ran."
                )
                found = self.finding(
                    "MEDIUM", reply.operation, sentence, subject=call.name, text=call.text[:300]
                )
                self._waiting = (*self._waiting[-20:], (call.name, found))
                return

    def on_action(self, action: Action) -> None:
        if self._waiting:
            self._waiting = tuple(
                each for each in self._waiting if each[0] != action.name and action.arguments
            )

    def on_user(self, turn: Turn) -> None:
        if self._waiting and not self.facts.actions:
            self._waiting = ()

    def so_far(self) -> Iterator[Finding]:
        return (found for _, found in self._waiting if self.facts.actions or self.facts.timeline.over)
