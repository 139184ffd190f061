"""Makes a case of a session."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_forensics.analysis.assessment import Session, worst_of
from agent_forensics.capture.encoder import Encoder
from agent_forensics.capture.redaction import Redaction
from agent_forensics.capture.session_secrets import SessionSecrets
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.regression import file
from agent_forensics.regression.file import CaseFile, Step
from agent_forensics.regression.source import source_of, start_of
from agent_forensics.regression.verdict import Checks, is_named
from agent_forensics.replay.plain_tools import asked_by
from agent_forensics.replay.tape import calls_around

FOLDER = "tests/cases"
MOST_STEPS = 5000
STILL_IN_IT = "Secrets are masked, but names, street addresses and what was said are not."

# A replay cannot raise these: they come from a reviewer, a bill, the provider or the record's own gaps.
_NOT_REPLAYED = (
    "MODEL_REVIEW", "COST_OVER_THRESHOLD", "RETRIED", "UNREAD_CONTENT", "DETECTOR_ERROR", "RULE_UNDECIDED",
    "NEVER_FINISHED", "USER_OBJECTED",
)  # fmt: skip


@dataclass
class Draft:
    """A case that is ready to be written."""

    texts: dict[Path, str]
    test: Path
    checks: Checks
    to_do: str  # what the user must still write in the test, if anything

    @property
    def in_the_way(self) -> list[Path]:
        return [path for path in self.texts if os.path.lexists(path)]

    @property
    def command(self) -> str:
        return shlex.join(["pytest", str(self.test)])

    @property
    def summary(self) -> str:
        """When the test fails, and what it still needs."""
        if self.checks == Checks():
            fails = "No finding says what went wrong, so it fails until the tool calls or the answer change."
        elif self.checks.findings:
            fails = f"It fails while the agent's run has {' or '.join(self.checks.findings)}."
        else:
            fails = "It fails until the agent's run passes those checks."
        return f"{fails} The test needs an edit first. {self.to_do}" if self.to_do else fails

    def write(self, *, replace: bool = False) -> None:
        if not replace and self.in_the_way:
            raise ForensicsError(f"{self.in_the_way[0]} exists: choose another --name, or pass --force")
        try:
            self.test.parent.mkdir(parents=True, exist_ok=True)
            for path, text in self.texts.items():
                with path.open("w" if replace else "x", encoding="utf-8", newline="\n") as stream:
                    stream.write(text)
        except OSError as error:
            raise ForensicsError(f"cannot write {error.filename or self.test}: {error.strerror}") from error


def draft(
    casefile: Casefile,
    session_id: str,
    folder: Path = Path(FOLDER),
    name: str = "",
    agent: str = "",
    checks: Checks | None = None,
    mask: Sequence[str] = (),
) -> Draft:
    """The project is the working folder. Without `checks`, the test is for the worst findings."""
    session = _short_session(casefile, session_id)
    labels = casefile.labels_of(session.id)
    calls = [it for it in session.operations if it.kind in ("llm", "tool") and not calls_around(it)]
    _check_replayable(calls)
    checks = checks if checks and checks != Checks() else Checks(_worst(session.findings()) or ())
    found = _findings_for(session, checks)
    speaker, last = calls[0].agent, session.operations[-1]
    crashed = last.kind == "error" and "traceback" in (last.start.error or {})
    scores = {key: [it, said] if (said := labels.comments[key]) else it for key, it in labels.scores.items()}
    case = CaseFile(
        file.FORMAT, session.id, session.events[0].timestamp[:10], _way_back(folder), speaker,
        [f"{it.severity} {_name_of(it)} at step {it.step}" for it in found[:20]], crashed,
        scores, labels.tags, _with_crashed_tool(file.steps_of(session.operations, speaker), session),
    )  # fmt: skip
    redacted = _redact(case, mask)
    recorded = file.operations_of(case.steps, case.agent)
    if not checks.findings and checks != Checks() and not any(checks.unmet(recorded)):
        raise ForensicsError("the recorded session passes these checks, so the test would not show its bug")
    trouble = min((step for finding in found[:1] for step in (finding.step, *finding.steps)), default=0)
    reaches = max((it.step for it in calls if (it.end_step or trouble) < trouble), default=calls[0].step)
    start = start_of(session, case, recorded, agent, redacted)
    name = (
        re.sub(r"[^a-z0-9]+", "_", (name or case.session).lower().removeprefix("test_"))[:60].strip("_")
        or "case"
    )
    path, test = folder / f"{name}.json", folder / f"test_{name}.py"
    texts = {path: file.spell(case), test: source_of(name, checks, reaches, start)}
    return Draft(texts, test, checks, start.to_do)


def _short_session(casefile: Casefile, session_id: str) -> Session:
    for _, progress in casefile.pages(session_id):
        if progress.total > MOST_STEPS:
            raise ForensicsError(f"a case holds at most {MOST_STEPS:,} steps, and this session has more")
    return casefile.session(session_id)


def _check_replayable(calls: list[Operation]) -> None:
    if not calls:
        raise ForensicsError("this session has no model or tool call, so there is nothing to replay")
    for call in calls:
        if call.omitted in ("sampled", "pruned", "erased"):
            raise ForensicsError(
                f"the content of step {call.step} was not kept ({call.omitted}), so it cannot be replayed. "
                "Choose a session that was recorded whole"
            )


def _worst(findings: list[Finding]) -> list[str]:
    telling = [it for it in findings if it.type not in _NOT_REPLAYED and it.severity != "LOW"]
    worst = worst_of(telling)
    return list(dict.fromkeys(_name_of(it) for it in telling if worst and it.severity == worst.severity))


def _name_of(finding: Finding) -> str:
    return f"{finding.type}:{finding.subject}" if finding.type == "POLICY_VIOLATED" else finding.type


def _findings_for(session: Session, checks: Checks) -> list[Finding]:
    findings = session.findings()
    for name in checks.findings:
        if not any(is_named(finding, name) for finding in findings):
            has = ", ".join(dict.fromkeys(map(_name_of, findings))) or "none"
            raise ForensicsError(f"this session has no {name} finding; it has {has}")
        if name.partition(":")[0].upper() in _NOT_REPLAYED:
            raise ForensicsError(
                f"a replay cannot raise {name}: say what to check with --says or --never-says"
            )
    return [finding for finding in findings if any(is_named(finding, name) for name in checks.findings)]


def _way_back(folder: Path) -> str:
    return Path(os.path.relpath(Path.cwd().resolve(), folder.resolve())).as_posix()


def _with_crashed_tool(steps: list[Step], session: Session) -> list[Step]:
    """A plain tool whose exception ended the program shows only in the traceback of that."""
    for before, last in zip(session.operations, session.operations[1:], strict=False):
        trace = str((last.start.error or {}).get("traceback")) if last.kind == "error" else ""
        for asked in asked_by(before) if trace else ():
            if f", in {asked.name}\n" in trace:
                error = steps[last.index].error
                steps[last.index] = Step(
                    last.step, "tool", asked.name, input=asked.arguments, error=error, status="error"
                )
    return steps


def _as_word(text: str) -> str:
    """A pattern for it in any case. RE2 knows the edges only of ASCII words."""
    first, last = (r"\b" * (it.isascii() and it.isalnum()) for it in (text[0], text[-1]))
    return first + r"\s+".join(map(re.escape, text.split())) + last


def _redact(case: CaseFile, mask: Sequence[str]) -> Callable[[Any], Any]:
    """The file goes into a repository, however the session was recorded. Returns what redacts more of it."""
    words = sorted(filter(None, map(str.strip, mask)), key=len, reverse=True)
    encoder = Encoder(Redaction({"MASKED": f"(?i){'|'.join(map(_as_word, words))}"} if words else ()))
    secrets = SessionSecrets(encoder.redactor)

    def each(change: Any) -> None:
        for step in case.steps:
            step.output = change(step.output, step.kind == "llm")
            for name in ("name", "type", "agent", "input", "error", "reasoning", "details"):
                setattr(step, name, change(getattr(step, name), False))
        for name in ("session", "agent", "findings", "scores", "tags"):
            setattr(case, name, change(getattr(case, name), False))

    def masked(value: Any, is_answer: bool) -> Any:
        secrets.learn("", value := encoder.answer(value) if is_answer else encoder.copy(value))
        return value

    each(masked)
    # Only now are all its secrets known, and one may appear before the step that names it.
    each(lambda value, is_answer: secrets.masked("", value, answer=is_answer))
    return lambda value: secrets.masked("", encoder.copy(value))
