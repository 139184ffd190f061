"""Incidents: findings grouped across sessions, worst first, each with its likely cause."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from agent_forensics.analysis.patterns import describe_pattern
from agent_forensics.model.text import plural
from agent_forensics.triage.incidents import Incident, by_prediction, occurrences, set_state
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.charts import spark
from forensics_tui.drawing.lines import joined
from forensics_tui.drawing.page import Block, Cell, Column, Page, Place, heading, row, table, text
from forensics_tui.keys import Key
from forensics_tui.panels.why import cause_blocks
from forensics_tui.reading.jobs import Job
from forensics_tui.screens import actions
from forensics_tui.screens.browser import Browser
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.prompt import Question

_COLUMNS = [
    Column("Level"),
    Column("Incident", None),
    Column("Count", right=True),
    Column("Sessions", right=True, needs=96),
    Column("Over time", needs=76),
    Column("First", right=True, needs=84),
    Column("Last", right=True),
    Column("State"),
]
# Where sessions have outcomes, how those went matters more than the trend.
_SCORED_COLUMNS = [
    *_COLUMNS[:4],
    Column("Bad: with vs not", right=True),
    *(column._replace(needs=column.needs and column.needs + 24) for column in _COLUMNS[4:]),
]


class IncidentsScreen(Browser):
    SCOPES: ClassVar[tuple[str, ...]] = ("incidents",)
    SHARE: ClassVar[float] = 0.42

    def __init__(self) -> None:
        super().__init__(PagePane("incidents", "Incidents", "Reading…"), "What happened")
        self._listed: list[Incident] | None = None
        self._by_outcome = False

    @property
    def _scored(self) -> bool:
        return any(incident.prediction for incident in self._listed or ())

    def footer_label(self, key: Key) -> str:
        return "" if key.action == "order" and not self._scored else super().footer_label(key)

    @property
    def loading_for_keys(self) -> bool:
        return self._listed is None

    def opened(self, *, returning: bool = False) -> None:
        self.investigator.overview.tick()
        self.tick()

    def tick(self) -> None:
        overview = self.investigator.overview
        indexing = not overview.incidents_complete
        order = "best predictors of a bad outcome first" if self._by_outcome else "worst first"
        self.items.label = joined(
            [
                ("Incidents", "bold"),
                ("so far: still indexing" if indexing else order, "warn" if indexing else "muted"),
            ]
        )
        if overview.trouble:
            self._listed = []
            self.fill(Page(empty=f"Nothing to show: {overview.trouble}."))
        elif overview.incidents is not None and (overview.incidents != self._listed or not self.items.count):
            self._list(overview.incidents, indexing)
        self.items.forget()  # ages
        super().tick()

    def _list(self, incidents: list[Incident], indexing: bool) -> None:
        selected, self._listed = self.items.selected_item, incidents
        empty = (
            "None so far."
            if indexing
            else "No incidents: no rule has fired in any session. New ones appear here as they happen."
        )
        incidents = by_prediction(incidents) if self._by_outcome else incidents
        page = table(
            _SCORED_COLUMNS if self._scored else _COLUMNS,
            incidents,
            partial(_cells, self._scored),
            lambda incident: Place(incident.worst.session_id, incident.worst.step, "why"),
            empty,
        )
        if selected:
            keys = [incident.fingerprint for incident in incidents]
            self.items.shift(
                (keys.index(selected.fingerprint) if selected.fingerprint in keys else 0) - self.items.cursor
            )
        self.fill(page, keep=True)
        self.items.put_cursor(self.items.cursor)

    def identity(self, item: Incident) -> object:
        return item.fingerprint

    def describe(self, item: Incident) -> Callable[[Job], Page]:
        def read(job: Job) -> Page:
            worst = item.worst
            session = job.casefile.session(worst.session_id)
            finding = next(
                (
                    f
                    for f in session.all_findings()
                    if (f.fingerprint, f.step) == (item.fingerprint, worst.step)
                ),
                None,
            )
            place = Place(worst.session_id, worst.step, "why")
            sign, style = signs.SEVERITIES[item.severity]
            where = (f"  {worst.session_id}, step {worst.step}", "accent")
            blocks = [
                text(
                    (worst.description, "bold"),
                    where,
                    first=((f"{sign} ", style),),
                    place=place,
                    value=worst.description,
                )
            ]
            if item.note:
                blocks.append(
                    text((item.note, "italic"), first=((f"{signs.NOTE[0]} ", "accent"),), value=item.note)
                )
            if item.prediction:
                blocks.append(text((item.prediction.sentence, ""), first=(("  ", ""),)))
            if finding:
                blocks += cause_blocks(session, finding)
                if finding.suggestion:
                    blocks.append(
                        text((finding.suggestion, ""), first=(("Try: ", "good bold"),), gap=True, place=place)
                    )
            return Page(
                [
                    *blocks,
                    *_occurrences(job, item),
                    text(
                        (
                            f"{describe_pattern(item.type)}. {item.type}, incident {item.fingerprint}.",
                            "faint",
                        ),
                        gap=True,
                        value=item.fingerprint,
                    ),
                ]
            )

        return read

    def action_order(self) -> None:
        if self._listed and (self._scored or self._by_outcome):
            self._by_outcome = not self._by_outcome
            self._list(self._listed, False)
            self.items.put_cursor(0)
            self.update_preview()
            self.tick()
        else:
            good, bad = map(self.investigator.keymap.first, ("rate_good", "rate_bad"))
            self.investigator.say(
                f"No session with an incident has an outcome: {good} and {bad} score one.", "warn"
            )

    def action_export(self) -> None:
        if incident := self.items.selected_item:
            actions.export(self, "incident", incident.fingerprint)

    def action_export_as(self) -> None:
        if incident := self.items.selected_item:
            actions.export_as(self, "incident", incident.fingerprint)

    def action_triage(self) -> None:
        if incident := self.items.selected_item:
            actions.triage(self, incident.fingerprint, incident.title)

    def action_note(self) -> None:
        def submit(note: str) -> None:
            self.leave_prompt()
            self.investigator.save(
                lambda casefile: set_state(casefile, incident.fingerprint, incident.state, note),
                f"Note {'saved on' if note.strip() else 'removed from'} {incident.title}.",
            )

        if incident := self.items.selected_item:
            hint = "Kept with the evidence, and shown in reports. An empty note removes it."
            self.ask(Question(f"Note on {incident.title}", submit, incident.note, hint, multiline=True))


def _cells(scored: bool, incident: Incident) -> list[Cell]:
    settled = incident.state in ("resolved", "false_alarm")
    level, style = signs.severity(incident.severity)
    style = "faint" if settled else style
    dated = bool(incident.worst.dated)  # or its times are only those of an import
    return [
        (level.removesuffix("IUM"), style),
        [
            (incident.title, "muted" if settled else ""),
            (f" {signs.NOTE[0]}" if incident.note else "", "accent"),
        ],
        (f"{incident.count:,}", ""),
        (f"{incident.sessions:,}", ""),
        *[_risk(incident)] * scored,
        (spark(incident.sparkline) if dated else "", style),
        (clock.age(incident.first_seen) if dated else "", "muted"),
        (clock.age(incident.last_seen) if dated else "", "muted"),
        ("reopened", "bad bold") if incident.reopened else signs.STATES[incident.state],
    ]


def _risk(incident: Incident) -> Cell:
    if not (known := incident.prediction):
        return "", ""
    if not known.beyond_chance:
        return known.shares, "muted"
    return f"{known.shares} ", "bad bold" if known.correlation > 0 else ""


def _occurrences(job: Job, incident: Incident) -> list[Block]:
    found = occurrences(job.casefile, incident.fingerprint, limit=200)
    newest = f", of which the newest {len(found)}" if len(found) < incident.count else ""
    title = heading(
        "Seen",
        (f"{plural(incident.count, 'time')} in {plural(incident.sessions, 'session')}{newest}", "muted"),
    )
    rows = [
        row(
            (f"{clock.moment(o.at, '%m-%d %H:%M')}  " if o.dated else "", "faint"),
            (o.session_id, ""),
            (f"  step {o.step}  ", "accent"),
            (o.description, "muted"),
            place=Place(o.session_id, o.step, "why"),
        )
        for o in found
    ]
    return [title, *rows]
