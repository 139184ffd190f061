"""How a program introduces the summary that it puts in place of earlier messages."""

from agent_forensics.analysis.expressions import regex

_SUMMARY = regex(
    r"(?i)\b(?:conversation|context|history|session|messages)\b.{0,40}\b(?:compact|summari[sz]ed|condensed|compressed)"
    r"|\bsummary of (?:the |our )?(?:\w+ )?(?:conversation|session|messages|context|work so far)"
    r"|^\W*(?:conversation|context|session|compaction)[ _]summary|continue[ds] (?:from )?(?:an?"
    r"|the) (?:previous|earlier) "
    r"(?:conversation|session)|ran out of context"
    r"|^<\w*(?:snapshot|summary)>"
)


def is_summary(text: str) -> bool:
    opening = text[:200].lower()
    return ("summar" in opening or "co" in opening or "snapshot" in opening) and _SUMMARY.occurs_in(opening)
