"""An operation as a row that leads with what matters: the command, the path, the words or the error."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts.checks import tally_of
from agent_forensics.analysis.facts.edits import Edit
from agent_forensics.analysis.facts.tools import Doings, doings_of
from agent_forensics.analysis.session.describe import brief, field_of, gist, label, response_of, unpacked
from agent_forensics.analysis.words import name_words
from agent_forensics.messages import text_of
from agent_forensics.model.alignment import blocks
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, plural

Tone = Literal["", "good", "warn", "bad", "quiet"]

_KINDS = {
    "llm": "model", "final": "answer", "decision": "decide", "guardrail": "guard", "approval": "ask",
    "other": "event",
}  # fmt: skip
STATES: dict[str, tuple[str, Tone]] = {
    "running": ("…", "quiet"), "unfinished": ("never finished", "warn"), "cancelled": ("cancelled", "quiet"),
    "blocked": ("blocked", "warn"), "paused": ("waiting for approval", "warn"),
    "unknown": ("outcome unknown", "warn"), "timeout": ("timed out", "bad"), "error": ("failed", "bad"),
}  # fmt: skip
# A tool whose name has only these words says no more than "read" does.
_PLAIN_READERS = frozenset({"read", "view", "open", "cat", "file", "files", "str", "replace", "editor"})
_WORKSPACE = re.compile(r"(?:Workspace Directories:\*\*\n +- |working in the directory: )(.+)")  # Gemini CLI
_TAG_LINE = re.compile(r"(?m)^</?[a-z_-]+>$")
_OPENING = 30  # operations in which a session says where it works
_WIDTH = 240
_COUNTED = 20_000  # characters of an edit; a row must not wait for the diff of more


class Row(NamedTuple):
    """Every text is safe to show as it is."""

    kind: str  # a word, such as "run", "edit" or "answer"
    lead: str = ""  # the command, the path or the tool
    given: str = ""  # the arguments, or the words
    outcome: str = ""
    tone: Tone = ""  # of the outcome

    def fitted(self, width: int) -> "Row":
        """The row in about so many characters. A failure is the last thing to be cut."""
        least = min(len(self.outcome), max(width * 3 // 5, 14) if self.tone else width // 4 * (width > 50))
        room = width - (least + 3 if least else 0)
        lead = _shortened(self.lead, max(room, 12), path=self.kind in ("read", "edit", "write"))
        spare = room - len(lead) - bool(lead)
        given = one_line(self.given, spare) if spare >= min(len(self.given), 6) and self.given else ""
        return self._replace(lead=lead, given=given)

    def text(self, width: int = _WIDTH) -> str:
        """All but the kind, such as `pytest -q → 2 failed`."""
        _, lead, given, outcome, _ = self.fitted(width)
        return one_line(f"{lead} {given} {'→ ' * bool(outcome)}{outcome}", width)


class Rows(NamedTuple):
    """Makes the rows of one session. It holds nothing that changes, so any thread may use it."""

    config: Config
    folder: str = ""  # paths inside it are shown without it
    model: str = ""  # the first that was called; only others are named in their rows
    over: bool = False

    @classmethod
    def of(cls, session: Session) -> "Rows":
        opening = session.operations[:_OPENING]
        model = next((each.name for each in opening if each.kind == "llm"), "")
        return cls(session.config, folder_of(session), model, session.over)

    def status(self, operation: Operation) -> str:
        """A call that is still open when its session is over will never finish."""
        return "unfinished" if self.over and operation.status == "running" else operation.status

    def row(self, operation: Operation) -> Row:
        if operation.kind == "tool":
            return self._call(operation)
        if operation.kind == "llm":
            return self._model(operation)
        kind = kind_word(operation.kind)
        if operation.kind in ("agent", "span", "other"):
            outcome, tone = self._trouble(operation) or (brief(unpacked(operation.output), _WIDTH), "")
            return Row(kind, label(operation), brief(operation.input, _WIDTH), outcome, tone)
        words = field_of(operation.input, "content") if operation.kind == "user" else None
        if isinstance(words, str) and words.startswith("<") and (bare := _untagged(words)):
            return Row(kind, label(operation), self._short(bare))
        return Row(kind, label(operation), self.relative(gist(operation, _WIDTH), whole=False))

    def doings(self, call: Operation) -> Doings:
        return doings_of(call.name, call.input, call.output, self.config, call.detail("effect"))

    def relative(self, text: str, *, whole: bool = True) -> str:
        """A text without the working folder in its paths. With `whole`, the folder itself becomes a dot."""
        if not self.folder:
            return text
        return "." if whole and text == self.folder else text.replace(f"{self.folder}/", "")

    def _trouble(self, operation: Operation) -> tuple[str, Tone] | None:
        words, tone = STATES.get(self.status(operation), ("", ""))
        return (self._short(operation.failure or words), tone) if words else None

    def _model(self, call: Operation) -> Row:
        response, requests = response_of(call), field_of(call.output, "tool_calls")
        said = one_line(text_of(response[:8] if isinstance(response, list) else response), _WIDTH)
        name = label(call) if call.name != self.model or not said else ""
        if trouble := self._trouble(call):
            return Row("model", label(call), said, *trouble)
        if isinstance(requests, list) and requests and not said:
            names = [str(field_of(request, "name") or "a tool") for request in requests[:50]]
            return Row("model", name, "", one_line(f"calls {counted(names)}", _WIDTH), "quiet")
        return Row("model", name, said or brief(response, _WIDTH) or _omission(call))

    def _call(self, call: Operation) -> Row:
        doings, trouble = self.doings(call), self._trouble(call)
        if doings.script and doings.commands:
            return self._command(call, doings, trouble)
        if doings.edits:
            paths = ", ".join(dict.fromkeys(self.relative(edit.path) for edit in doings.edits[:50]))
            kind = "write" if all(edit.whole for edit in doings.edits) else "edit"
            return Row(kind, one_line(paths, _WIDTH), "", *(trouble or (_size(call, doings.edits), "")))
        if doings.shown and _PLAIN_READERS.issuperset(name_words(call.name)):
            text = _printed(call.output)
            lines = plural(text.rstrip("\n").count("\n") + 1, "line") if text else self._result(call)
            return Row("read", self._short(doings.shown[0]), "", *(trouble or (lines, "")))
        given = self.relative(brief(call.input, _WIDTH)) or _omission(call)
        return Row("tool", label(call), given, *(trouble or (self._result(call), "")))

    def _command(self, call: Operation, doings: Doings, trouble: tuple[str, Tone] | None) -> Row:
        script = doings.script.lstrip()
        if self.folder:
            script = script.removeprefix(f"cd {self.folder} && ")
        first, _, more = script.strip().partition("\n")
        lead = self._short(first) + " …" * bool(more)
        tests = any(deed.effect == "test" and deed.verb == "test" for deed in doings.deeds)
        reads = doings.deed.effect == "read"
        kind = "test" if tests else "edit" if doings.edits else "read" if reads else "run"
        # A pipe hides a runner's exit code, so its own summary counts for more.
        if tests and (tally := tally_of(call.output)) and not (tally.ok and trouble):
            return Row(kind, lead, "", str(tally), "good" if tally.ok else "bad")
        if trouble and call.failed and (last := _last_line(call.output)) and trouble[0].startswith("exit "):
            trouble = self._short(f"{trouble[0]}: {last}"), trouble[1]
        return Row(kind, lead, "", *(trouble or (self._result(call), "")))

    def _result(self, call: Operation) -> str:
        output = call.output
        if isinstance(output, dict) and "exit_code" in output:
            output = output.get("output")
        output = unpacked(output)
        return self.relative(brief(_untagged(output) if isinstance(output, str) else output, _WIDTH))

    def _short(self, text: str) -> str:
        return one_line(self.relative(text[: _WIDTH * 8]), _WIDTH)


def folder_of(session: Session) -> str:
    """The folder that the agent worked in, if the record says."""
    for operation in session.operations[:_OPENING]:
        if operation.kind == "context" and isinstance(folder := field_of(operation.input, "cwd"), str):
            return folder.rstrip("/")
        told = field_of(operation.input, "content") if operation.kind == "context" else None
        if isinstance(told, str) and (found := _WORKSPACE.search(told[:2000])):
            return found[1].rstrip("/")
    return ""


def kind_word(kind: str) -> str:
    """What a person calls an operation of this kind."""
    return _KINDS.get(kind, kind)


def counted(names: list[str]) -> str:
    """Each name once, as in `Read ×3, Edit`."""
    counts = Counter(names)
    return ", ".join(name if count == 1 else f"{name} ×{count:,}" for name, count in counts.items())


def counts_text(added: int | None, removed: int | None) -> str:
    """Lines added and removed, without a count that is unknown."""
    known = (f"{sign}{n:,}" for sign, n in (("+", added), ("−", removed)) if n is not None)
    return " ".join(known) if added or removed else ""


def _size(call: Operation, edits: Sequence[Edit]) -> str:
    """The lines that a call added and removed, by its recorded diffs or else by its arguments."""
    changes = field_of(call.output, "changes")
    diffs = [field_of(change, "diff") for change in changes] if isinstance(changes, list) else []
    if diffs and all(isinstance(diff, str) and diff.startswith("@@") for diff in diffs):
        return counts_text(*(sum(diff.count(f"\n{sign}") for diff in diffs) for sign in "+-"))
    if any(edit.every for edit in edits) or sum(len(e.old or "") + len(e.new) for e in edits) > _COUNTED:
        return ""
    added = removed = 0
    for edit in edits:
        for same, before, after in blocks((edit.old or "").splitlines(), edit.new.splitlines()):
            added, removed = added + len(after) * (not same), removed + len(before) * (not same)
    return counts_text(added, None if any(edit.old is None for edit in edits) else removed)


def _omission(operation: Operation) -> str:
    return f"({operation.omitted})" if operation.omitted else ""


def _printed(output: Any) -> str:
    text = output.get("output") if isinstance(output, dict) else output
    return text if isinstance(text, str) else ""


def _untagged(text: str) -> str:
    """The start of a text, without the lines that are only a tag, such as `<output>`."""
    return _TAG_LINE.sub("", text[: _WIDTH * 16]).strip() if text.startswith("<") else text


def _last_line(output: Any) -> str:
    """Where a program says what went wrong. A line that is only a tag says nothing."""
    lines = (line.strip() for line in reversed(_printed(output)[-2000:].splitlines()))
    return next((line for line in lines if line and not (line[0] == "<" and " " not in line)), "")


def _shortened(text: str, width: int, *, path: bool) -> str:
    """A path keeps its end."""
    if len(text) <= width:
        return text
    return "…" + text[1 - width :] if path and " " not in text else one_line(text, width)
