"""The commands as calls. Unless floeline/_options.py says otherwise, a keyword argument is the flag of its name."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from floeline import _errors, _native, _options
from floeline._loading import Loader
from floeline._options import Path, encoded, plain
from floeline._processor import ArrowStream, Loaded, as_stream
from floeline._result import (
    Comments,
    Diff,
    Plan,
    Relation,
    Report,
    Result,
    Status,
    TestResult,
    Verification,
    parsed,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Each call has its own, so that edits to a processor are seen.
_loader: ContextVar[Loader] = ContextVar("loader")


def _load(reference: bytes, folder: bytes, runs_on_spark: bool) -> Loaded:
    return _loader.get().load(reference, folder, runs_on_spark)


class Session:
    """Catalogs that stay open between calls. Any thread may call. A failure is raised as `floeline.Error`."""

    def __init__(self, **options: Unpack[_options.SessionOptions]) -> None:
        engine, spark = options.pop("engine", None), options.pop("spark", None)
        if engine not in (None, "local", "spark"):
            raise _errors.InputError("usage", f"--engine cannot be '{engine}'", "It is one of local, spark.")
        if engine == "local" and spark is not None:
            raise _errors.InputError(
                "usage", "A Spark session is of no use to engine='local'", "Leave one of them out."
            )
        keywords = plain(_options.SessionOptions, options)
        if on_warning := options.get("on_warning"):
            keywords["on_warning"] = lambda text: on_warning(_text(text))
        self._native = _native.Session(keywords, _load, spark, engine == "spark" or spark is not None)

    def stop(self) -> None:
        """Ends the calls that are in progress on other threads, which raise `TransientError`."""
        self._native.stop()

    # Pipelines. `path` is a pipeline file, or a folder of them.

    def run(self, path: Path, **options: Unpack[_options.RunOptions]) -> Result:
        """Brings the targets up to their sources.

        Gives the last result, and `on_result` is given each as it comes. A pipeline that fails holds back only those
        that read it, and is raised at the end, with a processor's exception as its cause.
        """
        causes: dict[str, BaseException | None] = {}
        on_result = options.get("on_result")

        def take_result(text: bytes) -> None:
            result = parsed(Result, text)
            if "error" in result.json:
                cause = causes[result.pipeline] = _errors.take_cause()
                if isinstance(cause, KeyboardInterrupt):
                    raise cause
            if on_result:
                on_result(result)

        keywords = _pipelines(path, _options.RunOptions, options) | {"on_result": take_result}
        try:
            return parsed(Result, self._call("run", keywords, keywords))
        except _errors.Error as error:
            if error.result and causes.get(error.result.pipeline):
                error.__cause__ = causes[error.result.pipeline]
            raise

    def plan(self, path: Path, **options: Unpack[_options.PlanOptions]) -> list[Plan]:
        """What `run` would read, and why."""
        keywords = _pipelines(path, _options.PlanOptions, options)
        return [parsed(Plan, text) for text in self._call("plan", keywords, keywords)]

    def verify(self, path: Path, **options: Unpack[_options.Selection]) -> list[Verification]:
        """Recomputes the targets and compares."""
        return [parsed(Verification, text) for text in self._call("verify", _selected(path, options))]

    def test(self, path: Path, **options: Unpack[_options.Selection]) -> list[TestResult]:
        """Runs the given/expect fixtures."""
        return [parsed(TestResult, text) for text in self._call("test", _selected(path, options))]

    def diff(self, path: Path, **options: Unpack[_options.Selection]) -> list[Diff]:
        """How the tables of the session's `env` differ from production's."""
        return [parsed(Diff, text) for text in self._call("diff", _selected(path, options))]

    def status(self, path: Path, **options: Unpack[_options.Selection]) -> list[Status]:
        return [parsed(Status, text) for text in self._call("status", _selected(path, options))]

    def publish(self, path: Path, **options: Unpack[_options.Selection]) -> Result:
        """Publishes what `run(stage=True)` left on its branches."""
        return parsed(Result, self._call("publish", _selected(path, options)))

    def rollback(self, path: Path, *, to: str | None = None, **options: Unpack[_options.Selection]) -> Result:
        """Returns to an earlier run, and pauses the pipeline."""
        return parsed(Result, self._call("rollback", _selected(path, options), _maybe(to)))

    def replay(self, path: Path, *, where: str | None = None, **options: Unpack[_options.Selection]) -> Result:
        """Tries quarantined records again."""
        return parsed(Result, self._call("replay", _selected(path, options), _maybe(where)))

    # Writing.

    def load(
        self, table: str, data: Path | Sequence[Path] | ArrowStream, **options: Unpack[_options.LoadOptions]
    ) -> Result:
        """Publishes files, or Arrow rows, into a table. Rows go by way of a temporary Parquet file."""
        keywords = plain(_options.LoadOptions, options)
        files = [data] if isinstance(data, str | os.PathLike) else data
        if isinstance(files, Sequence) and all(isinstance(file, str | os.PathLike) for file in files):
            return parsed(Result, self._call("load_files", encoded(table), [encoded(file) for file in files], keywords))
        return parsed(Result, self._call("load_rows", encoded(table), as_stream(data, "The caller of load"), keywords))

    def sync(self, table: str, select: str, **options: Unpack[_options.SyncOptions]) -> Result:
        """Makes the table equal to the SELECT, from what has changed since the last call: a pipeline with no file."""
        return parsed(Result, self._call("sync", encoded(table), encoded(select), plain(_options.SyncOptions, options)))

    def write(self, table: str, select: str, **options: Unpack[_options.WriteOptions]) -> Result:
        """One change to the table, with the rows of the SELECT, in one commit."""
        keywords = plain(_options.WriteOptions, options)
        return parsed(Result, self._call("write", encoded(table), encoded(select), keywords))

    def create_view(self, name: str, select: str, **options: Unpack[_options.ViewOptions]) -> None:
        """Stores an Iceberg view, in place of any of that name."""
        self._call("create_view", encoded(name), encoded(select), plain(_options.ViewOptions, options))

    # Reading.

    def sql(self, query: str, **options: Unpack[_options.QueryOptions]) -> _native.Rows:
        """The rows of one SELECT over the catalog's tables and views, named as `namespace.table`."""
        return self._rows("sql", query, plain(_options.QueryOptions, options))

    def scan(self, table: Path, **options: Unpack[_options.ScanOptions]) -> _native.Rows:
        """The rows of a table, or of a metadata file."""
        return self._rows("scan", table, plain(_options.ScanOptions, options))

    def changes(self, table: Path, **options: Unpack[_options.ChangesOptions]) -> _native.Rows:
        """A table's net changes after a snapshot, branch, tag or time, with `_change_type`."""
        return self._rows("changes", table, plain(_options.ChangesOptions, options))

    def history(self, table: Path) -> _native.Rows:
        """A row for each snapshot."""
        return self._rows("history", table)

    def tables(self, namespace: str | None = None) -> list[Relation]:
        """The tables and views of `[catalog:]namespace`, or of the whole default catalog."""
        return [Relation(_text(name), is_view) for name, is_view in self._call("tables", _maybe(namespace))]

    def has_views(self, name: str) -> bool:
        """Whether the catalog of that name could store a view."""
        return bool(self._call("has_views", encoded(name)))

    def view_query(self, name: str) -> str | None:
        """The SELECT of a view, unless it has none in DuckDB's dialect."""
        query = self._call("view_query", encoded(name))
        return query and _text(query)

    def comments(self, table: str) -> Comments:
        comment, columns = self._call("comments", encoded(table))
        return Comments(comment and _text(comment), {_text(name): _text(text) for name, text in columns})

    # Tables. The call stands for the `--yes` of `drop` and `erase`.

    def set_comments(self, table: str, comment: str | None = None, columns: Mapping[str, str] | None = None) -> None:
        """Of a table or a view. What is left out stays as it is."""
        keywords: dict[str, object] = {} if comment is None else {"comment": encoded(comment)}
        keywords["columns"] = [(encoded(name), encoded(text)) for name, text in (columns or {}).items()]
        self._call("set_comments", encoded(table), keywords)

    def maintain(self, table: str, **options: Unpack[_options.MaintainOptions]) -> Report:
        return parsed(Report, self._call("maintain", encoded(table), plain(_options.MaintainOptions, options)))

    def alter(self, table: str, **options: Unpack[_options.AlterOptions]) -> Report:
        return parsed(Report, self._call("alter", encoded(table), plain(_options.AlterOptions, options)))

    def drop(self, table: str, *, purge: bool = False, dry_run: bool = False) -> Report:
        """Drops a table or a view."""
        return parsed(Report, self._call("drop", encoded(table), {"purge": purge, "dry_run": dry_run}))

    def drop_env(self, *, dry_run: bool = False) -> Report:
        """Drops the tables of the session's `env`."""
        return parsed(Report, self._call("drop_env", {"dry_run": dry_run}))

    def erase(self, table: str, where: str, **options: Unpack[_options.EraseOptions]) -> Report:
        keywords = plain(_options.EraseOptions, options)
        return parsed(Report, self._call("erase", encoded(table), encoded(where), keywords))

    def _rows(self, method: str, subject: Path, *arguments: object) -> _native.Rows:
        rows: _native.Rows = self._call(method, encoded(subject), *arguments)
        return rows

    def _call(self, method: str, *arguments: object) -> Any:
        call: Callable[..., Any] = getattr(self._native, method)
        _errors.take_cause()
        token = _loader.set(Loader())
        try:
            return call(*arguments)
        finally:
            _loader.reset(token)
            _errors.take_cause()


def _pipelines(path: Path, known: object, options: Mapping[str, object]) -> dict[str, object]:
    return plain(known, options) | {"path": encoded(path)}


def _selected(path: Path, options: Mapping[str, object]) -> dict[str, object]:
    return _pipelines(path, _options.Selection, options)


def _maybe(text: str | None) -> bytes | None:
    return None if text is None else encoded(text)


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
