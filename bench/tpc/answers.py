"""Judges a target's rows against DuckDB's."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import duckdb
from pyiceberg.table import Table

type Row = tuple[Any, ...]

# Sums of doubles depend on the order of their terms.
TOLERANCE = 1e-9
FINAL_LIMIT = re.compile(r"\bLIMIT\s+\d+\s*;?\s*$", re.IGNORECASE)


def rows_of(table: Table) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in table.scan().to_arrow().columns), strict=True))


def _exact_part(row: Row) -> Row:
    return tuple(float if isinstance(value, float) else value for value in row)


def _are_close(one: Row, other: Row) -> bool:
    pairs = [(a, b) for a, b in zip(one, other, strict=True) if isinstance(a, float)]
    return all(math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE) or repr(a) == repr(b) for a, b in pairs)


def _without(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    """What is left of `rows` when each of `others` has cancelled at most one."""
    unused = defaultdict(list)
    for other in others:
        unused[_exact_part(other)].append(other)
    left = []
    for row in rows:
        candidates = unused[_exact_part(row)]
        match = next((place for place, other in enumerate(candidates) if _are_close(row, other)), None)
        if match is None:
            left.append(row)
        else:
            del candidates[match]
    return left


def _required_and_allowed(database: duckdb.DuckDBPyConnection, sql: str, count: int) -> tuple[list[Row], list[Row]]:
    """The rows that every answer of `count` rows has, and those that any has, for a query that ends in a LIMIT.

    The query runs twice with no limit, with ties broken by all columns one way and then the other. That reverses each
    run of tied rows, so a run ends just where both results have given the same rows so far.
    """
    ((modifiers,),) = database.execute(
        "SELECT json_serialize_sql(?) ->> '$.statements[0].node.modifiers[*].type'", [sql]
    ).fetchall()
    unlimited = FINAL_LIMIT.sub("", sql) + ("," if "ORDER_MODIFIER" in modifiers else "ORDER BY")
    columns = range(1, len(database.sql(sql).columns) + 1)
    # With one thread, the doubles come out the same both times.
    database.execute("SET threads = 1")
    up, down = (
        database.sql(f"{unlimited} {', '.join(f'{column} {way}' for column in columns)}").fetchall()
        for way in ("ASC NULLS LAST", "DESC NULLS FIRST")
    )
    database.execute("RESET threads")

    start, surplus = 0, Counter[str]()
    for end, pair in enumerate(zip(up, down, strict=True), start=1):
        for row, step in zip(map(repr, pair), (1, -1), strict=True):
            surplus[row] += step
            if not surplus[row]:
                del surplus[row]
        if not surplus:
            if end >= count:
                return up[:start], up[:end]
            start = end
    raise AssertionError("DuckDB gave different rows for one query")


def fault_in(rows: Sequence[Row], expected: Sequence[Row], database: duckdb.DuckDBPyConnection, sql: str) -> str:
    """Empty if `rows` are a right answer to `sql`, to which `database` has answered `expected`."""
    if len(rows) != len(expected):
        return f"{len(rows):,} rows in place of {len(expected):,}"
    missing, extra = _without(expected, rows), _without(rows, expected)
    if extra and FINAL_LIMIT.search(sql):
        required, allowed = _required_and_allowed(database, sql, len(expected))
        missing, extra = _without(required, rows), _without(rows, allowed)
    faults = [
        f"{len(some):,} rows {what}, such as {some[0]}"
        for what, some in [("missing", missing), ("extra", extra)]
        if some
    ]
    return "; ".join(faults)
