"""Converts a pandas result to Arrow. pandas has fewer types, so the processor's inputs show what it has lost."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from floeline._errors import InputError

LARGEST_EXACT = 2**53
KEEP_TYPES = "Convert with to_pandas(types_mapper=pandas.ArrowDtype), which keeps every type."


def from_pandas(frame: Any, inputs: Sequence[pa.Table], origin: str) -> pa.Table:
    # An index with no name only numbers the rows. One with a name holds the keys of a groupby.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    try:
        table = pa.Table.from_pandas(frame.reset_index(named) if named else frame, preserve_index=False)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        reason = "; ".join(map(str, error.args))
        raise InputError("input", f"{origin} gave a column that has no Arrow type: {reason}", KEEP_TYPES) from None

    given = {name: rows[name] for rows in inputs for name in rows.column_names if rows.column_names.count(name) == 1}
    for place, field in enumerate(table.schema):
        if (source := given.get(field.name)) is None:
            continue
        if pa.types.is_null(field.type):
            table = table.set_column(place, field.name, pa.nulls(len(table), source.type))
        elif pa.types.is_floating(field.type) and _is_rounded_by_pandas(source):
            raise InputError(
                "input", f"{origin} gave the integers of {field.name} as floats, which cannot hold them", KEEP_TYPES
            )
    return table


def _is_rounded_by_pandas(column: Any) -> bool:
    """Whether pandas would round the column: it turns integers into floats when one of them is NULL."""
    if not pa.types.is_int64(column.type) or column.null_count in (0, len(column)):
        return False
    return any(abs(bound) > LARGEST_EXACT for bound in (pc.min(column).as_py(), pc.max(column).as_py()))
