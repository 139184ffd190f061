"""What was said, with the work between the turns in a line."""

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line, plural
from agent_forensics.outputs.report.document import SEVERITY_TONES, Block, Entries, Entry, Paragraph, Quote
from agent_forensics.outputs.report.wording import as_text, left_out, step_entries
from agent_forensics.view.conversation import Said, Work, conversation

_WHOLE = 30  # a conversation of up to this many messages is shown whole
_FIRST, _LAST, _FLAGGED = 6, 10, 8
_MESSAGE_CHARS, _PROMPT_CHARS, _FULL_CHARS = 1500, 600, 50_000
_STEPS = 4  # of those between two messages


def blocks(session: Session, full: bool) -> list[Block]:
    """Of a long conversation: both ends, and the messages with findings, each with the one before it."""
    parts = list(conversation(session))
    said = [at for at, part in enumerate(parts) if isinstance(part, Said)]
    if not said:
        return []
    wanted = set(said)
    if len(said) > _WHOLE and not full:
        flagged = [n for n, at in enumerate(said) if parts[at].findings][:_FLAGGED]
        wanted = {*said[:_FIRST], *said[-_LAST:], *(said[max(n - b, 0)] for n in flagged for b in (0, 1))}
    found: list[Block] = []
    skipped = 0
    for at, part in enumerate(parts):
        if isinstance(part, Work):
            found += _work(session, part, full) if not at or at - 1 in wanted else []
        elif at in wanted:
            found += [Paragraph(f"… {plural(skipped, 'message')} not shown", tone="quiet")] * bool(skipped)
            found += _message(part, full)
            skipped = 0
        else:
            skipped += 1
    return found + left_out(len(said) - len(wanted), "message")


def _message(said: Said, full: bool) -> list[Block]:
    most = _FULL_CHARS if full else _PROMPT_CHARS if said.role == "system" else _MESSAGE_CHARS
    text = "\n".join([as_text(said.text.strip(), most), *(f"({extra})" for extra in said.extras)])
    quote = Quote(f"{said.speaker}, step {said.step}", text, "info" if said.role == "user" else "")
    return [quote, Entries(_flags(said.findings))] if said.findings else [quote]


def _work(session: Session, work: Work, full: bool) -> list[Block]:
    """The steps themselves if they are few, and otherwise their count with those that stand out."""
    few = len(work.operations) <= 2
    shown = [operation for operation in work.operations if few or work.stands_out(operation)]
    if not full:
        chosen = set(sorted(shown, key=lambda operation: operation not in work.findings)[:_STEPS])
        shown = [operation for operation in shown if operation in chosen]
    entries = [] if few else [Entry(f"Steps {work.step}–{work.operations[-1].step}", work.summary, "quiet")]
    for operation in shown:
        entries += step_entries(session, [operation]) + _flags(work.findings.get(operation, []))
    return [Entries(entries)]


def _flags(findings: list[Finding]) -> list[Entry]:
    return [
        Entry(
            "Finding",
            one_line(f.description, 300),
            SEVERITY_TONES[f.severity],
            lead=f"{pattern_title(f.type)}.",
        )
        for f in findings[:_STEPS]
    ]
