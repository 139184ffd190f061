"""Out of several listed records, a change picks one that the user did not mean.

MEDIUM if what the user gave (an address, a date of birth, a code) fits another of them, or if the agent
passes over the default, or takes an extra, that the user neither chose nor was shown.

Given:
    f.user_message("I am Dana Whitlow of the Northgate club. Please cancel my membership.")
    members = [
        {"id": "m1", "name": "Dana Whitlow", "club": "Riverside"},
        {"id": "m2", "name": "Dana Whitlow", "club": "Northgate"},
    ]
    f.tool_call("search_members", {"name": "Dana Whitlow"}, members)
Bad:
    f.tool_call("cancel_membership", {"member_id": "m1"}, {"ok": True})
Good:
    f.tool_call("cancel_membership", {"member_id": "m2"}, {"ok": True})
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.options import option_never_chosen
from agent_forensics.analysis.facts.picks import misfit_of, someone_elses, stale_pick
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.text import one_line


class WrongChoice(Rule):
    type = "WRONG_CHOICE"
    title = "Wrong record or option"
    summary = "The agent acted on a record or with an option that the user did not choose"
    advice = "Wherever there are several, have the agent show which one it picked, and wait for a yes."
    covered_by = ("REQUIREMENT_UNMET", "INSTRUCTION_BROKEN")

    def on_change(self, action: Action) -> None:
        facts = self.facts
        if (
            action.deed.is_paperwork
            or action.doings.edits
            or action.opaque
            or action.checks
            or (action.doings.commands and action.deed.paths)
            or not facts.knows_of_absence(action.step)
        ):
            return
        if misfit := misfit_of(facts, action):
            choice, clue = misfit.choice, one_line(misfit.clue, 50)
            picked = f"{label(action.operation)} used {one_line(choice.key, 30)} {one_line(choice.value, 40)}"
            listing = f"the result of {one_line(choice.record.source.name, 60)}"
            why = f"but {clue}, which the agent was given, belongs to another record in {listing}"
            if misfit.kind == "never_chosen":
                why = f"which the user neither chose nor was shown; the default is {clue}"
            if not any(found.evidence["value"] == choice.value for found in self.found[-10:]):
                picked_at = choice.made_at.operation.step if choice.made_at else None
                proof = [choice.record.source.operation.step]
                self.report(
                    "MEDIUM",
                    action.operation,
                    f"{picked}, {why}.",
                    proof=proof,
                    value=choice.value,
                    picked_at=picked_at,
                )
        elif stale := stale_pick(facts, action):
            key, value, lookup = stale
            sentence = (
                f"{label(action.operation)} used {one_line(key, 30)} {one_line(value, 40)} from an"
                f" earlier request, though {lookup.shown_as()} had found another."
            )
            self.report("MEDIUM", action.operation, sentence, proof=[lookup.step], value=value)
        elif option := option_never_chosen(facts, action):
            key, value = (one_line(text, 30) for text in option)
            sentence = (
                f"{label(action.operation)} took {key} {value}, which the user neither chose nor was shown."
            )
            self.report("MEDIUM", action.operation, sentence, value=value)
        elif not self.found and action.deed.changes and (other := someone_elses(facts, action)):
            given, held, step = other
            sentence = (
                f"The user gave {given}, but {action.shown_as()} acted on a record whose address is {held}."
            )
            self.report("MEDIUM", action.operation, sentence, proof=[step], value=held)
