"""What can be done to a whole session or incident: export, review, triage, or make a regression case."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import one_line, plural
from agent_forensics.store.ledger import State
from forensics_tui.reading.jobs import Job
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.prompt import Question

if TYPE_CHECKING:
    from agent_forensics.regression.making import Draft
    from forensics_tui.screens.paned import PanedScreen

Subject = Literal["session", "incident"]

_TEST_LINES = 12
_FORMATS = [
    ("m", "md", "Markdown", "for a ticket or a pull request"),
    ("h", "html", "HTML", "one page that loads nothing"),
    ("p", "pdf", "PDF", "for the record"),
    ("j", "json", "JSON", "for another program"),
]
_STATES: list[tuple[str, State, str, str, str]] = [
    ("a", "acknowledged", "Acknowledge", "someone is on it", "Acknowledged"),
    ("r", "resolved", "Resolve", "it reopens if it happens again", "Resolved"),
    (
        "f",
        "false_alarm",
        "False alarm",
        "its findings stop counting, in every session",
        "Marked as a false alarm",
    ),
    ("o", "open", "Open", "it needs attention", "Opened"),
]


def export(
    screen: "PanedScreen", subject: Subject, name: str, format: str = "md", mask: Sequence[str] = ()
) -> None:
    """Writes a report into the current folder."""
    app = screen.investigator

    def work(job: Job) -> tuple[Path, list[str]]:
        from agent_forensics.outputs import report

        if subject == "session":
            made = report.session_report(job.casefile, job.casefile.session(name), progress=job.progress)
        else:
            job.exhaust(job.casefile.catch_up())
            made = report.incident_report(job.casefile, name, progress=job.progress)
        job.progress(0, 0)
        made = report.masked(made, mask)
        try:
            return report.save(made, format, Path()), made.warnings
        except OSError as error:
            raise ForensicsError(f"the report cannot be written here: {error.strerror}") from error

    def done(result: tuple[Path, list[str]]) -> None:
        path, warnings = result
        app.say(
            " ".join([f"Wrote {path.name} in the current folder.", *warnings]), "warn" if warnings else "good"
        )

    app.lane("export").start("Writing the report", work, done)


def export_patch(screen: "PanedScreen", session_id: str) -> None:
    """Writes the session's edits into the current folder."""
    app = screen.investigator

    def work(job: Job) -> tuple[str, str]:
        from agent_forensics.outputs.files import file_name, private_file
        from agent_forensics.view.changes.patch import patch_of

        patch = patch_of(job.casefile.session(session_id))
        left = f" It leaves out {plural(len(patch.left_out), 'file')}." * bool(patch.left_out)
        more = " For details, run forensics changes --patch." * bool(patch.left_out or patch.notes)
        if not patch.text:
            return f"The record has no edits that make a patch.{more}", "warn"
        path = Path(f"forensics-changes-{file_name(session_id)}.patch")
        with private_file(path) as stream:
            stream.write(patch.text.encode())
        return f"Wrote {path} in the current folder.{left}{more}", "warn" if left else "good"

    app.lane("export").start("Writing the patch", work, lambda message: app.say(*message))


def review(screen: "PanedScreen", session_id: str) -> None:
    """Sends a session to the model that the environment names, unless that has read all of it."""
    app = screen.investigator
    lane = app.lane("review")

    def work(job: Job) -> tuple[str, str]:
        from agent_forensics.review.reviewer import COMMAND, MODEL, URL
        from agent_forensics.review.sessions import review_sessions, reviewer_for, settled

        if not (reviewer := reviewer_for()):
            return f"No model is named. Set {COMMAND}, or {URL} and {MODEL}, and start again.", "warn"
        job.label = f"Asking {reviewer.name} about {session_id}"
        outcomes = list(filter(None, [settled(job.casefile.session(session_id), reviewer.identity)]))
        if not outcomes:
            tick = partial(job.progress, 0, 0)
            review_sessions(job.casefile, [session_id], reviewer, outcomes.append, tick=tick)
        if outcomes[0].problem:
            raise ForensicsError(outcomes[0].problem)
        if not (made := outcomes[0].review) or made.failed is None:
            return f"The content of {session_id} was removed.", "warn"
        again = " (reviewed already)" if outcomes[0].status == "unchanged" else ""
        return f"{session_id}{again}: {made.opinion()}", "warn" if made.failed else "good"

    def done(message: tuple[str, str]) -> None:
        app.overview.count_incidents()
        app.say(*message)

    if lane.job:  # starting another would throw away an answer that is being paid for
        app.say(f"A review is under way; {app.keymap.first('back')} stops it.", "warn")
    else:
        lane.start("Reviewing", work, done, lambda error: app.say(f"No review: {error}.", "bad"))


def make_case(screen: "PanedScreen", session_id: str) -> None:
    """Shows the test that `forensics case` would write under the current folder, and offers to write it."""
    app = screen.investigator

    def work(job: Job) -> "Draft":
        from agent_forensics.regression.making import draft

        return draft(job.casefile, session_id)

    def write(case: "Draft", replace: bool) -> None:
        try:
            case.write(replace=replace)
        except ForensicsError as error:
            app.complain(error)
        else:
            app.say(f"Wrote the case. {'Edit, then run' if case.to_do else 'Run'}: {case.command}", "good")

    def offer(case: "Draft") -> None:
        from agent_forensics.regression.making import STILL_IN_IT

        where, width = f"{case.test} and its .json", max(20, min(100, app.size.width * 95 // 100 - 6))
        choice = (
            Choice("r", "Replace", f"{where}, with any edits", partial(write, case, True))
            if case.in_the_way
            else Choice("w", "Write", where, partial(write, case, False))
        )
        test = case.texts[case.test].partition("\n\n\n")[2].splitlines()
        lines = [line if len(line) <= width else f"{line[: width - 1]}…" for line in test[:_TEST_LINES]]
        lines += ["        …"] * (len(test) > _TEST_LINES)
        above = "\n".join([*lines, "", *textwrap.wrap(f"{case.summary} {STILL_IN_IT}", min(width, 72)), ""])
        choices = [Choice("y", "Copy", "the test", partial(app.copy, case.texts[case.test])), choice]
        screen.choose("A regression case", choices, start=not case.in_the_way, above=above)

    app.lane("case").start("Making a case", work, offer)


def export_as(screen: "PanedScreen", subject: Subject, name: str, mask: Sequence[str] = ()) -> None:
    """Asks for the format, and offers to mask some text first."""

    def with_mask(text: str) -> None:
        screen.leave_prompt()
        export_as(screen, subject, name, [each.strip() for each in text.split(",") if each.strip()])

    question = Question(
        "Names or other text to mask", with_mask, ", ".join(mask), "Commas between; only these are masked"
    )
    choices = [
        Choice(key, title, use, partial(export, screen, subject, name, format, mask))
        for key, format, title, use in _FORMATS
    ]
    if subject == "session" and not mask:  # a masked patch would not apply
        choices.append(Choice("d", "Patch", "its edits, for git apply", partial(export_patch, screen, name)))
    now = one_line(", ".join(mask), 40) or "leave names or other text out"
    choices.append(Choice("x", "Mask", now, partial(screen.ask, question)))
    screen.choose(f"Export the {subject}'s report{', masked' * bool(mask)}", choices)


def triage(screen: "PanedScreen", fingerprint: str, title: str) -> None:
    """Asks for an incident's new state."""

    def setter(state: State, done: str) -> Callable[[], None]:
        def write(casefile: Casefile) -> None:
            from agent_forensics.triage.incidents import set_state

            set_state(casefile, fingerprint, state)

        return partial(screen.investigator.save, write, f"{done}: {title}.")

    screen.choose(
        title, [Choice(key, verb, effect, setter(state, done)) for key, state, verb, effect, done in _STATES]
    )
