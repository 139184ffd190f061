import dataclasses
import json
import subprocess
import sys

import pytest

from agent_forensics.analysis.config import Config, load_config
from agent_forensics.errors import ForensicsError
from tests.analysis.support import analysed, serious

DETECTOR = """
from pathlib import Path
Path("ran").touch()

def large(events):
    return [{"type": "LARGE", "severity": "HIGH", "description": "Too large", "evidence": {}, "step": i + 1}
            for i, e in enumerate(events) if e.input_data.get("total", 0) > 10000]
"""


def write(folder, text, name="forensics.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_settings_change_what_is_found(f, tmp_path):
    f.tool_call("rebootServer")
    f.tool_call("send_metrics_digest")
    f.tool_call("send_email")
    f.tool_call("delete_db")
    f.context_injection("docs", content={"similarity_score": 0.5})
    f.context_injection("docs", content={"distance": 0.9})
    write(
        tmp_path,
        '\ufeffcritical_actions = ["reboot_*"]\r\nharmless_actions = ["send_*"]\nmin_similarity = 0.4\n'
        'max_distance = 0.5\n[[suppress]]\ntype = "missing_approval"\nsubject = "delete_*"\n',
    )
    assert serious(analysed(f, load_config())) == [("MISSING_APPROVAL", 1), ("RETRIEVAL_MISMATCH", 10)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_similarity = 7", "min_similarity"),
        ('repeats = "three"', "repeats"),
        ("min_similarty = 0.5", "unknown setting 'min_similarty'"),
        ("[[suppress]]\ntool = 'x'", "tool"),
        ("repeats = = 3", "line 1"),
        ('detectors = ["rules:large"]', "file.py:function"),
        ('detectors = ["absent.py:large"]', "cannot load absent.py"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    with pytest.raises(ForensicsError, match=message):
        load_config(write(tmp_path, text))


def test_custom_detectors_run_only_from_a_file_that_the_user_names(f, tmp_path, cli):
    f.decision("quote", input={"total": 20000})
    write(tmp_path, DETECTOR, "rules.py")
    write(tmp_path, 'detectors = ["rules.py:large"]')
    command = ("explain", f.session, "--db", f.store.path, "--json")
    assert json.loads(cli(*command).stdout)["verdict"] == "ok"
    assert f.classify() == []
    assert not (tmp_path / "ran").exists()
    explained = json.loads(cli(*command, "--config", "forensics.toml").stdout)
    assert (explained["verdict"], explained["suspects"][0]["reason"]) == ("failed", "Too large")


def test_a_detector_that_raises_is_reported_and_the_rest_still_run(f):
    def broken(events):
        events.clear()
        raise KeyError("total")

    f.decision("purchase_item")
    f.add_pattern(broken)
    f.add_pattern(lambda events: [{"type": "SEEN", "severity": "low", "step": len(events)}])
    found = {finding["type"]: finding for finding in f.classify()}
    assert sorted(found) == ["DETECTOR_ERROR", "MISSING_APPROVAL", "SEEN"]
    assert found["DETECTOR_ERROR"]["description"] == "The detector broken raised KeyError: 'total'."
    assert found["SEEN"]["event_id"] == f.events()[0].event_id


def test_the_signature_is_the_same_in_another_process_until_something_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, DETECTOR, "rules.py")
    path = write(tmp_path, 'detectors = ["rules.py:large"]\nrepeats = 4')
    script = "from agent_forensics.analysis.config import *; print(load_config('forensics.toml').signature)"
    elsewhere = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    config = load_config(path)
    assert config.signature == elsewhere.stdout.strip()
    write(tmp_path, DETECTOR.replace("10000", "20000"), "rules.py")
    others = [load_config(path), dataclasses.replace(config, repeats=5), Config(repeats=4)]
    assert len({each.signature for each in (config, *others)}) == 4
