"""Compares rows as multisets: order is free, duplicates count, NaN equals NaN, and -0.0 differs from 0.0."""

import math
import uuid
from collections import Counter

import pyarrow as pa

SHOWN_ROWS = 10


def _comparable(value):
    match value:
        case bool():
            return ("bool", value)
        case float() if math.isnan(value) or (value == 0 and math.copysign(1, value) < 0):
            return ("float", repr(value))
        case uuid.UUID():
            return value.bytes
        case dict():
            return tuple((name, _comparable(value[name])) for name in sorted(value))
        case list() if value and all(isinstance(entry, tuple) for entry in value):
            # Arrow gives a map as a list of pairs, whose order means nothing.
            return frozenset(Counter(map(_comparable, value)).items())
        case list() | tuple():
            return tuple(map(_comparable, value))
    return value


def multiset(rows):
    """A Counter of `rows`: an Arrow table, or dicts, or tuples."""
    return Counter(map(_comparable, rows.to_pylist() if isinstance(rows, pa.Table) else rows))


def columns(rows, *names):
    """The named columns of dict rows, as tuples."""
    return [tuple(row[name] for name in names) for row in rows]


def _describe(heading, rows):
    return [f"{rows.total()} {heading}", *(f"  {count} x {row}" for row, count in rows.most_common(SHOWN_ROWS))]


def describe_difference(found, wanted):
    """Of two Counters of rows."""
    return "\n".join([*_describe("missing", wanted - found), *_describe("unexpected", found - wanted)])


def assert_same_rows(actual, expected, context="the rows differ"):
    __tracebackhide__ = True
    found, wanted = multiset(actual), multiset(expected)
    if found != wanted:
        raise AssertionError(f"{context}\n{describe_difference(found, wanted)}")
