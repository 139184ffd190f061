"""What is posted for some findings. Recorded text in a message can mention nobody and link nowhere."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from agent_forensics.analysis.patterns import finding_dict, pattern_title
from agent_forensics.capture.values import snapshot
from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.text import one_line, plural

Alert = dict[str, Any]
Service = Literal["slack", "discord", "generic"]

_LISTED = 10
_ATTACHED = 100
_LISTING_UNITS = 1750  # Discord takes 2,000 characters
_SUPPRESS_EMBEDS = 1 << 2
_LOOKALIKES = str.maketrans("<>@", "‹›＠")
_LINKING = re.compile(r":(?=//)|(?<=\w)\.(?=[^\W\d]{2})|(?<=\d)\.(?=\d+\.\d)")
_DISCORD_MARKUP = re.compile(r"[\\*_~`|\[\]]")


def alert_of(session_id: str, finding: Finding) -> Alert:
    """A copy of a finding as `classify()` returns it, in plain values, with its session."""
    return {"session_id": session_id, **snapshot(finding_dict(finding))}


def headline(alert: Alert) -> str:
    """An alert in one line."""
    where = f"{one_line(alert['session_id'], 80)}, step {alert['step']}"
    title = one_line(pattern_title(alert["type"]), 60)
    return f"{alert['severity']}: {title} in {where}. {one_line(alert['description'], 260)}"


def payload(service: Service, alerts: list[Alert], dropped: Counter[str]) -> dict[str, Any]:
    """One message with the worst alerts. `dropped` counts by severity those that could not be kept."""
    worst = sorted(alerts, key=lambda alert: -SEVERITY_RANK[alert["severity"]])
    if service == "discord":
        content = _message(worst, dropped, lambda line: _DISCORD_MARKUP.sub(r"\\\g<0>", line))
        return {"content": content, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}
    text = _message(worst, dropped, lambda line: line.replace("&", "&amp;"))
    if service == "slack":
        return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    attached = worst[:_ATTACHED]
    return {"text": text, "failures": attached, "held_back": len(worst) - len(attached) + dropped.total()}


def _message(alerts: list[Alert], dropped: Counter[str], escape: Callable[[str], str]) -> str:
    lines, room = [], _LISTING_UNITS
    for alert in alerts[:_LISTED]:
        line = "• " + escape(_LINKING.sub(r"[\g<0>]", headline(alert).translate(_LOOKALIKES)))
        room -= len(line.encode("utf-16-le")) // 2 + 1
        if room < 0:
            break
        lines.append(line)
    held = dropped + Counter(alert["severity"] for alert in alerts[len(lines) :])
    if held:
        counts = ", ".join(f"{held[severity]:,} {severity}" for severity in SEVERITY_RANK if held[severity])
        lines.append(f"Held back {held.total():,} more ({counts}). Run forensics incidents to see them.")
    return "\n".join([f"Agent forensics: {plural(len(alerts) + dropped.total(), 'new finding')}", *lines])
