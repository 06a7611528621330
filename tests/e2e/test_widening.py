"""Inferred types grow with the data, and declared ones do not."""

import pyarrow as pa
import pytest

from tests.e2e.file_steps import from_files, put, remove, settle, types_of
from tests.e2e.steps import assert_holds, counts, load, run, write_pipeline


@pytest.mark.parametrize("flags", [(), ("--identifier", "id"), ("--identifier", "id", "--format-version", "3")])
def test_a_load_of_fractions_widens_whole_numbers(project, flags):
    load(project, "a.t", "id,price\n1,3\n2,4\n", *flags)
    load(project, "a.t", "id,price\n3,5\n", *flags)
    assert counts(load(project, "a.t", "id,price\n4,3.25\n", *flags)) == (1, 0, 0, 0)
    assert types_of(project)["price"] == "double"
    assert_holds(project, "a.t", "id price", [(1, 3), (2, 4), (3, 5), (4, 3.25)])


@pytest.mark.parametrize(
    "target",
    [
        {"identifier": "id"},
        {"identifier": "id", "write": "sync"},
        {"identifier": "id", "sequence_by": "price", "sort_by": ["price"], "partition_by": ["bucket(2, id)"]},
        {"identifier": "id", "sql": "SELECT id, price * 1 AS price FROM f", "format_version": 3},
        {"identifier": "id", "on_update": "patch"},
    ],
)
def test_a_pipeline_widens_in_the_commit_of_the_rows(project, target):
    from_files(project, **target)
    for number, rows in enumerate(["1,3;2,4;3,5", "2,6", "1,3.25"]):
        put(project, f"{number}.csv", "id,price;" + rows)
        run(project)
    assert_holds(project, "a.t", "id price", [(1, 3.25), (2, 6), (3, 5)])
    assert len(project.catalog.load_table("a.t").snapshots()) == 3
    if "format_version" in target:
        ids = project.arrow("scan", "a.t", "--lineage")["_row_id"].to_pylist()
        assert len(set(ids)) == 3


def test_a_column_that_a_file_lacks_keeps_its_widened_value(project):
    load(project, "a.t", "id,price,name\n1,3,a\n", "--identifier", "id")
    project.write("b.csv", "id,name\n1,b\n")
    project.write("c.csv", "id,price,name\n2,0.5,c\n")
    project.run("load", "a.t", "b.csv", "c.csv")
    assert_holds(project, "a.t", "id price name", [(1, 3, "b"), (2, 0.5, "c")])


def test_parquet_that_pandas_turned_into_floats_widens_too(project):
    from_files(project)
    settle(project.write("in/a.parquet", pa.table({"n": [1]})))
    run(project)
    settle(project.write("in/b.parquet", pa.table({"n": [1.5, None]})))
    run(project)
    assert_holds(project, "a.t", "n", [(1,), (1.5,), (None,)])


def test_a_declared_type_never_widens(project):
    load(project, "a.t", "price\n3\n", "--column", "price:long")
    assert "3.25" in load(project, "a.t", "price\n3.25\n", expect=2).stderr
    assert types_of(project) == {"price": "long"}


def test_an_identifier_does_not_widen(project):
    load(project, "a.t", "id\n3\n", "--identifier", "id")
    assert "3.25" in load(project, "a.t", "id\n3.25\n", expect=2).stderr


def test_a_stored_value_that_a_double_cannot_hold_stops_the_widening(project):
    load(project, "a.t", "n\n9007199254740993\n")
    assert "cannot widen" in load(project, "a.t", "n\n0.5\n", expect=2).stderr
    assert_holds(project, "a.t", "n", [(9007199254740993,)])


@pytest.mark.parametrize("how", [{"audits": [{"check": "n < 5"}]}, {"on_schema_change": "fail"}])
def test_a_run_that_fails_leaves_the_type_alone(project, how):
    from_files(project, **how)
    put(project, "a.csv", "n;1")
    run(project)
    put(project, "b.csv", "n;7.5")
    assert run(project, expect=None).exit_code != 0
    assert types_of(project) == {"n": "long"}
    assert_holds(project, "a.t", "n", [(1,)])


@pytest.mark.needs_history
def test_a_rollback_narrows_the_column_again_and_readers_follow_both_ways(project):
    from_files(project, identifier="id")
    reader = '{"sources": {"t": {"table": "a.t"}}, "targets": [{"table": "a.u", "sql": "SELECT sum(n) AS n FROM t"}]}'
    project.write("reader.yaml", reader)

    def assert_sum(total):
        project.run("run", "reader.yaml")
        assert_holds(project, "a.u", "n", [(total,)])

    put(project, "a.csv", "id,n;1,1")
    run(project)
    assert_sum(1)
    put(project, "b.csv", "id,n;2,0.5")
    run(project)
    assert_sum(1.5)
    project.run("rollback", "p.yaml")
    assert types_of(project)["n"] == "long"
    assert_sum(1)
    run(project, "--resume")
    assert_sum(1.5)


@pytest.mark.parametrize("how", ["load", "copy", "query", "renamed", "kept"])
@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("[]", "[1]", [[], [1]]),
        ("[]", '[{"a": 1}]', [[], [{"a": 1}]]),
        ("{}", '{"a": 1}', [None, {"a": 1}]),
        ('{"a": null, "b": 1}', '{"a": true}', [{"a": None, "b": 1}, {"a": True, "b": None}]),
        ("null", "2", [None, 2]),
        ("[1]", "[0.5]", [[1], [0.5]]),
    ],
)
def test_values_that_show_no_type_wait_for_one(project, how, first, second, values):
    queries = {
        "query": "SELECT id, v FROM f",
        "renamed": "SELECT id, v AS w FROM f",
        "kept": "SELECT DISTINCT id, v FROM f",
    }
    from_files(project, **({"sql": queries[how]} if how in queries else {}))
    # PyIceberg reads a NULL list of structs as an empty one.
    project.unchecked_tables.add("a.t__rows_f")
    for number, value in enumerate([first, first, second]):
        file = put(project, f"{number}.jsonl", f'{{"id": {number}, "v": {value}}}')
        project.run("load", "a.t", file) if how == "load" else run(project)
        remove(project, file.name)
    rows = sorted(tuple(row.values()) for row in project.rows("a.t"))
    assert [value for _, value in rows] == [values[0], *values]


def test_text_that_has_had_a_value_stays_text(project):
    for number, value in enumerate(["", "x", "007", "5"]):
        load(project, "a.t", f"id,v\n{number},{value}\n")
    assert_holds(project, "a.t", "v", [(None,), ("x",), ("007",), ("5",)])


def test_text_that_another_engine_has_filled_stays_text(project):
    load(project, "a.t", "id,v\n1,\n")
    project.catalog.load_table("a.t").append(pa.table({"id": [2], "v": ["x"]}))
    load(project, "a.t", "id,v\n3,5\n")
    assert_holds(project, "a.t", "v", [(None,), ("x",), ("5",)])


def test_a_query_that_changes_its_own_type_does_not_widen_an_append(project):
    write_pipeline(project, {"table": "a.t", "sql": "SELECT n * 1 AS m FROM f"}, sources={"f": {"files": "in/*"}})
    put(project, "a.csv", "n;1")
    run(project)
    write_pipeline(project, {"table": "a.t", "sql": "SELECT n / 2 AS m FROM f"}, sources={"f": {"files": "in/*"}})
    put(project, "b.csv", "n;3")
    run(project, expect=2)
    assert types_of(project) == {"m": "long"}


@pytest.mark.parametrize("target", [{}, {"identifier": "id"}])
def test_a_number_that_turns_out_to_be_text_is_declared_and_read_again(project, target):
    from_files(project, **target)
    put(project, "a.csv", "id,code;1,3.10")
    run(project)
    put(project, "b.csv", "id,code;2,SW1A")
    from_files(project, {"columns": {"code": "string"}}, **target)
    assert "--full" in run(project, expect=2).stderr
    run(project, "--full")
    assert_holds(project, "a.t", "id code", [(1, "3.10"), (2, "SW1A")])
