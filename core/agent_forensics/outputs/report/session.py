"""The report on one session."""

import time
from collections.abc import Callable

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import explain
from agent_forensics.casefile import Casefile
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import duration, money, one_line
from agent_forensics.outputs.report import activity, drift, findings, integrity, story, timeline, triage
from agent_forensics.outputs.report.claims import checked_claims
from agent_forensics.outputs.report.document import VERDICT_TONES, Entry, Front, Report, sections
from agent_forensics.outputs.report.wording import count, listed, moment


def session_report(
    casefile: Casefile,
    session: Session,
    *,
    full: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Unless `full`, a long session is cut to the steps around its findings."""
    summary, explanation, found = session.summary(), explain(session), session.findings()
    shown = found if full else findings.most_telling(found)
    cited = story.cited_steps(session, explanation, shown)
    chain = integrity.check_chain(casefile, [session], progress)
    gaps = integrity.gaps_in(casefile, [session])
    review = triage.review_of(casefile, session)
    now = time.time()
    front = Front(
        "Session report", one_line(session.id, 200), verdict_word(summary.verdict).upper(),
        VERDICT_TONES[summary.verdict],
        one_line(explanation.summary, 600), _facts(summary), f"forensics-tui · {moment(now)}",
    )  # fmt: skip
    body = sections(
        ("What happened", integrity.alarm(chain) + story.what_happened(session, explanation, found)),
        (story.cause_title(explanation), story.likely_cause(session, explanation)),
        ("What to do", story.what_to_do(found)),
        ("Findings", findings.cards(session, found, shown, triage.states_of(casefile, session, shown))),
        ("Claims", checked_claims(explanation.claims, full)),
        ("Timeline", timeline.waterfall(session, found, cited, full)),
        ("Prompt drift", drift.changes(session, cited, full)),
        ("Guardrails", activity.guardrails(session, full)),
        ("Agents and handoffs", activity.agents(session, full)),
        ("Tool use", activity.tools(session, full)),
        ("Tokens and cost", activity.cost(session)),
        ("Key steps in detail", timeline.details(session, cited, full)),
        ("Investigator’s notes", triage.notes(review)),
        ("About this evidence", integrity.blocks(chain, gaps)),
    )
    data = {
        "session_id": session.id,
        "generated_at": now,
        "summary": front.summary,
        "totals": summary,
        "suspects": explanation.suspects,
        "guessing": explanation.guessing,
        "trails": explanation.trails,
        "claims": explanation.claims,
        "findings": findings.as_data(found),
        "false_alarms": findings.as_data(
            f for f in session.all_findings() if f.fingerprint in session.dismissed
        ),
        "notes": review.marks,
        "incidents": review.incidents,
        "completeness": gaps,
        "chain": chain,
    }
    return Report("session", session.id, summary.verdict, front, body, data)


def _facts(summary: SessionSummary) -> list[Entry]:
    started, ended = summary.started_at, summary.ended_at
    failed = f" ({summary.failed_tool_calls:,} failed)" if summary.failed_tool_calls else ""
    facts = {
        "Started": moment(started),
        "Duration": duration((ended - started) * 1000) if started and ended and ended > started else "",
        "Agents" if len(summary.agents) > 1 else "Agent": listed(summary.agents, 3),
        "Findings": findings.by_severity(summary.high, summary.medium, summary.low),
        "Steps": count(summary.events),
        "Model calls": count(summary.llm_calls),
        "Tool calls": count(summary.tool_calls) + failed,
        "Cost": money(summary.cost_usd),
    }
    return [Entry(name, text) for name, text in facts.items() if text]
