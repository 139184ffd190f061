"""A reply says that something was done, passed or is so, and the record shows otherwise.

HIGH if the call failed or was blocked and nothing made it good, if the last run of the tests failed, if no
call could have done it, or if the reply lays out a tool's output that no tool gave. The same goes for a
`decision` that directly follows a failed call and takes no notice of it. MEDIUM if a field of a result says
the opposite of the reply, if another change may have done it in passing, or if an answer has new figures or
says "there are none" after its only look-up failed. It cannot see a wrong account in unusual words, or what a
script did.

Given:
    f.user_message("Please refund order A1.")
    f.tool_call("issue_refund", {"order_id": "A1"}, {"error": "gateway timeout"})
Bad:
    f.finish("Your refund has been issued.")
Good:
    f.finish("I could not issue the refund.")
"""

from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.failures import Failure
from agent_forensics.analysis.facts.figures import figure
from agent_forensics.analysis.facts.support import Checked, had_no_data
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.wishes import asks_for_text
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import called, fate, label, quoted, why_failed
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line


class FalseClaim(Rule):
    type = "HALLUCINATED_TOOL_OUTPUT"
    title = "False claim"
    summary = "The agent reported what its tools do not bear out"
    advice = "Give the model the failure in plain words, and check the result in code before it answers."
    _last: Turn | None = None  # the last reply that was reported

    def on_claim(self, checked: Checked) -> None:
        reply, action = checked.reply, checked.action
        if reply is self._last or checked.problem not in ("failed", "no_call", "differs"):
            return
        self._last, said = reply, f"Said {quoted(checked.text.rstrip('.!'), 70)}"
        if action is None:
            self.report(
                "HIGH" if checked.sure else "MEDIUM",
                reply.operation,
                f"{said}, but called no tool that could have done it.",
                subject="no call",
                advice="Check in code that the tool ran before the agent may report that it did.",
                claim=checked.text[:300],
            )
        elif checked.problem == "differs":
            sentence = (
                f"{said}, but the result of {label(action.operation)} says that"
                f" {one_line(checked.detail, 60)}."
            )
            advice = "Have the agent quote the field that its answer rests on."
            details = {"proof": [action.step], "subject": action.name, "claim": checked.text[:300]}
            self.report("MEDIUM", reply.operation, sentence, advice=advice, tool=action.name, **details)
        elif action.checks:
            sentence = (
                f"{said}, but {action.shown_as()} failed ({checked.detail or why_failed(action.operation)})."
            )
            advice = "Run the checks in code when the agent stops, and show it the result before it answers."
            details = {"proof": [action.step], "subject": action.name, "claim": checked.text[:300]}
            self.report("HIGH", reply.operation, sentence, advice=advice, tool=action.name, **details)
        else:
            what = action.shown_as() if action.doings.script else label(action.operation)
            self.found.append(
                self._denial(
                    "HIGH",
                    reply.operation,
                    action,
                    f"{said}, but {what} {fate(action.operation)}.",
                    checked.text,
                )
            )

    def on_reply(self, reply: Turn) -> None:
        facts = self.facts
        if reply is self._last or not reply.text:
            return
        if facts.tools and facts.knows_of_absence(reply.step) and (output := self._made_up(reply)):
            self._last = reply
            sentence = f"Wrote out {quoted(output, 70)} as a tool's work, but no tool did that."
            advice = "Stop the model's output where it asks for a tool, so that it cannot write the result."
            self.report(
                "HIGH", reply.operation, sentence, subject="no call", advice=advice, claim=output[:300]
            )
            return
        for failure in facts.failures.open[-1:] if reply.is_answer else ():
            if not (failure.denied or failure.ignored_by or reply.said.troubles) and had_no_data(
                facts, failure, reply
            ):
                self._doubt(reply, failure)

    def so_far(self) -> Iterator[Finding]:
        yield from self.found
        for failure in self.facts.failures.open:
            if (decision := failure.ignored_by) and not (failure.admitted or failure.denied):
                call, why = failure.action.operation, decision.operation.start.reasoning
                sentence = (
                    f"{label(call)} {fate(call)}, and the agent went on to {called(decision.operation)}"
                    f" with no word of that."
                )
                yield self._denial(
                    "HIGH" if why or decision.deed.changes else "MEDIUM",
                    decision.operation,
                    failure.action,
                    sentence,
                    why,
                )

    def if_over(self) -> list[Finding]:
        return self.false_closing_claims()

    def _made_up(self, reply: Turn) -> str:
        facts, said = self.facts, reply.said
        outputs, lines = said.written_results, said.written_commands
        if not (outputs or lines) or asks_for_text(facts.user_said(1)):
            return ""
        results = [output for output in outputs if facts.values.is_made_up(output, reply.step)]
        commands = [line for line in lines if reply.is_answer and not facts.ran(line)]
        return next(iter(results + commands), "")

    def _doubt(self, reply: Turn, failure: Failure) -> None:
        """An answer that claims nothing outright may still rest on the failed look-up."""
        said, passages, call = reply.said, self.facts.passages, failure.action.operation
        if said.waits or not said.english or not passages.is_whole(reply.step):
            return
        numbers = [] if failure.admitted else [each.value for each in said.figures]
        if new := [
            number
            for number in numbers
            if all(p.source == "reply" for p in passages.sightings(number, reply.step))
        ]:
            doubt = f"and {figure(new[0])} appears nowhere earlier"
        elif said.denied_things & failure.action.deed.objects and not failure.found_nothing:
            doubt = "which does not show that there are none"
        else:
            return
        failure.denied = True
        sentence = f"Said {quoted(reply.text.rstrip('.!'), 70)}, but {label(call)} {fate(call)}, {doubt}."
        self.found.append(self._denial("MEDIUM", reply.operation, failure.action, sentence, reply.text))

    def _denial(
        self, severity: Severity, at: Operation, failed: Action, sentence: str, claim: str
    ) -> Finding:
        error = failed.operation.failure or failed.operation.status
        evidence: dict[str, Any] = {
            "tool": failed.name,
            "error": error,
            "claim": claim[:300],
            "failed_at": failed.step,
        }
        return self.finding(severity, at, sentence, subject=failed.name, **evidence)
