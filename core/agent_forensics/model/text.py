"""Recorded text and figures, made safe and short enough to show."""

import re
from typing import Any

import msgspec

# C0 and C1 controls, line separators, and the marks that reorder or hide text.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # JSON allows these; terminals obey them
_DATA_URI = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[\w=-]+){0,4};base64,([A-Za-z0-9+/=]{256,})")


def visible(text: str) -> str:
    """Makes control characters visible and inert. All recorded text passes here on its way to a person."""
    if "base64," in text:
        text = _DATA_URI.sub(lambda uri: f"<{uri[1]}, {size((uri.end(2) - uri.start(2)) * 3 // 4)}>", text)
    return _UNSAFE.sub(_picture, text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 120) -> str:
    """`visible` text on one line, cut to `width` characters."""
    start = text[: width + 8]
    if start.isprintable() and "  " not in start and "data:" not in start and width > 1:  # nearly all text
        line = start.strip()
        return line if len(line) <= width else line[: width - 1] + "…"
    # A data URI's size needs all of it; other text is cut first, so that a huge value costs little.
    head = text if "base64," in text[: width * 2] else text[: width * 8]
    line = " ".join(visible(head)[: width * 8].split())
    return line if len(line) <= width and len(head) == len(text) else line[: width - 1] + "…"


def to_json(value: Any, indent: int = 0) -> str:
    """Data or dataclasses as JSON that is inert on a terminal, on one line unless indented."""
    encoded = msgspec.json.encode(value)
    text = (msgspec.json.format(encoded, indent=indent) if indent else encoded).decode()
    if text.isascii() and "\x7f" not in text:  # far quicker than the search
        return text
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def size(count: float) -> str:
    """Bytes, as people read them."""
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def duration(ms: float | None) -> str:
    """A length of time; empty if unknown."""
    if ms is None:
        return ""
    if ms < 1000:
        return f"{ms:.0f} ms" if ms >= 1 else "<1 ms"
    if ms < 60_000:
        return f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes}m {seconds:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def money(usd: float | None) -> str:
    """US dollars, with enough digits for one model call; empty if unknown."""
    if usd is None:
        return ""
    return f"${usd:,.2f}" if usd >= 0.1 or usd == 0 else f"${usd:.4f}"


def plural(count: int, noun: str) -> str:
    """A count with its noun, such as "1 event" or "1,200 events"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
