"""A processor over PySpark's DataFrames. Native tasks read its inputs and keep its result, on the executors."""

import itertools
import pickle
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from floeline._errors import InputError, TransientError
from floeline._executor import RETRY_MARK, Outcome, Terms, outcome_of
from floeline._processor import ArrowStream, Loaded

Batches = Iterator[pa.RecordBatch]


def call(session: Any, processor: Loaded, inputs: Sequence[tuple[ArrowStream, list[bytes]]], terms: Terms) -> Any:
    frame = processor.call([_frame_of(session, columns, tasks, terms) for columns, tasks in inputs])
    if not isinstance(frame, DataFrame):
        raise InputError(
            "input",
            f"{processor.name} gave {'None' if frame is None else f'a {type(frame).__name__}'}, not a DataFrame",
            "Return the DataFrame without collecting it, or use @floeline.processor for Arrow.",
        )
    return frame


def _is_uuid(field: "pa.Field[Any]") -> bool:
    return getattr(field.type, "extension_name", "") == "arrow.uuid"


def _frame_of(session: Any, columns: ArrowStream, tasks: list[bytes], terms: Terms) -> Any:
    # As in Iceberg's own Spark connector, a UUID is text.
    fields = pa.RecordBatchReader.from_stream(columns).schema
    schema = from_arrow_schema(
        pa.schema([field.with_type(pa.string()) if _is_uuid(field) else field for field in fields]),
        prefer_timestamp_ntz=True,
    )
    wanted = to_arrow_schema(schema)

    def for_spark(batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [
            pa.array([value and str(uuid.UUID(str(value))) for value in column.to_pylist()], pa.string())
            if _is_uuid(field)
            else column
            for field, column in zip(batch.schema, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, wanted.names).cast(wanted)

    def read(batches: Batches) -> Batches:
        for task in (task.as_py() for batch in batches for task in batch.column(0)):
            try:
                yield from map(for_spark, pa.RecordBatchReader.from_stream(terms.executor().read(task)))
            except TransientError as error:
                raise RuntimeError(f"{RETRY_MARK}{error}") from None

    # Start from an RDD, whose size Spark does not estimate. Otherwise it might broadcast a table of any size.
    rows = session.sparkContext.parallelize([(task,) for task in tasks], max(1, len(tasks)))
    return session.createDataFrame(rows, "task binary").mapInArrow(read, schema)


def keep(frame: Any, task: bytes, terms: Terms) -> list[Outcome]:
    # mapInArrow finds columns by name, and reads a dot in a name as a struct's member, so number them.
    names = frame.columns
    frame = frame.toDF(*(f"c{place}" for place in range(len(names))))

    def keep_partition(numbered: Batches) -> Batches:
        batches = (batch.rename_columns(names) for batch in numbered)
        if (first := next(batches, None)) is not None:
            rows = pa.RecordBatchReader.from_batches(first.schema, itertools.chain([first], batches))
            outcome = outcome_of(*terms.executor().keep(task, rows))
            yield pa.record_batch({"outcome": [pickle.dumps(outcome)]})

    return [pickle.loads(row.outcome) for row in frame.mapInArrow(keep_partition, "outcome binary").collect()]


def no_rows_like(frame: Any) -> ArrowStream:
    table: ArrowStream = to_arrow_schema(frame.schema).empty_table()
    return table
