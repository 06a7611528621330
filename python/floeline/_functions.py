"""The most common calls as functions, each in a Session of its own. They take that one's options too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from floeline import _options
from floeline._native import Rows
from floeline._options import Path, SessionOptions
from floeline._processor import ArrowStream
from floeline._result import Result
from floeline._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Run(SessionOptions, _options.RunOptions, total=False): ...


class _Load(SessionOptions, _options.LoadOptions, total=False): ...


class _Scan(SessionOptions, _options.ScanOptions, total=False): ...


class _Changes(SessionOptions, _options.ChangesOptions, total=False): ...


class _Query(SessionOptions, _options.QueryOptions, total=False): ...


def run(path: Path, **options: Unpack[_Run]) -> Result:
    """As `Session.run`."""
    session, rest = _open(options)
    return session.run(path, **rest)


def load(table: str, data: Path | Sequence[Path] | ArrowStream, **options: Unpack[_Load]) -> Result:
    """As `Session.load`."""
    session, rest = _open(options)
    return session.load(table, data, **rest)


def scan(table: Path, **options: Unpack[_Scan]) -> Rows:
    """As `Session.scan`."""
    session, rest = _open(options)
    return session.scan(table, **rest)


def changes(table: Path, **options: Unpack[_Changes]) -> Rows:
    """As `Session.changes`."""
    session, rest = _open(options)
    return session.changes(table, **rest)


def sql(query: str, **options: Unpack[_Query]) -> Rows:
    """As `Session.sql`."""
    session, rest = _open(options)
    return session.sql(query, **rest)


def _open(options: Any) -> tuple[Session, dict[str, Any]]:
    own = {name: options.pop(name) for name in SessionOptions.__annotations__ if name in options}
    return Session(**own), options
