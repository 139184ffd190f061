"""The sign and the style of each verdict, severity and state. Colour never stands alone."""

from forensics_tui.drawing.lines import Span

VERDICTS: dict[str, Span] = {
    "failed": ("✖", "bad"), "warning": ("▲", "warn"), "running": ("●", "accent"), "paused": ("‖", "warn"),
    "ok": ("○", "muted"),
}  # fmt: skip
OUTCOMES: dict[str, Span] = {"good": ("✓", "good"), "bad": ("✗", "bad")}
SEVERITIES: dict[str, Span] = {"HIGH": ("✖", "bad"), "MEDIUM": ("▲", "warn"), "LOW": ("•", "muted")}
STATUSES: dict[str, Span] = {
    "success": (" ", ""),
    "error": ("✗", "bad"),
    "timeout": ("✗", "bad"),
    "running": ("●", "accent"),
    "blocked": ("⊘", "warn"),
    "paused": ("‖", "warn"),
    "cancelled": ("–", "muted"),
    "unknown": ("?", "warn"),
    "unfinished": ("◌", "warn"),
}
STATES: dict[str, Span] = {
    "open": ("open", "bold"), "acknowledged": ("acknowledged", "accent"), "resolved": ("resolved", "good"),
    "false_alarm": ("false alarm", "muted"),
}  # fmt: skip
TONES = {"": "", "good": "good", "warn": "warn", "bad": "bad", "quiet": "faint"}
CLAIMS = {"contradicted": "✖", "supported": "✓", "unchecked": "?"}
CHECKS: dict[bool | None, Span] = {True: ("✓", "good"), False: ("✗", "bad"), None: ("?", "warn")}
BOOKMARK: Span = ("★", "warn")
NOTE: Span = ("✎", "accent")
CAUSE: Span = ("◆", "bad")

_KINDS = {
    "llm": "model", "tool": "tool", "agent": "accent", "handoff": "accent", "user": "bold", "final": "bold",
    "guardrail": "warn", "approval": "warn", "drift": "warn bold", "error": "bad", "gap": "warn bold",
    "unread": "warn bold", "model": "model", "answer": "bold", "guard": "warn", "ask": "warn", "run": "tool",
    "test": "tool bold", "edit": "accent bold", "write": "accent bold",
}  # fmt: skip


def standing(verdict: str, outcome: str | None) -> Span:
    """A session's sign. Where no rule fired, its scores may say how it went."""
    return OUTCOMES[outcome] if outcome and verdict == "ok" else VERDICTS[verdict]


def severity(name: str) -> Span:
    """Such as "✖ HIGH"."""
    sign, style = SEVERITIES[name]
    return f"{sign} {name}", style


def kind(name: str) -> Span:
    """A kind of operation."""
    return name, _KINDS.get(name, "muted")


def tokens(count: int | None) -> str:
    """Such as "9.1k"; empty if unknown."""
    if count is None:
        return ""
    if count < 1000:
        return str(count)
    return f"{count / 1000:.1f}k" if count < 999_950 else f"{count / 1e6:.1f}M"


def bar(share: float, width: int) -> str:
    """A share of `width` cells; anything above zero shows."""
    halves = max(round(min(share, 1) * width * 2), 1) if share > 0 else 0
    return "━" * (halves // 2) + "╸" * (halves % 2)
