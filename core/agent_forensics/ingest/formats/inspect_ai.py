"""Inspect's evaluation logs: one JSON document, or the members of an `.eval` file with the header first."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import Origin
from agent_forensics.ingest.formats.inspect_events import Transcript
from agent_forensics.ingest.formats.trajectories import Trajectories
from agent_forensics.ingest.values import listing, mapping, word

_GRADES = {"C": True, "I": False, "N": False, "P": 0.5}  # correct, incorrect, no answer and partly correct


class Inspect(Trajectories):
    """Each sample of each epoch is a session."""

    title = "Inspect"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._spec: dict[str, Any] = {}
        self._has_samples = False

    @staticmethod
    def is_run(record: Any) -> bool:
        found = mapping(record)
        is_sample = {"id", "epoch", "input", "target"} <= found.keys() and (
            "events" in found or "messages" in found
        )
        return is_sample or {"task", "model", "dataset"} <= mapping(found.get("eval")).keys()

    def read_run(self, record: Any) -> None:
        if "eval" not in record:
            self._read_sample(record)
            return
        self._spec = record["eval"]
        for sample in listing(record.get("samples")):
            self._read_sample(sample)

    def pause(self, *, last: bool) -> None:
        if last and not self._has_samples:
            raise ForensicsError("the log holds no samples: the evaluation failed early, or did not log them")

    def _read_sample(self, sample: dict[str, Any]) -> None:
        self._has_samples = True
        spec, epoch = self._spec, sample.get("epoch")
        task = word(spec.get("task")) or self.origin.name
        name = f"{task.rpartition('/')[2]}-{sample['id']}" + (
            f"-epoch-{epoch}" if epoch not in (None, 1) else ""
        )
        talk = Conversation(name)
        talk.model = word(spec.get("model"))
        Transcript(self, talk, sample).read()
        tags = (
            dict.fromkeys(listing(spec.get("tags")), True)
            | mapping(spec.get("metadata"))
            | mapping(sample.get("metadata"))
        )
        tags |= {
            "task": task,
            "model": talk.model,
            "sample": sample["id"],
            "epoch": epoch,
            "target": sample.get("target"),
            "run": spec.get("run_id"),
        }
        if session_id := self.store(talk, tags):
            for scorer, score in (mapping(sample.get("scores")) or {"score": sample.get("score")}).items():
                given = mapping(score).get("value")
                values = {f"{scorer}.{key}": value for key, value in mapping(given).items()} or {
                    scorer: given
                }
                for key, value in values.items():
                    value = _GRADES.get(value, value) if isinstance(value, str) else value
                    self.batch.score(session_id, key, value, mapping(score).get("explanation"))
