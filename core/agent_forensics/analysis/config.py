"""Settings that change what analysis finds, and the forensics.toml that holds them."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event
from agent_forensics.model.findings import SEVERITY_RANK, Finding, Severity

CustomDetector = Callable[[list[Event]], list[dict[str, Any]]]
FILE_NAME = "forensics.toml"

_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Repeats = Annotated[int, msgspec.Meta(ge=2)]
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Suppression(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Findings to leave out. Each field is a pattern such as `send_*`, and all must match."""

    type: str
    subject: str = "*"
    agent: str = "*"
    session: str = "*"

    def covers(self, finding: Finding, session_id: str) -> bool:
        return (
            fnmatchcase(finding.type.upper(), self.type.upper())
            and fnmatchcase(finding.subject, self.subject)
            and fnmatchcase(finding.agent, self.agent)
            and fnmatchcase(session_id, self.session)
        )


class PolicyRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `[[rule]]` as it is written: `on` picks steps, and `when` is true of those that break it."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    on: str
    when: str = "true"
    message: str = ""
    severity: Severity = "MEDIUM"


@dataclass(frozen=True)
class Config:
    """The contents of a forensics.toml."""

    detectors: tuple[CustomDetector, ...] = ()
    critical_actions: tuple[str, ...] = ()
    harmless_actions: tuple[str, ...] = ()
    effects: dict[str, Literal["read", "write", "destroy", "pay", "send", "test"]] = field(
        default_factory=dict, hash=False
    )
    primary_models: tuple[str, ...] = ()
    suppress: tuple[Suppression, ...] = ()
    min_similarity: _Share = 0.7
    max_distance: _Positive | None = None  # distances have no common scale
    repeats: _Repeats = 3
    context_share: _Share = 0.9
    max_call_cost_usd: _Positive = 1.0
    max_session_cost_usd: _Positive | None = None
    quiet_seconds: _Positive = 600
    let: dict[str, str] = field(default_factory=dict, hash=False)  # expressions that rules use by name
    rules: tuple[PolicyRule, ...] = ()
    file: Path | None = field(default=None, compare=False)  # where all this was read from

    @cached_property
    def signature(self) -> str:
        """Differs whenever findings could, so that an index built under other rules is not reused."""
        settings = [
            getattr(self, each.name) for each in fields(self) if each.name not in ("detectors", "file")
        ]
        code = _source_digest("analysis", "messages"), self.rules and _source_digest("policy", "query")
        described = repr((code, settings, [_identity(detector) for detector in self.detectors]))
        return hashlib.sha256(described.encode(errors="replace")).hexdigest()[:16]


def load_config(path: str | Path | None = None, *, whole: bool = False) -> Config:
    """Reads the file that the user named, or else ./forensics.toml without its custom detectors.

    With `whole`, leaving detectors out is an error.
    """
    file = Path(FILE_NAME if path is None else path)
    if path is None and not file.is_file():
        return Config()
    import tomllib

    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        named = msgspec.convert(settings.pop("detectors", []), list[str])
        known = [*(each.name for each in fields(Config) if each.name not in ("rules", "file")), "rule"]
        if unknown := sorted(settings.keys() - known):
            raise ForensicsError(
                f"{file}: unknown setting {unknown[0]!r}; the settings are {', '.join(known)}"
            )
        rules = _read_rules(settings.pop("rule", []))
        values = {each.name: each.type for each in fields(Config) if each.name in settings}
        checked = msgspec.convert(settings, msgspec.defstruct("Settings", list(values.items())))
    except OSError as error:
        raise ForensicsError(f"cannot read {file}: {error.strerror}") from error
    except ValueError as error:
        raise ForensicsError(f"{file}: {error}") from error
    if named and path is None:
        if whole:
            raise ForensicsError(f"{file} names custom detectors, which run only if you pass --config {file}")
        logging.getLogger("agent_forensics").warning(
            "%s names custom detectors; they run only if you pass --config %s", file, file
        )
        named = []
    detectors = tuple(_load_detector(name, file) for name in named)
    return Config(detectors, **msgspec.structs.asdict(checked), rules=rules, file=file)


def _read_rules(tables: Any) -> tuple[PolicyRule, ...]:
    """Checks their form. Their queries and expressions are checked when evidence is opened with them."""
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise ValueError("begin each rule with [[rule]], in double brackets")
    rules: dict[str, PolicyRule] = {}
    for number, table in enumerate(tables, 1):
        which = f"rule {table.get('name') or number!r}"
        severity = str(table.get("severity", "MEDIUM")).upper()
        if unknown := sorted(table.keys() - PolicyRule.__struct_fields__):
            raise ValueError(
                f"{which} has {unknown[0]!r}; a rule has {', '.join(PolicyRule.__struct_fields__)}"
            )
        if severity not in SEVERITY_RANK:
            raise ValueError(f"{which}: a severity is HIGH, MEDIUM or LOW, not {table['severity']!r}")
        try:
            rule = msgspec.convert(table | {"severity": severity}, PolicyRule)
        except ValueError as error:
            raise ValueError(f"{which}: {error}") from error
        if rules.setdefault(rule.name, rule) is not rule:
            raise ValueError(f"two rules are named {rule.name!r}")
    return tuple(rules.values())


def _load_detector(name: str, config_file: Path) -> CustomDetector:
    """Runs `file.py:function`, which is relative to the configuration file."""
    import runpy

    source, _, function = name.rpartition(":")
    if not source.endswith(".py"):
        raise ForensicsError(f"{config_file}: write the detector {name!r} as 'file.py:function'")
    try:
        detector: CustomDetector | None = runpy.run_path(str(config_file.parent / source)).get(function)
    except Exception as error:
        raise ForensicsError(
            f"{config_file}: cannot load {source}: {type(error).__name__}: {error}"
        ) from error
    if not callable(detector):
        raise ForensicsError(f"{config_file}: {source} has no function named {function!r}")
    return detector


@cache
def _source_digest(*packages: str) -> str:
    """The rules' own source stands for their version, so nobody has to remember to raise one."""
    digest = hashlib.sha256()
    here = Path(__file__).parent
    for source in sorted(source for package in packages for source in here.with_name(package).rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _identity(detector: Any) -> str:
    """A detector's file and captured values; failing that, something that no other process shares."""
    try:
        code = detector.__code__
        captured = [cell.cell_contents for cell in detector.__closure__ or ()]
        scope = detector.__globals__
        constants = [scope[name] for name in code.co_names if isinstance(scope.get(name), int | float | str)]
        source = hashlib.sha256(Path(code.co_filename).read_bytes() + code.co_code).hexdigest()
        owner = getattr(detector, "__self__", None)
        return repr((source, code.co_firstlineno, captured, constants, detector.__defaults__, owner))
    except (AttributeError, OSError, ValueError):
        import uuid

        return uuid.uuid4().hex
