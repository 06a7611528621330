"""A suite's data as plain Parquet: the base, and refreshes that each start from it and keep its size."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from bench.project import COMPRESSION, ZSTD_LEVEL
from bench.tpc.suites import Facts, Suite, source_table
from bench.workload import connect, literal


@dataclass(frozen=True)
class Refresh:
    # One of bench.arguments.REFRESHES.
    kind: str
    # The share of the base that is deleted, with as much inserted; or of the dimensions, that is updated.
    size: float

    def __str__(self) -> str:
        return f"{self.kind} {self.size * 100:g}%"

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.size:g}"


def _make_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def _write(database: duckdb.DuckDBPyConnection, query: str, file: Path) -> None:
    database.execute(f"COPY ({query}) TO {literal(file)} (COMPRESSION zstd, COMPRESSION_LEVEL {ZSTD_LEVEL})")


def _rows(folder: Path, table: str) -> str:
    return f"read_parquet({literal(folder / f'{table}.parquet')})"


class Dataset:
    """The base leaves out enough of the newest facts, and of scattered ones, for a refresh of `largest_size`.

    Files are made when they are first needed, and kept under `cache`.
    """

    def __init__(self, suite: Suite, scale: float, largest_size: float, cache: Path) -> None:
        self.suite, self.scale = suite, scale
        self.folder = cache / f"for-{largest_size:g}"
        self._kept_share = 1 / (1 + largest_size)
        self._generated = _make_once(cache / "generated", lambda folder: suite.generate(scale, folder))
        self.base = _make_once(self.folder / "base", self._write_base)

    def base_loads(self) -> Iterator[list[str]]:
        """The arguments of one floeline command for each table."""
        properties = [f"--property={key}={value}" for key, value in COMPRESSION.items()]
        for table, key in self.suite.primary_keys.items():
            yield ["load", source_table(table), f"{self.base}/{table}.parquet", f"--identifier={key}", *properties]

    def refresh_loads(self, refresh: Refresh) -> Iterator[list[str]]:
        for file in sorted(self._changes(refresh).iterdir()):
            if pq.read_metadata(file).num_rows:
                yield ["load", source_table(file.stem), str(file)]

    def open(self, refresh: Refresh | None = None) -> duckdb.DuckDBPyConnection:
        """DuckDB with a view of each table, as it is in the base or after a refresh."""
        views = {table: f"FROM {_rows(self.base, table)}" for table in self.suite.primary_keys}
        for file in self._changes(refresh).iterdir() if refresh else ():
            table, changes = file.stem, _rows(file.parent, file.stem)
            views[table] += f"""
                ANTI JOIN {changes} changes USING ({self.suite.primary_keys[table]})
                UNION ALL SELECT * EXCLUDE (_change_type) FROM {changes} WHERE _change_type <> 'DELETE'"""
        database = connect()
        for table, query in views.items():
            database.execute(f"CREATE VIEW {table} AS {query}")
        return database

    def _write_base(self, folder: Path) -> None:
        with connect() as database:
            kept = dict.fromkeys(self.suite.primary_keys, "true")
            for facts in self.suite.facts:
                _, first_new, _ = self._cuts(database, facts, size=0)
                for table, age in facts.age.items():
                    kept[table] = f"{age} < {first_new} AND {self._lot(facts, table)} < 1"
            for table, condition in kept.items():
                _write(database, f"FROM {_rows(self._generated, table)} WHERE {condition}", folder / f"{table}.parquet")

    def _cuts(self, database: duckdb.DuckDBPyConnection, facts: Facts, size: float) -> tuple[int, int, int]:
        """The ages that end the oldest share, the base, and the share that follows the base. A share is never empty."""
        table, age = next(iter(facts.age.items()))
        ages = database.sql(f"SELECT DISTINCT {age} FROM {_rows(self._generated, table)} ORDER BY 1").fetchnumpy()[age]
        in_base = min(int(len(ages) * self._kept_share), len(ages) - 1)
        changed = max(1, int(in_base * size))
        return ages[changed], ages[in_base], ages[min(in_base + changed, len(ages)) - 1] + 1

    def _lot(self, facts: Facts, table: str) -> str:
        """SQL for a number that looks random, and is spread evenly from 0 to 1 over the rows that the base takes."""
        drawn_by = self.suite.primary_keys[table] if facts.scatters_by_row else f"{facts.age[table]}::BIGINT"
        return f"hash(hash({drawn_by})) / 2 ** 64 / {self._kept_share}"

    def _changes(self, refresh: Refresh) -> Path:
        def write(folder: Path) -> None:
            with connect() as database:
                changes = self._dimension_changes if refresh.kind == "dimensions" else self._fact_changes
                for table, query in changes(database, refresh):
                    _write(database, query, folder / f"{table}.parquet")

        return _make_once(self.folder / refresh.name, write)

    def _fact_changes(self, database: duckdb.DuckDBPyConnection, refresh: Refresh) -> Iterator[tuple[str, str]]:
        for facts in self.suite.facts:
            oldest_end, first_new, newest_end = self._cuts(database, facts, refresh.size)
            for table, age in facts.age.items():
                lot = self._lot(facts, table)
                if refresh.kind == "newest-oldest":
                    deleted = f"{age} < {oldest_end} AND {lot} < 1"
                    inserted = f"{age} >= {first_new} AND {age} < {newest_end} AND {lot} < 1"
                else:
                    deleted = f"{age} < {first_new} AND {lot} < {refresh.size}"
                    inserted = f"{age} < {first_new} AND {lot} >= 1 AND {lot} < {1 + refresh.size}"
                query = f"""
                    SELECT *, if({deleted}, 'DELETE', 'INSERT') AS _change_type
                    FROM {_rows(self._generated, table)} WHERE {deleted} OR {inserted}"""
                yield table, query

    def _dimension_changes(self, database: duckdb.DuckDBPyConnection, refresh: Refresh) -> Iterator[tuple[str, str]]:
        """Scattered rows pass all their values but the key round in a ring, so each value stays one that can occur."""
        for table in self.suite.changing_dimensions:
            key, rows = self.suite.primary_keys[table], _rows(self.base, table)
            count = max(2, int(len(database.sql(f"FROM {rows}")) * refresh.size))
            own_key = ", ".join(f"own.{column} AS {column}" for column in key.split(","))
            query = f"""
                WITH ring AS (SELECT *, row_number() OVER (ORDER BY hash({key}), {key}) AS place FROM {rows})
                SELECT other.* EXCLUDE (place) REPLACE ({own_key}), 'INSERT' AS _change_type
                FROM ring own JOIN ring other ON other.place = own.place % {count} + 1
                WHERE own.place <= {count} ORDER BY {key}"""
            yield table, query
