"""The report on one session."""

import time
from collections.abc import Callable

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import explain
from agent_forensics.casefile import Casefile
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import duration, money, one_line
from agent_forensics.outputs.report import (
    activity,
    changes,
    claims,
    conversation,
    drift,
    findings,
    integrity,
    steps,
    story,
    timeline,
    triage,
)
from agent_forensics.outputs.report.document import VERDICT_TONES, Entry, Front, Report, sections
from agent_forensics.outputs.report.wording import count, listed, moment
from agent_forensics.view.changes import Changes, changes_of
from agent_forensics.view.claims import claims as claims_in


def session_report(
    casefile: Casefile,
    session: Session,
    *,
    full: bool = False,
    note: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Unless `full`, a long session is cut to the steps around its findings. A `note` opens it."""
    summary, explanation, found = session.summary(), explain(session), session.findings()
    shown = found if full else findings.most_telling(found)
    cited = story.cited_steps(session, explanation, shown)
    chain = integrity.check_chain(casefile, [session], progress)
    gaps = integrity.gaps_in(casefile, [session])
    review = triage.review_of(casefile, session)
    now = time.time()
    front = Front(
        "Session report", one_line(summary.title or session.id, 200), verdict_word(summary.verdict).upper(),
        VERDICT_TONES[summary.verdict], one_line(explanation.summary, 600),
        _facts(summary, casefile.labels_of(session.id).summary()), f"forensics-tui · {moment(now)}",
    )  # fmt: skip
    changed, noted = changes_of(session), triage.noted_steps(session, review)
    telling = [operation for operation in cited if operation not in noted and (found or full)]
    body = sections(
        ("Warning", integrity.alarm(chain)),
        ("Investigator’s notes", triage.notes(review, note)),
        ("Noted steps", list(noted.values())),
        ("What happened", story.what_happened(session, explanation, found, _turning_steps(changed))),
        story.likely_cause(session, explanation),
        ("What to do", story.what_to_do(found)),
        ("Claims", claims.blocks(claims_in(session), full)),
        ("Changes", changes.blocks(changed, full)),
        ("Findings", findings.cards(session, found, shown, triage.states_of(casefile, session, shown))),
        ("Conversation", conversation.blocks(session, full)),
        ("Timeline", timeline.waterfall(session, found, [*noted, *cited], full)),
        ("Prompt drift", drift.changes(session, cited, full)),
        ("Guardrails", activity.guardrails(session, full)),
        ("Agents and handoffs", activity.agents(session, full)),
        ("Tool use", activity.tools(session, full)),
        ("Tokens and cost", activity.cost(session)),
        ("Key steps in detail", steps.cited_cards(session, telling, full)),
        ("About this evidence", integrity.blocks(chain, gaps)),
    )
    data = {
        "session_id": session.id,
        "title": summary.title,
        "generated_at": now,
        "summary": front.summary,
        "totals": summary,
        "suspects": explanation.suspects,
        "guessing": explanation.guessing,
        "trails": explanation.trails,
        "claims": explanation.claims,
        "changes": changed,
        "findings": findings.as_data(found),
        "false_alarms": findings.as_data(
            f for f in session.all_findings() if f.fingerprint in session.dismissed
        ),
        "note": note,
        "notes": review.marks,
        "incidents": review.incidents,
        "completeness": gaps,
        "chain": chain,
    }
    return Report("session", session.id, summary.verdict, front, body, data)


def _turning_steps(changed: Changes) -> list[int]:
    """The last test run, the last edit of each of the last files, and the last other changes."""
    edits = sorted(file.steps[-1] for file in changed.files if file.lasts)
    return (
        [run.step for run in changed.tests[-1:]] + edits[:-4:-1] + [e.step for e in changed.effects[:-4:-1]]
    )


def _facts(summary: SessionSummary, labels: str) -> list[Entry]:
    started, ended = summary.started_at, summary.ended_at
    failed = f" ({summary.failed_tool_calls:,} failed)" if summary.failed_tool_calls else ""
    facts = {
        "Session": one_line(summary.session_id, 200) if summary.title else "",
        "Started": moment(started),
        "Duration": duration((ended - started) * 1000) if started and ended and ended > started else "",
        "Agents" if len(summary.agents) > 1 else "Agent": listed(summary.agents, 3),
        "Findings": findings.by_severity(summary.high, summary.medium, summary.low),
        "Steps": count(summary.events),
        "Model calls": count(summary.llm_calls),
        "Tool calls": count(summary.tool_calls) + failed,
        "Cost": money(summary.cost_usd),
        "Tags and scores": one_line(labels, 200),
    }
    return [Entry(name, text) for name, text in facts.items() if text]
