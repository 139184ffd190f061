import json

from agent_forensics import Forensics


def test_labels_are_shipped_and_so_is_their_erasure(cli, db, fleet):
    def shipped():
        assert cli("ship", "--to", fleet, "--db", db).exit_code == 0
        (row,) = json.loads(cli("sessions", "--db", fleet, "--json").stdout)
        return row["tags"], row["scores"], row["outcome"]

    with Forensics("s", db_path=db, tags={"release": "2.4"}) as f:
        f.finish("Done.")
    assert shipped() == ({"release": "2.4"}, {}, None)
    with f:
        f.score("helpful", False)
    assert shipped() == ({"release": "2.4"}, {"helpful": False}, "bad")
    cli("forget", "--db", db, "--session", "s", "--yes")
    assert shipped() == ({}, {}, None)
