"""Tables that other engines wrote, read through `floeline scan`."""

import csv
import io
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.rows import assert_same_rows
from tests.support.values import sql_literal, sql_name

SHOWN_AS_TEXT_ROWS = 10_000


def corpus(having="name"):
    """Runs a test for each table of the index with that key, or once, to be skipped, if there is no corpus."""
    folder = os.environ.get("FLOELINE_SHARED")
    if not folder:
        return pytest.mark.parametrize("entry", [None])
    index = json.loads(Path(folder, "corpus/index.json").read_text())
    entries = [entry for entry in (index["tables"] if isinstance(index, dict) else index) if entry.get(having)]
    return pytest.mark.parametrize("entry", entries, ids=[entry["name"] for entry in entries])


@pytest.fixture
def scan(shared, entry):
    """The arguments that scan the table."""
    folder = shared / "corpus" / entry["name"]
    mappings = [f"--map-path={prefix}={folder}" for prefix in entry["path_prefixes"]]
    return ["scan", shared / "corpus" / entry["metadata"], *mappings]


@pytest.fixture
def expected(shared, entry):
    return pq.read_table(shared / "corpus" / entry["expected"])


def assert_same_table(actual, expected):
    assert actual.column_names == expected.column_names
    # Sorting in Arrow settles the large tables without making Python objects of their rows.
    if actual.num_rows > 1000:
        order = [(name, "ascending") for name in actual.column_names]
        if actual.sort_by(order).equals(expected.cast(actual.schema).sort_by(order)):
            return
    assert_same_rows(actual, expected)


@corpus()
def test_rows_are_the_expected_ones_and_only_stale_sizes_warn(project, entry, scan, expected):
    result = project.run(*scan, "-o", "rows.parquet")
    assert_same_table(pq.read_table(project.path / "rows.parquet"), expected)
    is_stale = bool({"stale-file-size", "stale-manifest-length"} & set(entry["quirks"]))
    assert ("warning" in result.stderr.lower()) == is_stale, result


@corpus(having="expected_lineage")
def test_lineage(project, shared, entry, scan):
    expected = pq.read_table(shared / "corpus" / entry["expected_lineage"])
    assert_same_table(project.arrow(*scan, "--lineage"), expected)
    narrow = expected.select([0, -2, -1])
    assert_same_table(project.arrow(*scan, "--lineage", "--columns", narrow.column_names[0]), narrow)


@corpus(having="snapshot_rows")
def test_older_snapshots(project, entry, scan):
    found = {id: project.arrow(*scan, "--snapshot", id).num_rows for id in entry["snapshot_rows"]}
    assert found == entry["snapshot_rows"]


@corpus()
def test_every_type_has_a_text_form(project, entry, scan, expected):
    rows = project.run(*scan, "--format", "csv").stdout
    records = list(csv.reader(io.StringIO(rows, newline="")))
    assert (records[0], len(records) - 1) == (expected.column_names, entry["rows"])
    if entry["rows"] <= SHOWN_AS_TEXT_ROWS:
        lines = project.run(*scan, "--format", "jsonl").stdout.split("\n")[:-1]
        assert [list(json.loads(line)) for line in lines] == [expected.column_names] * entry["rows"]
        assert expected.column_names[0] in project.run(*scan, "--format", "table").stdout


@corpus(having="rows")
def test_a_filter_on_each_column_keeps_what_filtering_the_rows_does(project, scan, expected):
    """One row's values, all at once: bounds or a partition misread in any column would prune its file."""
    if len(set(map(str.lower, expected.column_names))) < expected.num_columns:
        pytest.skip("SQL cannot tell these columns' names apart")
    plain = [field.name for field in expected.schema if not pa.types.is_nested(field.type)]
    row = expected.select(plain).slice(expected.num_rows // 2, 1)
    terms, kept = ["true"], expected
    for name in plain:
        value, column = row[name][0].as_py(), kept[name].combine_chunks()
        if value is None:
            terms.append(f"{sql_name(name)} IS NULL")
            kept = kept.filter(pc.is_null(column))
        else:
            terms.append(f"{sql_name(name)} = {sql_literal(value, row[name].type)}")
            kept = kept.filter(pa.array([other == value for other in column.to_pylist()]))
    assert kept.num_rows > 0
    assert_same_table(project.arrow(*scan, "--where", " AND ".join(terms)), kept)
