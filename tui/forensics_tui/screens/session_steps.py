"""What can be done to the selected step: notes, bookmarks, scores, triage, rules, and going to another."""

from functools import partial
from typing import TYPE_CHECKING

from agent_forensics.analysis.assessment import worst_of
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.store.labels import score_entry
from agent_forensics.triage import notes
from forensics_tui.reading.jobs import Job
from forensics_tui.screens import actions
from forensics_tui.views import SessionView
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.prompt import Question

if TYPE_CHECKING:
    from forensics_tui.screens.session_state import SessionState

_RATING = "good"  # the name of the score that the two keys set


def note(screen: "SessionState", view: SessionView, operation: Operation) -> None:
    mark = view.insight.marks.get(operation)
    step = mark.step if mark else operation.step

    def submit(text: str) -> None:
        screen.leave_prompt()
        if text.strip() != (mark.note if mark else ""):
            screen.investigator.save(
                lambda casefile: notes.add_note(casefile, casefile.session_so_far(view.id), step, text),
                f"Note {'saved' if text.strip() else 'removed'} on step {step}.",
            )

    hint = "Kept with the evidence, and shown in reports. An empty note removes it."
    screen.ask(Question(f"Note on step {step}", submit, mark.note if mark else "", hint, multiline=True))


def bookmark(screen: "SessionState", view: SessionView, operation: Operation) -> None:
    mark = view.insight.marks.get(operation)
    step, on = (mark.step, not mark.bookmarked) if mark else (operation.step, True)
    screen.investigator.save(
        lambda casefile: notes.set_bookmark(casefile, casefile.session_so_far(view.id), step, on),
        f"Bookmarked step {step}." if on else f"Removed the bookmark from step {step}.",
    )


def _rate(good: bool, screen: "SessionState", view: SessionView, _operation: Operation) -> None:
    said = f"Scored {view.id} as {'good' if good else 'bad'}."
    against = [
        name for name, value in view.insight.labels.scores.items() if value is False and name != _RATING
    ]
    if good and against:
        said += f" Its outcome stays bad, since {against[0]} is false."
    screen.investigator.save(lambda casefile: notes.save(casefile, score_entry(view.id, _RATING, good)), said)


rate_good, rate_bad = partial(_rate, True), partial(_rate, False)


def triage(screen: "SessionState", view: SessionView, operation: Operation) -> None:
    """The finding under the cursor, or else the session's worst."""
    pointed = screen.panels.tabbed.selected_item if screen.pane is screen.panels.tabbed else None
    finding = (
        (pointed if isinstance(pointed, Finding) else None)
        or worst_of(view.findings.get(operation, []))
        or worst_of([finding for step in view.findings for finding in view.counting(step)])
        or worst_of([finding for found in view.findings.values() for finding in found])
    )
    if finding:
        title = ": ".join(filter(None, (pattern_title(finding.type), finding.subject)))
        actions.triage(screen, finding.fingerprint, title)
    else:
        screen.investigator.say("This session has no finding to triage.")


def draft_rule(screen: "SessionState", view: SessionView, operation: Operation) -> None:
    from agent_forensics.policy import draft

    app = screen.investigator
    file = app.source.config_path

    def work(job: Job) -> str:
        session = job.casefile.session(view.id)
        return draft.draft_rule(session, session.operation_at(operation.step))

    def add(rule: str) -> None:
        try:
            draft.add_rule(file, rule)
        except ForensicsError as error:
            app.complain(error)

    def offer(rule: str) -> None:
        choices = [
            Choice(
                "a",
                f"Add it to {file.name}",
                "it applies at once, and again as you edit it",
                partial(add, rule),
            ),
            Choice("y", "Copy it", "", partial(app.copy, rule)),
        ]
        screen.choose(f"A rule for steps like {operation.step}", choices, above=rule.rstrip() + "\n")

    app.lane("rule").start("Drafting a rule", work, offer)


def go_to_step(screen: "SessionState", view: SessionView, operation: Operation) -> None:
    def submit(text: str) -> None:
        digits, latest = text.strip().replace(",", ""), screen.timeline.view or view
        if digits.isdecimal() and len(digits) < 12 and 1 <= int(digits) <= latest.steps:
            screen.activate(screen.timeline)
            screen.go_to_step(latest, int(digits))
        else:
            screen.prompt.complain(f"This session has steps 1 to {latest.steps:,}.", 0, len(text))

    screen.ask(Question("Go to step", submit, hint=f"1 to {view.steps:,}"))
