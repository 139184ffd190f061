import json

from agent_forensics.fleet.casefile import FleetCasefile
from tests.review.support import FAULT, Command, opinions, record


def test_a_review_is_shipped_with_what_expires_and_so_is_its_erasure(cli, db, fleet, ship, tmp_path):
    def shipped():
        ship(db, fleet)
        (row,) = json.loads(cli("sessions", "--db", fleet, "--json").stdout)
        return row["verdict"], json.loads(cli("explain", "s", "--db", fleet, "--json").stdout)["findings"]

    model = Command(tmp_path)
    record(db)
    assert shipped() == ("ok", [])
    refused = cli("review", "--db", fleet, "--command", model.line)
    assert (refused.exit_code, model.requests) == (2, []) and "host's evidence file" in refused.stderr
    cli("review", "--db", db, "--command", model.line)
    assert shipped() == ("failed", opinions(db))
    assert len(json.loads(cli("search", "finding:model_review", "--db", fleet, "--json").stdout)) == 1
    with FleetCasefile(fleet) as casefile:
        assert casefile.ledger() == []  # which never expires
    assert FAULT in cli("export", "--db", fleet, "-o", "-").stdout
    cli("forget", "--db", db, "--session", "s", "--yes")
    verdict, findings = shipped()
    assert verdict == "failed" and len(findings) == 1 and FAULT not in str(findings)
