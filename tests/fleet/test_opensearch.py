import base64
import json
import random
import time

from agent_forensics.casefile import Casefile
from agent_forensics.cli import ship as ship_verb
from agent_forensics.triage.notes import add_note
from tests.fleet.services import wait_for
from tests.fleet.support import (
    follower,
    position,
    scripted_server,
    ship_around_a_late_name,
    three_writers,
    totals,
)
from tests.retention.support import false_claim, record


def test_counts_match_though_shippers_are_killed_and_the_server_restarts(tmp_path, opensearch, ship):
    url, rng = opensearch.url("kills"), random.Random(1)
    with three_writers(tmp_path) as files:
        for turn in range(8):
            before = [position(db, url) for db in files]

            def both_moved(before=before):
                return all(position(db, url) > at for db, at in zip(files, before, strict=True))

            with follower(files[0], url), follower(files[1], url):
                wait_for(both_moved, "a batch")
                if turn == 3:
                    opensearch.kill()
                    opensearch.start()
                    before[:] = [position(db, url) for db in files]
                    wait_for(both_moved, "the same shippers to go on")
                time.sleep(rng.uniform(0, 0.4))  # to move the kill about
    for db in files:
        ship(db, url)

    sums = {"events": {"sum": {"field": "events"}}, "tokens": {"sum": {"field": "input_tokens"}}}
    answer, sessions = (
        opensearch.search("kills-operations-*", size=0, aggs=sums),
        opensearch.documents("kills-sessions"),
    )
    found = {name: int(total["value"]) for name, total in answer["aggregations"].items()}
    found |= {"operations": answer["hits"]["total"]["value"], "sessions": len(sessions)}
    assert found | {"findings": sum(len(session["findings"]) for session in sessions)} == totals(files)
    print(found)


def test_no_payload_adds_a_field_or_is_refused(db, opensearch, ship):
    payloads = [
        {f"key{n}": n for n in range(3000)},
        {"a": 1},
        {"a": {"b": 2}},
        {"a.b": [], "": "x" * 2_000_000},
    ]
    record(db, "s" * 5000, None, lambda f: [f.tool_call("t", input=p, output="findme") for p in payloads])
    ship(db, opensearch.url("shapes"))
    mappings = opensearch.http.get("/shapes-operations-*/_mapping").json()
    assert all(len(index["mappings"]["properties"]) < 60 for index in mappings.values())
    hits = opensearch.search("shapes-operations-*", query={"match": {"text": "findme"}}, sort="step")["hits"][
        "hits"
    ]
    assert [json.loads(hit["_source"]["input"]) for hit in hits[:3]] == payloads[:3]


def test_a_refused_item_still_counts_and_a_blocked_index_is_waited_for(
    db, opensearch, ship, cli, monkeypatch
):
    url = opensearch.url("items")
    record(db, "first", 0, false_claim)
    opensearch.http.put("/items-sessions", json={"mappings": {"properties": {"headline": {"type": "long"}}}})
    assert "1 document" in ship(db, url)
    (stub,) = opensearch.documents("items-sessions")
    assert (stub["verdict"], stub["rejected"]) == ("failed", "mapper_parsing_exception")

    record(db, "second", 0)
    monkeypatch.setattr(ship_verb, "PATIENCE_SECONDS", 0)
    opensearch.http.put("/items-operations-*/_settings", json={"index.blocks.write": True})
    result = cli("ship", "--db", db, "--to", url)
    assert (result.exit_code, "cluster_block_exception" in result.output, position(db, url)) == (1, True, 4)
    opensearch.http.put("/items-operations-*/_settings", json={"index.blocks.write": False})
    ship(db, url)
    assert sum(document["events"] for document in opensearch.documents("items-operations-*")) == 12


def test_an_erasure_is_passed_on(db, opensearch, ship, cli):
    record(db, "ann", 0, false_claim)
    with Casefile(db) as local:
        add_note(local, local.session("ann"), 1, "this is Wilhelmina")
    ship(db, opensearch.url("erase"))
    assert str(opensearch.documents("erase-*")).count("Wilhelmina") >= 3
    cli("forget", "--session", "ann", "--db", db, "--yes")
    ship(db, opensearch.url("erase"))
    assert "Wilhelmina" not in str(opensearch.documents("erase-*"))
    assert [document["omitted"] for document in opensearch.documents("erase-operations-*")] == ["erased"] * 3


def test_only_the_items_that_were_throttled_are_sent_again(db, ship, monkeypatch):
    monkeypatch.setenv("ELASTICSEARCH_API_KEY", "the-key")
    record(db, "s", 0)
    sizes = []

    def answer(path, headers, body):
        assert headers["authorization"] == "ApiKey the-key"
        if not path.startswith("/_bulk"):
            return 200, b"{}"
        sizes.append(body.count(b"\n") // 2)
        statuses = [429 if len(sizes) == 1 and n < 2 else 201 for n in range(sizes[-1])]
        return 200, json.dumps({"items": [{"index": {"status": status}} for status in statuses]}).encode()

    with scripted_server(answer) as port:
        ship(db, f"elasticsearch://127.0.0.1:{port}")
    assert sizes == [5, 2]


def test_credentials_are_sent_but_never_printed_or_stored(db, cli, monkeypatch):
    monkeypatch.setenv("OPENSEARCH_USER", "shipper")
    monkeypatch.setenv("OPENSEARCH_PASSWORD", "hunter2")
    record(db, "s", 0)
    seen = []

    def answer(path, headers, body):
        seen.append(headers["authorization"])
        return (400, b"bad password hunter2 in " + seen[-1].encode()) if "_bulk" in path else (200, b"{}")

    with scripted_server(answer) as port:
        results = [
            cli("ship", "--db", db, "--to", f"opensearch://{at}127.0.0.1:{port}") for at in ("", "a:hunter2@")
        ]
    encoded = base64.b64encode(b"shipper:hunter2").decode()
    assert set(seen) == {f"Basic {encoded}"}
    assert [(r.exit_code, "hunter2" in r.output or encoded in r.output) for r in results] == [(2, False)] * 2
    assert b"hunter2" not in db.read_bytes()


def test_a_trace_that_moves_after_it_was_shipped_is_there_once(db, opensearch, ship):
    ship_around_a_late_name(db, opensearch.url("moves"), ship)
    for index, count in (("moves-sessions", 1), ("moves-operations-*", 5)):
        assert [found["session_id"] for found in opensearch.documents(index)] == ["chat-7"] * count
