import copy
import json
import random

import pytest

from tests.ingest.trajectories import inputs

STRANGE = {"what": "a walrus"}
RUNS = {
    "swe-agent": inputs.swe_agent(), "mini": inputs.mini_v1(), "atif": inputs.atif(), "adk": inputs.adk(),
    "openhands": inputs.openhands(), "sdk": inputs.openhands_sdk(), "pydantic-ai": inputs.pydantic_ai(),
    "inspect": inputs.INSPECT_HEADER | {"samples": [inputs.inspect_sample()]},
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "place", "addition"),
    [
        ("swe-agent", ["trajectory"], {}),
        ("mini", ["messages"], {"role": "narrator", "content": "Meanwhile."}),
        ("atif", ["steps"], {"source": "narrator", "message": "Meanwhile."}),
        ("adk", ["events", 3, "content", "parts"], {}),
        ("adk", ["events", 1, "content", "parts"], {}),
        ("openhands", [], {"action": "teleport", "args": {}}),
        ("atif", ["steps"], {"source": "agent", "tool_calls": [{}]}),
        ("inspect", ["samples", 0, "events"], {"event": "tool"}),
        ("sdk", [], {"kind": "ObservationEvent"}),
        ("sdk", [], {"kind": "ActionEvent"}),
        ("sdk", [], {"kind": "TeleportEvent"}),
        ("pydantic-ai", [1, "parts"], {"part_kind": "hologram"}),
        ("pydantic-ai", [2, "parts"], {"part_kind": "hologram"}),
        ("inspect", ["samples", 0, "events"], {"event": "teleport"}),
    ],
)
def test_what_is_not_understood_is_kept_and_named(imported, name, place, addition):
    record = held = copy.deepcopy(RUNS[name])
    for key in place:
        held = held[key]
    held.insert(1, addition | STRANGE)
    run = imported(record)
    (unread,) = run.of("unread")
    assert "walrus" in str(unread.input) and run.report["unread"]


@pytest.mark.parametrize("name", RUNS)
def test_a_damaged_run_is_read_or_refused_without_a_crash(cli, db, tmp_path, name):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    chance, lines = random.Random(name), [RUNS[name]]
    for _ in range(80):
        lines.append(record := json.loads(json.dumps(RUNS[name])))
        holder, key = chance.choice(list(places(record)))
        holder[key] = chance.choice([None, 7, "x", [], [[]], {}, {"a": [1]}, True, -1e30])
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert cli("import", tmp_path / "runs.jsonl", "--db", db).exit_code in (0, 2)
    assert json.loads(cli("sessions", "--db", db, "--json").stdout)


@pytest.mark.parametrize(
    "record",
    [
        {"steps": [{"name": "build", "run": "make"}]},
        {"trajectory": [{"x": 1, "y": 2, "action": "left", "observation": "wall"}]},
        {"app_name": "shop", "events": [{"type": "click"}]},
        [{"action": "login", "args": {"user": "ann"}, "source": "web"}],
        [{"kind": "request", "parts": ["wheel"]}],
    ],
)
def test_a_lookalike_is_not_claimed(cli, db, record):
    assert "not in a known format" in cli("import", "--db", db, input=json.dumps(record)).stderr
