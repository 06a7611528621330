"""What the commands print under `--json`, as values. Each `json` has all of that, which is more than the fields do."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar, get_args

Parsed = TypeVar("Parsed")


@dataclass(frozen=True, kw_only=True)
class _Printed:
    json: dict[str, Any] = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class TargetResult:
    table: str
    snapshot_id: str | None
    strategy: str
    """`incremental`, or `recompute` with a `reason`."""
    reason: str | None
    inserted: int
    updated: int
    deleted: int
    quarantined: int


@dataclass(frozen=True, kw_only=True)
class Result(_Printed):
    pipeline: str
    run_id: str
    outcome: str
    """`published`, `up_to_date` or `staged`. An exception's may also be `sink_behind`, `audit_failed` or `failed`."""
    resumed: bool
    data_bytes_read: int
    duration_ms: int
    targets: tuple[TargetResult, ...]


@dataclass(frozen=True, kw_only=True)
class TargetPlan:
    table: str
    creates_table: bool
    strategy: str
    """`up_to_date`, `incremental`, `recompute` with a `reason`, or `waiting` for another pipeline's first run."""
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Plan(_Printed):
    pipeline: str
    targets: tuple[TargetPlan, ...]


@dataclass(frozen=True, kw_only=True)
class TargetVerification:
    table: str
    missing: int
    different: int
    extra: int
    skipped: str | None
    """Why it cannot be recomputed, if it cannot."""


@dataclass(frozen=True, kw_only=True)
class Verification(_Printed):
    pipeline: str
    outcome: str
    """`equal` or `different`."""
    targets: tuple[TargetVerification, ...]


@dataclass(frozen=True, kw_only=True)
class TargetDiff:
    table: str
    env_table: str
    new: bool
    added_columns: list[str]
    removed_columns: list[str]
    retyped_columns: list[str]
    inserted: int
    updated: int
    deleted: int


@dataclass(frozen=True, kw_only=True)
class Diff(_Printed):
    pipeline: str
    outcome: str
    """`equal` or `different`."""
    targets: tuple[TargetDiff, ...]


@dataclass(frozen=True, kw_only=True)
class TestResult(_Printed):
    __test__ = False  # For pytest, in a module that imports it.

    pipeline: str
    test: str
    outcome: str
    """`passed`, or `failed` with a `failure`."""
    failure: str | None


@dataclass(frozen=True, kw_only=True)
class Status(_Printed):
    pipeline: str
    state: str
    """`paused`, `failing`, `unknown`, `staged`, `never_run`, `behind` or `up_to_date`."""


@dataclass(frozen=True, kw_only=True)
class Report(_Printed):
    """Of `maintain`, `alter`, `drop` and `erase`."""

    table: str
    outcome: str


class Relation(NamedTuple):
    name: str
    is_view: bool


class Comments(NamedTuple):
    table: str | None
    columns: dict[str, str]


def parsed(kind: type[Parsed], text: bytes) -> Parsed:
    return _value_of(kind, json.loads(text))  # type: ignore[no-any-return]


def _value_of(kind: Any, printed: dict[str, Any]) -> Any:
    values: dict[str, Any] = {}
    for member in fields(kind):
        if member.name == "targets":
            values["targets"] = tuple(_value_of(get_args(member.type)[0], target) for target in printed["targets"])
        else:
            values[member.name] = printed if member.name == "json" else printed.get(member.name)
    return kind(**values)
