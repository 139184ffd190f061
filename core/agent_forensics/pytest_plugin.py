"""The `forensics` fixture, which fails a test whose agent run has findings.

pytest loads this for every project in the environment, so analysis is imported only when the fixture is used.
"""

import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from agent_forensics.forensics import Forensics
from agent_forensics.model.findings import severity_rank
from agent_forensics.model.text import one_line, plural

_MARKER = (
    "forensics(fail_on='MEDIUM', allow=(), config=None): the lowest severity that fails the test, or "
    "None; the types of finding that pass; a forensics.toml"
)
_LISTED = 20
_recording = pytest.StashKey[tuple[Forensics, str | None, frozenset[str]]]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


@pytest.fixture
def forensics(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Forensics]:
    """A recorder with a file of its own. The test fails if the run has findings, or recorded nothing."""
    from agent_forensics.analysis.config import FILE_NAME

    marker = request.node.get_closest_marker("forensics")
    fail_on, allowed, config = _settings(*marker.args, **marker.kwargs) if marker else _settings()
    # Its detectors run too, as pytest is running this folder's code already.
    config = config or (FILE_NAME if Path(FILE_NAME).is_file() else None)
    path = tmp_path_factory.mktemp("forensics") / "forensics.db"
    with Forensics(request.node.name, db_path=path, config=config) as recorder:
        request.node.stash[_recording] = recorder, fail_on, allowed
        yield recorder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    """Judged here and not at teardown, so that the test fails and does not merely error."""
    try:
        result = yield
    except Exception:
        if _recording in item.stash and (why := _complaint(*item.stash[_recording])):
            item.add_report_section("call", "forensics", why)
        raise
    if _recording in item.stash and (why := _complaint(*item.stash[_recording])):
        pytest.fail(why, pytrace=False)
    return result


def _settings(
    fail_on: str | None = "MEDIUM", *, allow: str | tuple[str, ...] = (), config: str | None = None
) -> tuple[str | None, frozenset[str], str | None]:
    if fail_on is not None:
        severity_rank(fail_on)
    return fail_on, frozenset(map(str.upper, [allow] if isinstance(allow, str) else allow)), config


def _complaint(recorder: Forensics, fail_on: str | None, allowed: frozenset[str]) -> str:
    from agent_forensics.analysis.explain import explain
    from agent_forensics.outputs.gate import fails

    if fail_on is None:
        return ""
    names = recorder.sessions()
    if not names:
        return "Nothing was recorded, so there is no agent run to check."
    lines = []
    for session in map(recorder.analyse, names):
        session.clock = lambda: math.inf  # the run is over, so a call that has not ended never will
        found = [
            f
            for f in session.findings()
            if f.type.upper() not in allowed and fails(f.type, f.severity, fail_on)
        ]
        if not found:
            continue
        lines.append(f"The agent run {session.id} has {plural(len(found), 'finding')}:")
        for finding in found[:_LISTED]:
            lines.append(f"  {finding.severity} {finding.type} at step {finding.step}: {finding.description}")
            lines += [f"    Try: {finding.suggestion}"] * bool(finding.suggestion)
        explanation = explain(session)
        if not explanation.guessing and (cause := explanation.suspects[0]).step != found[0].step:
            lines.append(f"  Likely cause, step {cause.step}: {cause.reason}")
    shown = [line[: len(line) - len(line.lstrip())] + one_line(line, 600) for line in lines]
    return "\n".join([*shown, f"Look closer: forensics-tui --db {recorder.store.path}"]) if lines else ""
