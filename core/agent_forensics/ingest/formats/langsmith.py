"""LangSmith: runs as its API lists them or its SDK sends them, and feedback."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.otlp.vocabularies.langsmith import read_run
from agent_forensics.ingest.traces.content import fail, unwrap_result
from agent_forensics.ingest.traces.model import Log, Score, Span
from agent_forensics.ingest.traces.span_tree import MAX_DEPTH
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import parsed, read_usage, spelled

_LISTS = ("post", "patch", "runs", "child_runs")
_ENDED = {"end_time", "outputs", "error"}
_REMEMBERED = 1000  # finished runs, which a patch may still add to


class LangSmith(Format):
    title = "LangSmith"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._open: dict[str, dict[str, Any]] = {}  # a post without its patch, or the reverse
        self._finished: dict[str, dict[str, Any]] = {}
        self._parents: dict[str, str] = {}  # of runs that name no trace, which wait for their ancestors
        self._with_calls: set[str] = set()  # traces
        self._hollow: dict[str, Log] = {}  # by trace: a run that used a model, while no such call has come

    @staticmethod
    def recognises(record: Any) -> bool:
        listed = (item for key in _LISTS for item in listing(mapping(record).get(key))[:1])
        return any(map(_is_run, [record, *listed])) or _is_feedback(record)

    def read(self, record: Any) -> None:
        if _is_feedback(record):
            score = Score(str(record["key"]), first(record, "score", "value"), record.get("comment"))
            self.batch.add_spans([], [Log(word(first(record, "trace_id", "run_id")), scores=[score])])
            return
        run = mapping(record)
        if key := word(first(run, "id", "run_id")):
            self._merge(key, run)
        elif not run.keys() & _LISTS:
            raise ForensicsError("neither a run nor feedback")
        for name in _LISTS:
            for inner in listing(run.get(name)):
                inherited = {"parent_run_id": key, "trace_id": _trace_of(run)} if key else {}
                self.read(inherited | _stated(inner))

    def pause(self, *, last: bool) -> None:
        waiting = [self._span(key, run) for key, run in self._open.items() if last or "run_type" in run]
        hollow = [log for trace, log in self._hollow.items() if last and trace not in self._with_calls]
        self.batch.add_spans(waiting, hollow)

    def _merge(self, key: str, given: dict[str, Any]) -> None:
        earlier = self._open.pop(key, None) or self._finished.pop(key, {})
        run = earlier | _stated(given)
        if earlier.get("extra"):
            run["extra"] = mapping(earlier["extra"]) | mapping(run["extra"])
        if not _trace_of(run):
            self._parents[key] = str(run["parent_run_id"])
        if "run_type" in run and run.keys() & _ENDED and _trace_of(run):
            self._finished[key] = run
            if len(self._finished) > _REMEMBERED:
                del self._finished[next(iter(self._finished))]
            self.batch.add_spans([self._span(key, run)], [])
        else:
            self._open[key] = run

    def _root_of(self, key: str) -> str:
        for _ in range(MAX_DEPTH):
            key = self._parents.get(key, key)
        return key

    def _span(self, key: str, run: dict[str, Any]) -> Span:
        get, extra = run.get, mapping(parsed(run.get("extra")))
        span = Span(
            _trace_of(run) or self._root_of(key), key, word(get("parent_run_id")), word(get("name")) or "run",
            self.moment(get("start_time")), self.moment(get("end_time")),
            finished=bool(run.keys() & _ENDED), call_id=word(extra.get("tool_call_id")),
        )  # fmt: skip
        metadata = mapping(parsed(extra.get("metadata") or first(run, "metadata", "custom_metadata")))
        read_run(span, get("run_type"), parsed(get("inputs")), parsed(get("outputs")), metadata, get("tags"))
        counted = {name: get(name) for name in ("prompt_tokens", "completion_tokens")} | mapping(
            get("token_usage")
        )
        usage = read_usage(
            counted | {"input_token_details": get("prompt_token_details"), "cost": get("total_cost")}
        )
        if span.kind == "llm":
            settings = _stated(extra.get("invocation_params"))
            span.tools, span.settings = listing(settings.pop("tools", None)) or span.tools, settings
            span.model = word(first(settings, "model", "model_name")) or span.model
            self._with_calls.add(span.trace_id)
        elif span.kind == "tool":
            unwrap_result(span)
        if usage.input_tokens or usage.output_tokens:  # the API gives 0 for unknown
            span.take_usage(usage)
            if span.kind != "llm" and span.parent_id is None:
                self._hollow[span.trace_id] = Log(
                    span.trace_id, key, span.end * 1000, "run without its child runs", event_type="unread",
                    data={"run": span.name},
                )  # fmt: skip
        if get("error") or str(get("status")).lower() == "error":
            fail(span, None, spelled(get("error", "")))
        if "run_type" not in run:
            span.unread = "patch without its post"
        for name, stats in mapping(get("feedback_stats")).items():
            average, values = mapping(stats).get("avg"), mapping(mapping(stats).get("values"))
            span.scores.append(Score(name, ", ".join(values) if average is None else average))
        return span


def _is_run(record: Any) -> bool:
    run = mapping(record)
    described = "run_type" in run and run.keys() & {"inputs", "start_time", "trace_id"}
    return bool(first(run, "id", "run_id") and (described or "dotted_order" in run))


def _is_feedback(record: Any) -> bool:
    given = mapping(record)
    return {"key", "run_id"} <= given.keys() and bool(given.keys() & {"score", "feedback_source"})


def _trace_of(run: dict[str, Any]) -> str | None:
    """Each piece of the dotted order is a time, a Z and the id of an ancestor, from the root down."""
    root = (word(run.get("dotted_order")) or "").partition(".")[0].partition("Z")[2]
    return word(
        run.get("trace_id") or root or (None if run.get("parent_run_id") else first(run, "id", "run_id"))
    )


def _stated(record: Any) -> dict[str, Any]:
    return {key: value for key, value in mapping(record).items() if value not in (None, {}, "")}
