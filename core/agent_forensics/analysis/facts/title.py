"""A session's title: what was first asked for, without the greeting or the template around it."""

from collections.abc import Iterator
from itertools import islice

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.session.describe import field_of, label
from agent_forensics.messages import request_messages
from agent_forensics.model.text import one_line

WIDTH = 100
_READ = 20_000  # characters of a request
_TEMPLATED = 200  # a request shorter than this is taken as it stands
_GREETING = regex(
    r"(?i)(?:(?:hi|hiya|hello|hey|good (?:morning|afternoon|evening)|hola|bonjour|hallo|ciao|olá|你好)"
    r"(?: there| again| team)?(?:[,.!！，:]+\s*|\s*$))+"
)
_SUBJECT = r"(?:task|question|issue|query|request)(?: description| statement)?"
_LABEL = regex(rf"(?im)(?:^[ \t*]*|[.?!] )(?:user )?{_SUBJECT}\**:\**|^#+ (?:\w+ )?{_SUBJECT}:? *$")
_LEAD_IN = regex(
    r"(?i)(?:please )?(?:consider|solve|answer|read|complete) th(?:e following|is)\b[^:\n]{0,60}:"
)
_HIDDEN = regex(r"(?s)<!--.{0,2000}?-->|(?m:^[ \t]*</?[\w-]+>[ \t]*$)|(?m:^#+ )|\*\*")


def title_of(history: History) -> str:
    """Safe to show as it is, and empty if nothing on record says what the run was for."""
    greeting = ""
    for text in islice(_requests(history), 3):
        if title := _shorten(text):
            return title
        greeting = greeting or one_line(text, WIDTH)
    return greeting or next((label(op) for op in history.timeline.operations[:1] if op.kind == "span"), "")


def _requests(history: History) -> Iterator[str]:
    if history.brief:
        yield history.brief.text
    for turn in history.requests:
        yield turn.text
    for outermost in history.timeline.operations[:1]:
        if outermost.kind in ("agent", "span"):
            given = outermost.input
            asked = request_messages(given) or request_messages(field_of(given, "input"))
            yield from (text for text in asked if isinstance(text, str))


def _shorten(request: str) -> str:
    text = request[:_READ]
    if len(text) > _TEMPLATED and (labelled := _LABEL.search(text)):
        text = text[labelled.end() :]
    text = _HIDDEN.sub("", text[: WIDTH * 30]).strip()
    for opening in (_GREETING, _LEAD_IN):
        if found := opening.match(text):
            text = text[found.end() :].lstrip()
    first = text.partition("\n")[0].strip()
    # A first line that is very short, or that leads on to the next, does not say enough by itself.
    return one_line(text if len(first) < 12 or first.endswith((":", ",")) else first, WIDTH)
