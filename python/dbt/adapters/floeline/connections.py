from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dbt.adapters.contracts.connection import AdapterResponse, Connection, ConnectionState, Credentials
from dbt.adapters.events.logging import AdapterLogger
from dbt.adapters.sql import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError

import floeline
from dbt.adapters.floeline.relation import DEFAULT_DATABASE
from dbt.adapters.floeline.savepoint import Savepoint
from dbt.adapters.floeline.statements import Cursor
from dbt.adapters.floeline.warehouse import Warehouse

logger = AdapterLogger("Floeline")


class _AlsoDuckDB(str):
    """Projects and packages choose their SQL with `target.type == 'duckdb'`, and that is the dialect."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other in (str(self), "duckdb") if type(other) is str else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


@dataclass
class FloelineCredentials(Credentials):
    """A profile's keys."""

    database: str = DEFAULT_DATABASE
    """What the project calls the catalog."""
    schema: str = "main"
    catalog: str | None = None
    config: str | None = None
    memory_limit: str | None = None
    spill_dir: str | None = None

    @property
    def type(self) -> str:
        return _AlsoDuckDB("floeline")

    @property
    def unique_field(self) -> str:
        return self.catalog or DEFAULT_DATABASE

    def _connection_keys(self) -> tuple[str, ...]:
        return ("database", "schema", "catalog", "config", "memory_limit", "spill_dir")


class Handle(Warehouse):
    savepoint: Savepoint | None = None
    """Of a model that has begun and not yet ended."""

    def cursor(self) -> Cursor:
        return Cursor(self)

    def rollback(self) -> None:
        savepoint, self.savepoint = self.savepoint, None
        if savepoint is not None:
            try:
                savepoint.restore()
            except floeline.Error as error:
                logger.error("{} could not be put back as it was before its model failed: {}", savepoint.name, error)

    def close(self) -> None:
        """dbt calls it after each model."""
        self.rollback()
        super().close()


@contextmanager
def as_dbt_errors() -> Iterator[None]:
    try:
        yield
    except floeline.Error as error:
        raise DbtDatabaseError(str(error)) from error


def response_of(result: object) -> AdapterResponse:
    if not isinstance(result, floeline.Result):
        return AdapterResponse(_message="OK", code="OK")
    if result.outcome == "up_to_date":
        return AdapterResponse(_message="up to date", code=result.outcome, rows_affected=0)
    target = result.targets[0]
    counts = {"inserted": target.inserted, "updated": target.updated, "deleted": target.deleted}
    tally = ", ".join(f"{count} {verb}" for verb, count in counts.items() if count) or "no rows changed"
    # Only a pipeline has a choice of strategies.
    message = tally if result.pipeline == "write" else f"{target.strategy}: {tally}"
    return AdapterResponse(_message=message, code=target.strategy, rows_affected=sum(counts.values()))


class FloelineConnectionManager(SQLConnectionManager):
    """All of dbt's threads share one session, and so one memory limit."""

    TYPE = "floeline"

    def __init__(self, profile: Any, mp_context: Any) -> None:
        super().__init__(profile, mp_context)
        credentials = profile.credentials
        with as_dbt_errors():
            self.session = floeline.Session(
                catalog=credentials.catalog,
                config=credentials.config,
                memory_limit=credentials.memory_limit,
                spill_dir=credentials.spill_dir,
                concurrency=profile.threads,
                on_warning=lambda text: logger.warning("{}", text),
            )

    def open(self, connection: Connection) -> Connection:
        if connection.state != ConnectionState.OPEN:
            connection.handle = Handle(self.session, connection.credentials.database, connection.credentials.schema)
            connection.state = ConnectionState.OPEN
        return connection

    def exception_handler(self, sql: str) -> Any:
        return as_dbt_errors()

    def cancel(self, connection: Connection) -> None:
        self.session.stop()

    @classmethod
    def get_response(cls, cursor: Cursor) -> AdapterResponse:
        return response_of(cursor.outcome)

    # Each statement commits by itself.

    def begin(self) -> None: ...

    def commit(self) -> None: ...
