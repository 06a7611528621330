"""The keyword arguments that calls have in common, and their plain form for the native side."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from numbers import Number
from typing import Any, Literal, TypeAlias, TypedDict

from floeline._errors import InputError
from floeline._processor import Names, as_list, as_stream
from floeline._result import Result

Path: TypeAlias = str | os.PathLike[str]
Engine: TypeAlias = Literal["local", "spark"]
Value: TypeAlias = str | int | float | bool | date


class SessionOptions(TypedDict, total=False):
    config: Path | None
    catalog: str | None
    env: str | None
    threads: int | None
    memory_limit: str | int | None
    spill_dir: Path | None
    log_format: Literal["text", "json"] | None
    engine: Engine | None
    spark: object
    """A SparkSession, which implies `engine="spark"`."""
    concurrency: int
    """How many calls may work at once, each with that share of the memory limit. Further ones wait."""
    on_warning: Callable[[str], object] | None
    """If set, nothing is logged, and it is given a call's warnings as the call succeeds."""


class Selection(TypedDict, total=False):
    select: Names
    exclude: Names
    variables: Mapping[str, Value | Sequence[Value]] | None


class PlanOptions(Selection, total=False):
    full: bool
    where: str | None
    adopt: Names
    replace_rules: bool
    at: datetime | str | None


class RunOptions(PlanOptions, total=False):
    stage: bool
    resume: bool
    follow: bool
    waive: Names
    resync: Names
    from_date: date | str | None
    to_date: date | str | None
    on_result: Callable[[Result], object] | None


class TableOptions(TypedDict, total=False):
    """The keys of a pipeline's target that have these names."""

    identifier: Names
    partition_by: Names
    sort_by: Names
    properties: Mapping[str, Value] | None
    format_version: Literal[2, 3] | None
    on_schema_change: Literal["add", "fail", "ignore"] | None
    audits: str | Sequence[str | Mapping[str, object]]


class LoadOptions(TableOptions, total=False):
    write: Literal["sync", "upsert", "append", "history"] | None
    sequence_by: str | None
    on_update: Literal["replace", "patch"] | None
    replace_rules: bool
    track: Names
    columns: Mapping[str, str] | None
    on_error: Literal["fail", "quarantine"] | None
    again: bool
    text: Mapping[str, str | int] | None
    """The flags for text files, such as `{"separator": ";", "date_order": "dmy"}`."""


class ViewOptions(TypedDict, total=False):
    default_namespace: str | None
    """Where a table is that the query names without a namespace."""
    place: str | None
    """`file:line` of the query's first line, for errors."""


class QueryOptions(ViewOptions, total=False):
    rows: Mapping[str, object] | None
    """The caller's own Arrow rows, by the names that the query gives them."""
    tables: Mapping[str, str] | None
    """`--with`"""
    as_of: datetime | str | None


class SyncOptions(TableOptions, ViewOptions, total=False):
    pipeline: str | None
    """The name of the pipeline that owns the table. By default it is the table's own."""
    full: bool
    replace: bool
    """Takes over a table that holds other rows, or other columns, as CREATE OR REPLACE would."""


class WriteOptions(TableOptions, QueryOptions, total=False):
    """With none of `overwrite`, `key` and `remove`, the rows are appended."""

    overwrite: bool
    """The rows take the place of all the stored ones, and the table gets their columns."""
    key: Names
    """The rows take the place of the stored ones that have their values in these columns. NULL matches nothing."""
    merge: str | None
    """With `key`: a SELECT over `incoming` and the `stored` rows that those match, which its result replaces."""
    remove: str | None
    """A SELECT of the stored rows to remove, which the main one may read as `removed`."""


class ScanOptions(TypedDict, total=False):
    snapshot: str | int | None
    ref: str | None
    as_of: datetime | str | None
    columns: Names
    where: str | None


class ChangesOptions(TypedDict, total=False):
    from_snapshot: str | int | None
    to_snapshot: str | int | None
    identifier: Names


class MaintainOptions(TypedDict, total=False):
    only: Names
    where: str | None
    expire_older_than: str | None
    dry_run: bool


class AlterOptions(TypedDict, total=False):
    rename_columns: Mapping[str, str]
    add_columns: Mapping[str, str]
    drop_columns: Names
    retype: Mapping[str, str]
    identifier: Names
    partition_by: Names
    sort_by: Names
    properties: Mapping[str, Value]
    remove_properties: Names
    format_version: Literal[2, 3]
    rename_to: str
    yes: bool
    dry_run: bool


class EraseOptions(TypedDict, total=False):
    downstream: Path | Sequence[Path]
    waive: Names
    dry_run: bool


_NUMBERS = {"threads", "concurrency", "format_version"}
_COLUMN_LISTS = {"identifier", "track", "columns"}
_LISTS = {*_COLUMN_LISTS, "select", "exclude", "adopt", "waive", "resync", "partition_by", "sort_by", "key", "only"}
_LISTS |= {"drop_columns", "remove_properties"}


def encoded(value: object) -> bytes:
    """As bytes, since a file's name need not be UTF-8."""
    text = str(value).lower() if isinstance(value, bool) else value
    word = os.fsencode(text if isinstance(text, os.PathLike) else str(text))
    if b"\0" in word:
        raise InputError("usage", "An argument holds a NUL character")
    return word


def plain(known: Any, given: Mapping[str, object]) -> dict[str, object]:
    """The keyword arguments that are not None. `known` is the TypedDict that has their names."""
    if unknown := sorted(given.keys() - known.__annotations__.keys()):
        raise TypeError(f"Unexpected keyword argument '{unknown[0]}'")
    return {name: _plain_value(name, value) for name, value in given.items() if value is not None}


def _plain_value(name: str, value: Any) -> object:
    if name == "rows":
        return [(encoded(key), as_stream(rows, f"The caller's {key}")) for key, rows in value.items()]
    if name == "audits":
        audits = [value] if isinstance(value, str) else value
        return [encoded(audit if isinstance(audit, str) else json.dumps(audit, default=str)) for audit in audits]
    if name == "variables":
        return [(encoded(key), _variable(key, item)) for key, item in value.items()]
    if name == "select" and not value:
        raise InputError("usage", "select is empty", "Name a pipeline, or leave it out to choose them all.")
    if name == "downstream":
        return [encoded(path) for path in ([value] if isinstance(value, str | os.PathLike) else value)]
    if isinstance(value, Mapping):
        return [(encoded(key), encoded(item)) for key, item in value.items()]
    if name in _LISTS:
        names = as_list(value)
        if name in _COLUMN_LISTS:
            names = [part.strip() for text in names for part in text.split(",")]
        return [_filled(name, text) for text in names]
    if name in _NUMBERS or isinstance(value, bool) or callable(value):
        return value
    return _filled(name, value)


def _variable(name: str, value: object) -> bytes:
    if isinstance(value, list | tuple):
        return encoded(json.dumps(value, default=str))
    if not isinstance(value, str | Number | date | os.PathLike):
        raise TypeError(f"The variable {name} cannot be {value!r}")
    return encoded(value)


def _filled(name: str, value: object) -> bytes:
    if value == "":
        raise InputError("usage", f"{name} is empty", "Give a value, or leave it out.")
    return encoded(value)
