"""What stands above a session's rows: what was asked, what went wrong and why, and what was changed."""

import re

from agent_forensics.model.findings import verdict_word
from agent_forensics.model.text import duration, money
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cut, joined, width_of, wrap
from forensics_tui.views import Loading, SessionView


def session_title(view: SessionView, width: int) -> Line:
    """The verdict always fits, and the title has the greater part of the rest."""
    summary, outcome = view.summary, view.insight.labels.outcome
    sign, style = signs.VERDICTS[summary.verdict]
    began, ended = summary.started_at, summary.ended_at
    if ended is not None and view.live:
        ended = max(ended, clock.now())
    used = summary.input_tokens, summary.output_tokens
    verdict = f"{sign} {verdict_word(summary.verdict).upper()}", f"{style} bold"
    scored = (
        (f"{signs.OUTCOMES[outcome][0]} {outcome} outcome", signs.OUTCOMES[outcome][1])
        if outcome
        else ("", "")
    )
    if view.loading:  # its verdict, length and cost are not known yet
        return _while_loading(view, view.loading, width)
    room = max(width - width_of(joined([verdict, scored])) - 3, 8)
    facts: list[Span] = [
        *cut([(summary.title or view.id, "bold")], max(room - 30, min(room, 56))),
        verdict,
        scored,
        (summary.activity if summary.activity not in ("idle", summary.verdict) else "", "accent"),
        ("" if began is None or ended is None else duration((ended - began) * 1000), "muted"),
        (f"{signs.tokens(sum(filter(None, used)))} tokens" if used != (None, None) else "", "muted"),
        (money(summary.cost_usd), "muted"),
        (clock.moment(summary.started_at, "%Y-%m-%d %H:%M UTC"), "faint"),
        (view.rows.model, "faint"),
    ]
    while len(facts) > 2 and width_of(joined(facts)) > width:
        facts.pop()
    return joined(facts)


def _while_loading(view: SessionView, loading: Loading, width: int) -> Line:
    read = view.summary.events
    doing, done = ("READING", read) if read < loading.steps else ("CHECKING", loading.judged)
    state = f"{doing} {100 * done // loading.steps}%", "accent bold"
    title = cut([(view.summary.title or view.id, "bold")], max(min(width - 16, 56), 8))
    return cut(joined([*title, state, ("no verdict yet", "muted")]), width)


def session_heading(view: SessionView, width: int, height: int, changes_key: str) -> list[Line]:
    """As much as a pane of this height can spare."""
    if height < 7:
        return []
    labels = view.insight.labels.summary() if height >= 12 else ""
    lines = [cut([(labels, "muted")], width)] if labels else []
    lines += _diagnosis(view, width, height)
    if view.insight.changed and height >= 9:
        insight = view.insight
        said = [(f"{insight.changed}.", ""), (insight.tested, signs.CHECKS[insight.passing][1])]
        if sum(len(words) for words, _ in said) > width * (1 + (height >= 12)) - 12:
            said.reverse()  # the end will be cut off, and the tests matter most
        changes = wrap(joined([*said, (f"({changes_key})", "faint")], " "), width, (("± ", "accent"),))
        lines += _at_most(changes, 1 + (height >= 12), width)
    cause = view.insight.cause
    named: Line = ()
    if cause and not view.insight.self_evident and height < 14:
        named = ((f"{signs.CAUSE[0]} Cause: step {cause.step} ", "bad bold"),)
    ruled = lines and height >= 12 and (named or height >= 14)
    return [*lines, (*named, ("─" * (width - width_of(named)), "border"))] if ruled else lines


def _diagnosis(view: SessionView, width: int, height: int) -> list[Line]:
    summary, cause = view.summary, view.insight.cause
    if not (summary.high or summary.medium):
        return []
    sign, style = signs.VERDICTS[summary.verdict]
    headline = f"So far: {summary.headline}" if view.loading else summary.headline
    most = 3 if height >= 14 else 2 if height >= 9 else 1
    lines = _at_most(wrap([(headline[:600], "bold")], width, ((f"{sign} ", style),)), most, width)
    if cause and not view.insight.self_evident and height >= 14:
        names_step = re.search(rf"\bat step {cause.step}\b", cause.reason[:100])
        lead = "Cause: " if names_step else f"Cause: step {cause.step}. "
        said = [(lead, "bad bold"), ("" if cause.reason == summary.headline else cause.reason[:600], "")]
        lines += _at_most(wrap(said, width, ((f"{signs.CAUSE[0]} ", "bad"),)), 2 + (height >= 20), width)
    return lines


def _at_most(lines: list[Line], most: int, width: int) -> list[Line]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], cut((*lines[most - 1], *lines[most][1:], ("…" * width, "")), width)]
