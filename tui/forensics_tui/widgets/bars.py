"""The top line, about the file, and the one that covers the footer with a message or a job's progress."""

import time

from agent_forensics.errors import MissingFileError
from agent_forensics.model.text import plural
from agent_forensics.store.verify import Verification
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cut, fit, joined, spread, styled, width_of, wrap
from forensics_tui.widgets.canvas import Canvas


class TopBar(Canvas):
    def draw(self) -> list[Line]:
        app = self.investigator
        name = cut([(app.source.name, "bold")], max(self.columns // 4, 12))
        left: Line = ((" forensics ", "brand"), (" ", ""), *name)
        right: Line = (self._chain(), (" ", ""))
        facts = [fact for fact in (self._pulse(), *self._alarms(), *self._counts()) if fact[0]]
        while len(facts) > 1 and width_of((*left, *right, *facts)) + 3 * len(facts) >= self.columns:
            facts.pop()
        line = spread((*left, ("   ", ""), *joined(facts, "   ")), right, self.columns)
        return [tuple(span if span[1] == "brand" else (span[0], f"{span[1]} bar") for span in line)]

    def _pulse(self) -> Span:
        app = self.investigator
        overview, mirror = app.overview, app.source.mirror
        if overview.trouble:
            return (
                ("○ waiting", "warn")
                if isinstance(overview.trouble, MissingFileError)
                else ("✖ unreadable", "bad")
            )
        if mirror and (status := mirror.status()).loading:
            return f"importing {status.done / max(status.total, 1):.0%}", "warn"
        if rate := overview.rate:
            return f"● LIVE {max(rate, 1):,.0f}/s", "good bold"
        return ("○ listening" if app.source.receiver else "○ quiet"), "muted"

    def _alarms(self) -> list[Span]:
        app = self.investigator
        listing, mirror, alarms = app.overview.listing, app.source.mirror, []
        if listing and not listing.progress.complete:
            alarms.append(
                (f"indexing {min(listing.progress.done / max(listing.progress.total, 1), 0.99):.0%}", "warn")
            )
        if listing and listing.waiting:
            alarms.append((f"▲ {plural(listing.waiting, 'event')} not yet stored", "warn"))
        if mirror and (problems := mirror.status().problems):
            alarms.append((f"▲ {plural(len(problems), 'import problem')}", "warn"))
        if app.source.config_problem:
            alarms.append(
                (f"▲ {app.source.config_path.name} has a problem ({app.keymap.first('help')})", "bad")
            )
        return alarms

    def _counts(self) -> list[Span]:
        app = self.investigator
        overview, counts = app.overview, []
        if overview.incidents is not None:
            count = sum(incident.state == "open" for incident in overview.incidents)
            so_far = "" if overview.incidents_complete else " so far"
            counts.append((plural(count, "open incident") + so_far, "bad" if count else "muted"))
        if listing := overview.listing:
            counts.append(
                (plural(listing.total, "session") + ("" if listing.progress.complete else " so far"), "muted")
            )
        if app.source.receiver:
            counts.append((f"OTLP on {app.source.receiver.url}", "muted"))
        return counts

    def _chain(self) -> Span:
        app = self.investigator
        result, head = app.overview.verification, app.overview.head
        if app.source.mirror:
            return "temporary copy", "muted"
        if not head or not app.source.file or not isinstance(result, Verification):
            return "", ""
        if not result.ok:
            return f"chain ✖ BROKEN ({app.keymap.first('verify')})", "bad bold"
        return (
            ("chain ✓", "good")
            if result.head == head.link
            else (f"chain ✓ to event {result.events:,}", "muted")
        )


class StatusBar(Canvas):
    """A message stays until the next key is pressed."""

    def height_at(self, columns: int) -> int:
        """Zero when there is nothing to say."""
        return len(self._lines(columns))

    def draw(self) -> list[Line]:
        return [styled(fit(line, self.columns), "bar") for line in self._lines(self.columns)]

    def _lines(self, columns: int) -> list[Line]:
        return self._message(columns) or self._progress()

    def _message(self, columns: int) -> list[Line]:
        message = self.investigator.message
        if not message:
            return []
        sign = {"bad": " ✗ ", "good": " ✓ ", "warn": " ▲ "}.get(message[1], " ")
        return wrap([message], columns - 1, ((sign, message[1]),))[:4]

    def _progress(self) -> list[Line]:
        job = self.investigator.running_job
        if not job or not job.slow:
            return []
        meter: Line = ((f"{time.monotonic() - job.started:.0f} s", "muted"),)
        if job.share is not None:
            done = signs.bar(job.share, 20)
            meter = ((done, "accent"), ("─" * (20 - len(done)), "border"), (f" {job.share:.0%}", ""))
        stop = self.investigator.keymap.first("back")
        return [((f" {job.label}… ", "bold"), *meter, (f"   {stop}", "key"), (" stop", "muted"))]
