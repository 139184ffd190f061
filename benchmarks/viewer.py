"""The app on a real pseudo-terminal, beside an empty Textual app, toolong and lnav. Linux only.

`python -m benchmarks.viewer [EVENTS [PART...]]`, of the parts launch, idle, live, browsing and long.
The first run builds and caches an indexed file, which takes minutes.
"""

import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import msgspec

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.events import now_iso
from benchmarks.support import CACHE, ROOT, Row, database, peer_environment, print_rows, private_copy
from benchmarks.viewer_terminal import Condition, Terminal
from benchmarks.workload import NEEDLE

APP = Path(sys.executable).with_name("forensics-tui")
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("nothing here")
Empty().run()
"""
STEP = re.compile(r"step ([\d,]+) of")
LOADING = re.compile("Scanning|Loading|indexing")
RATE = 2000
LAUNCH_EVENTS = 200_000
QUIET_SECONDS = 60
Launch = Callable[[Sequence[str | Path]], Terminal]


def rows(events: int = 1_000_000, parts: Sequence[str] = ()) -> Iterator[Row]:
    sys.setswitchinterval(0.0005)  # so that output is stamped as it comes
    lnav = shutil.which("lnav")
    if lnav is None:
        raise SystemExit("this needs lnav, which Debian and conda-forge have")
    toolong = peer_environment("toolong", "toolong") / "tl"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Every program gets an empty home, and keeps its bytecode as an installed one does.
        homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), name)
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
        launch = partial(Terminal, cwd=folder, environment=homes | bytecode)
        measures: dict[str, Callable[[], Iterator[Row]]] = {
            "launch": lambda: _first_screen(launch, folder, min(events, LAUNCH_EVENTS), toolong, lnav),
            "idle": lambda: _idle(launch, _indexed(events), _log(events), toolong, lnav),
            "live": lambda: _commit_to_screen(launch, folder, toolong, lnav),
            "browsing": lambda: _browsing(launch, _indexed(events), _log(events), toolong, lnav, events),
            "long": lambda: _one_long_session(launch, private_copy(database(events // 10, "huge"), folder)),
        }
        for part in parts or measures:
            yield from measures[part]()


def _indexed(events: int) -> Path:
    """A working copy with both its indexes."""
    folder = CACHE / "viewer"
    folder.mkdir(parents=True, exist_ok=True)
    source = database(events)
    path = folder / source.name if (folder / source.name).exists() else private_copy(source, folder)
    with Casefile(path) as casefile:
        casefile.refresh()
        for _ in casefile.engine.catch_up():
            pass
    return path


def _log(events: int) -> Path:
    """The same events as a log for the peers, without the conversation that each model call sends again."""
    path = CACHE / "viewer" / f"events-{events}.log"
    if not path.exists():
        with Casefile(database(events)) as casefile, path.with_suffix(".part").open("w") as log:
            after = 0
            while page := casefile.reader.events_after(after, 5000):
                for e in page:
                    given = {} if e.event_type == "llm_call_start" else e.input_data
                    data = msgspec.json.encode({"input": given, "output": e.output_data}).decode()
                    log.write(f"{e.timestamp[:23]} INFO {e.session_id} {e.event_type} {e.action} {data}\n")
                after = page[-1].seq or 0
        path.with_suffix(".part").replace(path)
    return path


@contextmanager
def _without_sidecar(path: Path) -> Iterator[None]:
    kept = sidecar_folder(path).rename(path.with_suffix(".kept"))
    try:
        yield
    finally:
        time.sleep(0.5)  # for the indexing process to notice that the app has gone
        shutil.rmtree(sidecar_folder(path), ignore_errors=True)
        kept.rename(sidecar_folder(path))


def _append(log: Path, marker: str) -> None:
    with log.open("a") as file:
        file.write(f"{now_iso()[:23]} INFO {marker}\n")


def _first_screen(launch: Launch, folder: Path, events: int, toolong: Path, lnav: str) -> Iterator[Row]:
    """Until the file's last event shows; with an index, until the session that is opened does."""
    path, log = private_copy(database(events), folder), private_copy(_log(events), folder)
    with Forensics(session=f"run-{events // 40 - 1}", db_path=path) as f:
        f.finish("newest-row")
    _append(log, "newest-row")

    def start(command: Sequence[str | Path], shown: Condition = "newest-row") -> float:
        with launch(command) as terminal:
            return terminal.until(shown, rest=0.5) - terminal.started

    def cold() -> float:
        time.sleep(0.5)  # for the last run's workers to notice that the app has gone
        shutil.rmtree(sidecar_folder(path), ignore_errors=True)
        return start([APP, "--db", path])

    runs: dict[str, Callable[[], float]] = {
        "empty": partial(start, [sys.executable, "-c", EMPTY_APP], "nothing here"),
        "indexed": partial(start, [APP, "--db", _indexed(events)], STEP.search),
        "no index": cold,
    }
    rounds = [{name: run() for name, run in runs.items()} for _ in range(8)][1:]  # the first writes bytecode
    took = {name: statistics.median(times[name] for times in rounds) for name in runs}
    tl, theirs = (min(start([peer, log]) for _ in range(2)) for peer in (toolong, lnav))
    peers = f"empty Textual app {took['empty']:.2f} s; toolong {tl:.2f} s; lnav {theirs:.2f} s"
    cold_ratio, ratio = took["no index"] / took["empty"], took["indexed"] / took["empty"]
    yield Row(
        f"Launch until the newest row's text, {events:,} events, no index", f"{took['no index']:.2f} s",
        peers, f"{cold_ratio:.2f}× empty", "1.4×", cold_ratio <= 1.4,
    )  # fmt: skip
    yield Row(
        "Launch until the newest problem, indexed", f"{took['indexed']:.2f} s", "", f"{ratio:.2f}× empty"
    )


def _idle(launch: Launch, indexed: Path, log: Path, toolong: Path, lnav: str) -> Iterator[Row]:
    """The three sit through the same quiet minutes, and after each, one event is written."""
    session = f"quiet-{time.time():.0f}"
    with ExitStack() as stack:
        f = stack.enter_context(Forensics(session=session, db_path=indexed))
        viewers: list[tuple[Sequence[str | Path], Callable[[str], object]]] = [
            ([APP, "--db", indexed, "--session", session], f.user_message)
        ]
        for peer, name in ((toolong, "toolong"), (lnav, "lnav")):
            copy = Path(shutil.copyfile(log, log.with_name(f"idle-{name}.log")))
            stack.callback(copy.unlink)
            viewers.append(([peer, copy], partial(_append, copy)))
        terminals = []
        for command, write in viewers:
            write("marker-first")
            terminals.append(terminal := stack.enter_context(launch(command)))
            terminal.until(lambda text: "marker-first" in text and not LOADING.search(text), 300, 1)
        used, delays = [0.0] * 3, [0.0] * 3
        for minute in range(3):
            time.sleep(15)  # for what the last event set going
            before = [terminal.cpu_seconds() for terminal in terminals]
            time.sleep(QUIET_SECONDS)
            used = [
                so_far + t.cpu_seconds() - b for so_far, t, b in zip(used, terminals, before, strict=True)
            ]
            for at, (terminal, (_, write)) in enumerate(zip(terminals, viewers, strict=True)):
                delays[at] = max(delays[at], _shown_after(terminal, write, f"marker-{minute}") * 1000)
    ours, tl, theirs = (seconds / (3 * QUIET_SECONDS) for seconds in used)
    yield Row(
        "Idle CPU", f"{ours:.2%}", f"toolong {tl:.2%}; lnav {theirs:.2%}", f"{ours / tl:.1f}× toolong",
        "toolong's", ours <= tl,
    )  # fmt: skip
    yield Row(
        "First event after a quiet minute, worst of three", f"{delays[0]:.0f} ms",
        f"toolong {delays[1]:.0f} ms; lnav {delays[2]:.0f} ms", target="100 ms", met=delays[0] <= 100,
    )  # fmt: skip


def _shown_after(terminal: Terminal, write: Callable[[str], object], marker: str) -> float:
    terminal.drain()
    before = time.time()  # so the write itself counts against the viewer
    write(marker)
    return terminal.until(marker, rest=0.1) - before


def _commit_to_screen(launch: Launch, folder: Path, toolong: Path, lnav: str) -> Iterator[Row]:
    def median_ms(command: Sequence[str | Path], write: Callable[[str], object]) -> float:
        rng, delays = random.Random(1), []
        write("marker-first")
        with launch(command) as terminal:
            terminal.until("marker-first")
            time.sleep(2)
            for number in range(40):
                time.sleep(rng.uniform(0.02, 0.2))
                delays.append(_shown_after(terminal, write, f"marker-{number:03}"))
        return statistics.median(delays) * 1000

    with Forensics(session="live", db_path=folder / "live.db") as f:
        ours = median_ms([APP, "--db", folder / "live.db"], lambda marker: f.tool_call("note", marker, "ok"))
    tl = median_ms([toolong, folder / "tl.log"], partial(_append, folder / "tl.log"))
    theirs = median_ms([lnav, folder / "lnav.log"], partial(_append, folder / "lnav.log"))
    yield Row(
        "Commit to screen, median", f"{ours:.1f} ms", f"toolong {tl:.1f} ms; lnav {theirs:.0f} ms",
        f"{tl / ours:.1f}× toolong's speed", "3×", tl / ours >= 3,
    )  # fmt: skip


def _selection(text: str) -> tuple[str, ...]:
    """The open session and its selected step."""
    found = (re.search(r"(\S+) · step [\d,]+ of", text), STEP.search(text))
    return tuple(match[1] if match else "" for match in found)


def _moving(key: str, text: str) -> str:
    """The key, or its opposite if the cursor is at the end that it leads to."""
    step, last = (
        int(number.replace(",", "")) for number in re.findall(r"step ([\d,]+) of ([\d,]+)", text)[0]
    )
    back = {"j": "k", "G": "g"} if step >= last - 1 else {"k": "j", "g": "G"} if step == 1 else {}
    return back.get(key, key)


def _key_to_paint(terminal: Terminal, keys: Sequence[str]) -> list[float]:
    """From each key until the screen shows another step, or another session's timeline."""
    delays = []
    for key in keys:
        before = _selection(terminal.drain())
        sent = terminal.send(_moving(key, terminal.text))
        shown = terminal.until(lambda text, old=before: all(new := _selection(text)) and new != old, 10, 0.05)  # type: ignore[misc]
        delays.append((shown - sent) * 1000)
    return delays


def _key_row(measure: str, delays: list[float], held: bool = True) -> Row:
    p95 = statistics.quantiles(delays, n=20)[-1]
    ours = f"{p95:.1f} ms (median {statistics.median(delays):.1f})" + (
        "" if held else "; the selection moved"
    )
    return Row(f"Key to paint, p95, {measure}", ours, target="33 ms", met=p95 <= 33 and held)


@contextmanager
def _agent_writing(path: Path, *session: str) -> Iterator[None]:
    command = [sys.executable, "-m", "benchmarks.viewer_agent", str(path), str(RATE), *session]
    with subprocess.Popen(command, cwd=ROOT) as agent:
        try:
            yield
        finally:
            agent.terminate()


def _under_load(terminal: Terminal, measure: str, keys: Sequence[str]) -> Row:
    terminal.until("LIVE")
    before = _selection(terminal.drain())
    time.sleep(2)
    held = _selection(terminal.drain()) == before
    delays = _key_to_paint(terminal, keys)
    rate = re.search(r"LIVE ([\d,]+)/s", terminal.drain())
    return _key_row(
        f"{measure}, while an agent writes {rate[1] if rate else 0} events a second", delays, held
    )


def _search_seconds(terminal: Terminal, clear: str, ask: str, counted: Callable[[str], object]) -> float:
    """The median of three searches, each for another beginning of the needle, so that none is a repeat."""
    times = []
    for cut in (0, 1, 2):
        terminal.send(clear)
        terminal.until(lambda text: not counted(text))
        time.sleep(2)
        sent = terminal.send(ask.format(NEEDLE[: len(NEEDLE) - cut]))
        times.append(terminal.until(counted, 120, 0.25) - sent)
    return statistics.median(times)


def _browsing(
    launch: Launch, indexed: Path, log: Path, toolong: Path, lnav: str, events: int
) -> Iterator[Row]:
    keys = [*"JGkkkkgjjjJKJ"] * 8
    needles = len(range(7, events // 40, 100))
    with launch([toolong, log]) as terminal:
        terminal.until(lambda text: "tool_call_end" in text and not LOADING.search(text), 120, 1)
        tl = terminal.peak_mib()
    with launch([lnav, log]) as terminal:
        terminal.until(lambda text: "tool_call_end" in text and not LOADING.search(text), 120, 1)
        theirs = terminal.peak_mib()
        counted = re.compile(rf"\b{needles} hits").search
        lnav_search = _search_seconds(terminal, "/no-such-text\r", "/{}\r", counted)
    with launch([APP, "--db", indexed]) as terminal:
        terminal.until("open incident")
        time.sleep(2)
        terminal.send("\rJ")
        time.sleep(0.5)
        yield _key_row(f"{events:,} events", _key_to_paint(terminal, keys))
        peak = terminal.peak_mib()
        yield Row(
            "Viewer memory, peak",
            f"{peak:.0f} MiB",
            f"toolong {tl:.0f} MiB; lnav {theirs:.0f} MiB",
            target="100 MiB",
            met=peak <= 100,
        )
        terminal.send("F")
        terminal.until("What can be asked")
        counted = re.compile(f"{needles} sessions · (the )?best").search
        search = _search_seconds(terminal, "\x15", "\x1b[200~{}\x1b[201~", counted)
        ratio = lnav_search / search
        yield Row(
            f"Search, indexed, until all {needles} hits are counted",
            f"{search * 1000:.0f} ms",
            f"lnav {lnav_search:.2f} s",
            f"{ratio:.0f}×",
            "50×",
            ratio >= 50,
        )
        terminal.send("\rq")
        terminal.until(STEP.search)
        with _agent_writing(indexed):
            yield _under_load(terminal, f"{events:,} events", keys)
    with _without_sidecar(indexed), launch([APP, "--db", indexed]) as terminal:
        terminal.until(STEP.search)
        terminal.send("\rJ")
        time.sleep(0.5)
        yield _key_row(f"{events:,} events, while they are first indexed", _key_to_paint(terminal, keys))


def _one_long_session(launch: Launch, path: Path) -> Iterator[Row]:
    keys = [*"jjjjjj", "\x1b[6~", "\x1b[6~", "x", "G", "k", "k", "\x1b[5~", "g"] * 7
    with launch([APP, "--db", path]) as terminal:
        opened = terminal.until(STEP.search, 120, 0.25) - terminal.started
        total = re.findall(r"step [\d,]+ of ([\d,]+)", terminal.text)[0]
        terminal.until(lambda text: "indexing" not in text, 120)
        terminal.send("\rg")
        time.sleep(0.5)
        yield _key_row(f"one session of {total}", _key_to_paint(terminal, keys))
        yield Row(
            f"Opening one session of {total}, no sidecar", f"{opened:.1f} s, {terminal.peak_mib():.0f} MiB"
        )
        with _agent_writing(path, "run-0"):
            yield _under_load(terminal, f"one session of {total}", [key for key in keys if key != "G"])


if __name__ == "__main__":
    print_rows(rows(int(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else rows())
