"""The team's own rules in a fleet."""

import json
from pathlib import Path

from agent_forensics import Forensics
from agent_forensics.store.labels import tags_entry
from tests.policy.support import rule


def test_rules_reach_a_fleet_and_follow_a_late_tag(db, fleet, ship, cli, tmp_path, monkeypatch):
    def read(*verb):
        return json.loads(cli(*verb, "--db", fleet, "--json").stdout)

    monkeypatch.chdir(tmp_path)
    Path("forensics.toml").write_text(rule("tool=look tag.env=live", "output.rows > 2"))
    with Forensics("s", db_path=db) as f:
        f.tool_call("look", {}, '{"rows": 3}')
        f.finish("Three.")
        ship(db, fleet)
        assert read("sessions")[0]["verdict"] == "ok"
        f.casefile.annotate(tags_entry("s", {"env": "live"}))
    ship(db, fleet)
    assert read("sessions")[0]["verdict"] == "warning"
    assert [hit["step"] for hit in read("search", "finding:policy_violated")] == [1]

    Path("forensics.toml").write_text(rule("tag.env=live", "true", "the viewer's"))
    assert [(row["name"], row["violated"]) for row in read("rules")] == [("the viewer's", 2)]
