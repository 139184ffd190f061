"""What a database has to answer across sessions. All else in `query` and `triage` works on any engine."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from agent_forensics.model.events import Event
from agent_forensics.model.findings import Severity
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.query.rows import Occurrence as Occurrence
from agent_forensics.store.labels import Labels

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.analysis.guardrails import Check
    from agent_forensics.analysis.traits.trait import SessionTraits
    from agent_forensics.query.marks import Marked
    from agent_forensics.query.probes import Probes
    from agent_forensics.query.tree import Node, Query


Tables = dict[str, list[tuple[Any, ...]]]  # the rows of some of `session_tables.TABLES`


@dataclass(slots=True)
class Hit:
    """An operation that matches a query. Only `snippet` is already safe to show."""

    session_id: str
    event_id: str
    step: int
    timestamp: str | None
    agent: str
    kind: str
    name: str
    status: str
    duration_ms: float | None
    snippet: str


@dataclass(slots=True)
class Results:
    """The next hits of a search, and how many of the events it has been through."""

    hits: list[Hit]
    done: int
    total: int
    complete: bool = False  # there are no other hits
    more: bool = False  # it stopped at the limit, and there are others


@dataclass(slots=True)
class Table:
    """The answer to an SQL query."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool  # there were more rows than the limits allow


@dataclass(slots=True)
class ToolStats:
    """One tool's calls. Errors include timeouts, and percentiles interpolate over the measured calls."""

    tool: str
    calls: int
    errors: int
    p50_ms: float | None
    p95_ms: float | None
    max_ms: float | None

    @property
    def error_rate(self) -> float:
        return self.errors / self.calls


class ModelUsage(NamedTuple):
    """One model's calls in one stretch of time, with any other operations that have a share of usage."""

    model: str  # empty if unknown
    bucket: int | None  # None for operations that have no time
    calls: int
    errors: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(slots=True)
class FindingGroup:
    """All findings with one fingerprint, false alarms too."""

    worst: Occurrence  # the newest of the most severe
    count: int
    sessions: int
    first_seen: float
    last_seen: float
    last_seq: int
    last_dated: float
    histogram: list[int]  # over the time from the first finding of any group to the last


class PromptUse(NamedTuple):
    """The sessions in which an agent had one prompt, clocks, spacing and labelled slots aside."""

    agent: str
    key: str
    text: str
    first_seen: float
    last_seen: float
    sessions: int
    failed: int  # those with a HIGH finding that counts
    first_session: str
    first_step: int


@dataclass(slots=True)
class SessionCheck:
    session_id: str
    at: float
    check: "Check"


@dataclass(slots=True)
class FileChecks:
    """How many guardrail checks had each outcome, and the newest of them."""

    counts: dict[str, int]
    checks: list[SessionCheck]


class StoredTraits(NamedTuple):
    """A session's traits. Sessions with the same prompts may share their `shapes` and `fillings`."""

    own: "SessionTraits"
    shapes: dict[str, int]  # the keys of `Wording`, each with its step
    fillings: dict[str, int]


class FindingSessions(NamedTuple):
    """The sessions that have findings of one type and severity about one subject, false alarms too."""

    fingerprint: str
    type: str
    subject: str
    severity: Severity
    steps: dict[str, int]  # of one of them in each session


class Scope(NamedTuple):
    """The operations that statistics count: those from a time on, in some sessions. None is no limit."""

    since: float | None
    session_ids: Sequence[str] | None


class Engine(Protocol):
    """Findings, prompts and checks are as fresh as `Casefile.catch_up` left them; the rest, as `catch_up`."""

    def catch_up(self, *, findings: bool = False) -> Iterator[Progress]:
        """Brings `agent_logs` up to date in short steps, and with `findings` those too, from one reading."""

    def search(self, query: "Query", limit: int | None) -> Iterator[Results]:
        """Hits, newest first, catching up as it goes. The last item alone is `complete` or has `more`."""

    def mark_sessions(self, probes: "Probes") -> Iterator[tuple[list["Marked"], Progress]]:
        """Each session that matches, and perhaps others, once. It catches up as it goes."""

    def hits_at(self, query: "Query", places: Sequence[tuple[str, int]]) -> list[Hit]:
        """Some steps of sessions that were marked, with the query's snippets, in any order."""

    def sessions_with(self, test: "Node") -> list[str]:
        """The sessions in which a step passes a test, in any order. It catches up first."""

    def names(self, column: str, part: str) -> list[str]:
        """Some of a column's values that hold casefolded text, for completion. It never waits to catch up."""

    def sql(self, statement: str, tables: Tables, max_rows: int, cancelled: Callable[[], bool]) -> Table:
        """Runs one read-only statement on `agent_logs` and these tables; raises SqlError or Cancelled."""

    async def sql_async(self, statement: str, tables: Tables, max_rows: int) -> Table | None:
        """The same without blocking the event loop; None if only `sql` can run it."""

    def tool_stats(self, scope: Scope) -> list[ToolStats]:
        """Every tool, in any order."""

    def period(self, scope: Scope) -> tuple[float, float] | None:
        """When the first and the last operation started."""

    def model_usage(self, scope: Scope, start: float, bucket_seconds: float) -> list[ModelUsage]:
        """Usage by model and by `floor((at - start) / bucket_seconds)`."""

    def finding_counts(self, session_ids: Sequence[str] | None) -> list[tuple[str, Severity, int]]:
        """The number of findings of each type and severity, without false alarms."""

    def finding_groups(self, buckets: int) -> list[FindingGroup]:
        """Findings by fingerprint, in any order."""

    def occurrences(
        self, *, fingerprint: str = "", type: str = "", since: float | None = None, limit: int | None = None
    ) -> list[Occurrence]:
        """Findings, newest first, false alarms too."""

    def finding_sessions(self) -> list[FindingSessions]:
        """Where each kind of finding is, in any order."""

    def traits(self, session_ids: Collection[str]) -> dict[str, StoredTraits] | None:
        """What these sessions have that others may share; None if the engine keeps no traits."""

    def wording(self, prefix: str, limit: int) -> dict[str, str]:
        """Some keys of `Wording` that begin alike, each with a sentence that has it."""

    def prompt_uses(self) -> list[PromptUse]:
        """Every agent's prompts, in any order."""

    def checks(self, outcome: str | None, limit: int) -> FileChecks:
        """Counts of all outcomes, and the newest checks with one outcome or any."""


class Evidence(Protocol):
    """What the functions in `query` need of a `Casefile`, which is built on top of them."""

    @property
    def engine(self) -> Engine: ...
    def catch_up(self) -> Iterator[Progress]: ...
    def refresh(self, progress: Callable[[int, int], None] | None = ...) -> None: ...
    def ledger(self, session_id: str | None = ...) -> list[Event]: ...
    def labels(self) -> Mapping[str, Labels]: ...
    def session(self, session_id: str) -> "Session": ...
    def sessions(self, order: Order = ..., offset: int = ..., limit: int = ...) -> list[SessionSummary]: ...
    def summaries(
        self, session_ids: Sequence[str], progress: Callable[[int, int], None] | None = ...
    ) -> list[SessionSummary]: ...
