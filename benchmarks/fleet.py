"""Shipping to ClickHouse, and questions on ten million events there. It needs chdb, the embedded engine."""

import statistics as averages
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from agent_forensics.casefile import Casefile
from agent_forensics.fleet.address import parse_address
from agent_forensics.fleet.clickhouse import schema
from agent_forensics.fleet.clickhouse.connection import Connection
from agent_forensics.fleet.shipper import Shipper
from agent_forensics.fleet.target import open_target
from agent_forensics.opening import open_casefile
from agent_forensics.query.search import search
from agent_forensics.query.stats import statistics
from agent_forensics.retention.policy import Policy
from agent_forensics.triage.incidents import incidents
from benchmarks import workload
from benchmarks.support import Row, database, print_rows, private_copy

SHIPPED, HOSTS = 100_000, 100


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        url = f"clickhouse://{Path(folder, 'fleet')}"
        with closing(Connection(parse_address(url), create=True)) as engine:
            engine.rows("SELECT 1")  # starting the embedded engine is no part of any figure
            yield from _shipping(private_copy(database(SHIPPED), Path(folder)), url, engine)
            _multiply(engine)
            yield from _questions(url)


def _shipping(db: Path, url: str, engine: Connection) -> Iterator[Row]:
    target = open_target(parse_address(url), Policy())
    with Casefile(db) as casefile, closing(Shipper(casefile, url, target)) as shipper:
        started = time.perf_counter()
        while shipper.step():
            pass
        seconds = time.perf_counter() - started
    yield Row(
        "Events shipped a second, analysis and the engine's inserts included", f"{SHIPPED / seconds:,.0f}"
    )
    ((whole,),) = engine.rows(
        "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'forensics'"
    )
    yield Row(
        "ClickHouse bytes an event, hot",
        f"{whole / SHIPPED:.0f}",
        f"evidence file: {db.stat().st_size / SHIPPED:.0f}",
    )
    with open_casefile(url) as fleet:
        yield _timed("Text search in 100,000 events", lambda: list(search(fleet, workload.NEEDLE)))
    for tier, emptied in (
        ("warm", "operation = 'llm_call' AND cityHash64(session_id) % 10 > 0"),
        ("cold", "1"),
    ):
        columns = (
            f"if({emptied}, defaultValueOfArgumentType({c}), {c}) AS {c}"
            for c in schema.CONTENT["operations"]
        )
        engine.command(f"CREATE TABLE forensics.{tier} AS forensics.operations")
        copy = f"SELECT * REPLACE ({', '.join(columns)}) FROM forensics.operations FINAL"
        engine.command(f"INSERT INTO forensics.{tier} {copy}")
        sql = f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table IN ('{tier}', 'sessions')"
        yield Row(f"ClickHouse bytes an event, {tier}", f"{engine.rows(sql)[0][0] / SHIPPED:.0f}")


def _multiply(engine: Connection) -> None:
    """Copies the shipped rows as other hosts over ten days, without content, which no question below reads.

    The workload has no durations or usage, so the copies are given some. Their session ids are random,
    which makes parts overlap as they do in use, and merging is left to the engine.
    """
    engine.command("CREATE TABLE forensics.seed AS forensics.sessions")
    engine.command("INSERT INTO forensics.seed SELECT * FROM forensics.sessions FINAL")
    for host in range(1, HOSTS):
        shift = host % 10 * 86_400
        names = f"hex(sipHash64(session_id, {host})) AS session_id, hex(MD5('{host}')) AS source"
        engine.command(
            f"""INSERT INTO forensics.operations SELECT * REPLACE (
                    {names}, stored - {shift * 1000} AS stored, at - {shift} AS at,
                    rand(1) % 500000 / 100 AS duration_ms,
                    if(operation = 'llm_call', rand(2) % 4000, NULL) AS input_tokens,
                    if(operation = 'llm_call', rand(3) % 400, NULL) AS output_tokens,
                    if(operation = 'llm_call', rand(4) % 1000 / 1e5, NULL) AS cost_usd)
                FROM forensics.cold"""
        )
        engine.command(
            f"""INSERT INTO forensics.sessions
                SELECT * REPLACE ({names}, last_stored - {shift * 1000} AS last_stored) FROM forensics.seed"""
        )


def _questions(url: str) -> Iterator[Row]:
    with open_casefile(url) as fleet:
        events, sessions = fleet.head().seq, fleet.session_count()
        assert events == SHIPPED * HOSTS
        assert sum(tool.calls for tool in statistics(fleet).tools) == events // 4

    def afresh(question: Callable[[Casefile], object]) -> Callable[[], object]:
        def ask() -> object:
            with open_casefile(url) as fleet:
                return question(fleet)

        return ask

    size = f"ten million events in {sessions:,} sessions"
    yield _timed(f"Session list, newest 200, {size}", afresh(lambda fleet: fleet.sessions(limit=200)), 1)
    yield _timed("Session list, worst 200", afresh(lambda fleet: fleet.sessions("worst", limit=200)), 1)
    yield _timed("Statistics", afresh(statistics), 1)
    yield _timed("Incidents", afresh(incidents))
    yield _timed("Opening a session", afresh(lambda fleet: fleet.session("run-1207").summary()))


def _timed(measure: str, work: Callable[[], object], target: float | None = None) -> Row:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    median = averages.median(times)
    figure = f"{median * 1000:.0f} ms (slowest of 5: {max(times) * 1000:.0f})"
    return Row(
        measure,
        figure,
        target=f"under {target:g} s" if target else "",
        met=median < target if target else None,
    )


if __name__ == "__main__":
    print_rows(rows())
