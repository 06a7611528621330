"""The commands as functions. Each keyword argument stands for the command-line flag of the same name."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from floeline import _errors, _native
from floeline._cli import Word, encoded, run_command
from floeline._processor import ArrowStream, Names, as_list, as_stream
from floeline._result import Result

type Engine = Literal["local", "spark"]


class Options(TypedDict, total=False):
    """What every command takes."""

    config: Word
    catalog: str
    threads: int
    memory_limit: str | int
    spill_dir: Word
    log_format: Literal["text", "json"]


def run(
    path: Word,
    *,
    engine: Engine | None = None,
    spark: object = None,
    full: bool = False,
    where: str | None = None,
    adopt: Names = (),
    stage: bool = False,
    resume: bool = False,
    replace_rules: bool = False,
    follow: bool = False,
    at: datetime | str | None = None,
    waive: Names = (),
    from_date: date | str | None = None,
    to_date: date | str | None = None,
    on_result: Callable[[Result], object] | None = None,
    **options: Unpack[Options],
) -> Result:
    """Brings the targets of a pipeline file, or of a folder of them, up to their sources.

    Gives the last result. `on_result` is given each one as it comes, for a folder or under `follow`. With a `spark`
    session the engine is Spark. A failure is raised as `floeline.Error`, with a processor's exception as its cause.
    """
    flags = _flags(
        options,
        full=full,
        where=where,
        adopt=as_list(adopt),
        stage=stage,
        resume=resume,
        follow=follow,
        at=None if at is None else str(at),
        replace_rules=replace_rules,
        waive=as_list(waive),
        **{"from": from_date, "to": to_date},
    )
    return _publish("run", flags, [path], engine, spark, on_result)


def load(
    table: str,
    data: Word | Sequence[Word] | ArrowStream,
    *,
    identifier: Names = (),
    sequence_by: str | None = None,
    on_update: Literal["replace", "patch"] | None = None,
    replace_rules: bool = False,
    write: Literal["sync", "upsert", "append", "history"] | None = None,
    track: Names = (),
    columns: Mapping[str, str] | None = None,
    partition_by: Names = (),
    sort_by: Names = (),
    properties: Mapping[str, str] | None = None,
    format_version: Literal[2, 3] | None = None,
    on_error: Literal["fail", "quarantine"] | None = None,
    on_schema_change: Literal["add", "fail", "ignore"] | None = None,
    again: bool = False,
    engine: Engine | None = None,
    spark: object = None,
    **options: Unpack[Options],
) -> Result:
    """Publishes files, or Arrow rows, into a table. Rows go by way of a temporary Parquet file."""
    flags = _flags(
        options,
        identifier=as_list(identifier),
        sequence_by=sequence_by,
        on_update=on_update,
        replace_rules=replace_rules,
        write=write,
        track=as_list(track),
        column=[f"{name}:{kind}" for name, kind in (columns or {}).items()],
        partition_by=as_list(partition_by),
        sort_by=as_list(sort_by),
        property=[f"{name}={value}" for name, value in (properties or {}).items()],
        format_version=format_version,
        on_error=on_error,
        on_schema_change=on_schema_change,
        again=again,
    )
    if isinstance(data, str | os.PathLike):
        return _publish("load", flags, [table, data], engine, spark)
    if isinstance(data, Sequence) and all(isinstance(file, str | os.PathLike) for file in data):
        return _publish("load", flags, [table, *data], engine, spark)
    with tempfile.TemporaryDirectory(prefix="floeline-", dir=options.get("spill_dir")) as folder:
        file = Path(folder, "rows.parquet")
        _native.save_parquet(as_stream(data, "The caller of load"), bytes(file))
        return _publish("load", flags, [table, file], engine, spark)


def scan(
    table: Word,
    *,
    snapshot: str | int | None = None,
    ref: str | None = None,
    as_of: datetime | str | None = None,
    columns: Names = (),
    where: str | None = None,
    **options: Unpack[Options],
) -> _native.Rows:
    """The rows of a table, or of a metadata file."""
    return _rows(
        "scan", _flags(options, snapshot=snapshot, ref=ref, as_of=as_of, columns=as_list(columns), where=where), table
    )


def changes(
    table: Word,
    *,
    from_snapshot: str | int | None = None,
    to_snapshot: str | int | None = None,
    identifier: Names = (),
    **options: Unpack[Options],
) -> _native.Rows:
    """A table's net changes after a snapshot, branch, tag or time, with `_change_type`."""
    ends = {"from": from_snapshot, "to": to_snapshot}
    return _rows("changes", _flags(options, identifier=as_list(identifier), **ends), table)


def sql(query: str, **options: Unpack[Options]) -> _native.Rows:
    """The rows of one SELECT over the catalog's tables, named as `namespace.table`."""
    return _rows("sql", _flags(options), query)


def _flags(options: Options, **own: object) -> list[str]:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(f"Unexpected keyword argument '{unknown[0]}'")
    words = []
    for name, given in {**options, **own}.items():
        flag = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            if value == "":
                raise _errors.InputError("usage", f"{name} is empty", "Give a value, or leave it out.")
            if value is not None and value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else value
                words.append(flag if value is True else f"{flag}={text}")
    return words


def _rows(command: str, flags: list[str], subject: Word) -> _native.Rows:
    _errors.take_cause()
    return _native.open_rows(encoded([command, *flags, "--", subject]))


def _publish(
    command: str,
    flags: list[str],
    subjects: list[Word],
    engine: Engine | None,
    spark: object,
    on_result: Callable[[Result], object] | None = None,
) -> Result:
    if engine == "local" and spark is not None:
        raise _errors.InputError("usage", "A Spark session is of no use to engine='local'", "Leave one of them out.")
    latest: Result | None = None
    failures: dict[int, _errors.Error] = {}
    escaped: BaseException | None = None

    def take_result(line: bytes) -> None:
        nonlocal latest, escaped
        if escaped:
            return
        try:
            report = json.loads(line)
            # A failure from before any pipeline began has no Result.
            latest = Result._from_json(report) if report["pipeline"] else None
            if "error" in report:
                failure = _errors.failure_in(report, latest)
                if isinstance(failure.__cause__, KeyboardInterrupt):
                    raise failure.__cause__
                failures.setdefault(failure.exit_code, failure)
            if on_result and latest:
                on_result(latest)
        except BaseException as exception:
            escaped = exception
            raise

    chosen = engine or ("local" if spark is None else "spark")
    exit_code = run_command([command, *flags, f"--engine={chosen}", "--json", "--", *subjects], spark, take_result)
    _errors.take_cause()
    if escaped:
        raise escaped
    if exit_code != 0:
        raise failures.get(exit_code) or next(iter(failures.values()))
    assert latest is not None
    return latest
