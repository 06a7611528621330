"""A sync target's schema follows its query, and its readers follow or stop."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.types import StringType

from tests.e2e.steps import assert_holds, load, metadata_locations, run, write_pipeline

ROWS = "id,amount,x\n1,10,0.1\n2,20,0.2\n"


@pytest.fixture(autouse=True)
def source(project):
    load(project, "raw.s", ROWS, "--identifier", "id")


def publish(project, select, *args, expect=0, **keys):
    write_pipeline(project, {"table": "a.t", "sql": f"SELECT {select} FROM s"} | keys)
    return run(project, *args, expect=expect)


def table(project, name="a.t"):
    return project.catalog.load_table(name)


def types(project, name="a.t"):
    return {field.name: str(field.field_type) for field in table(project, name).schema().fields}


def field_id(project, name):
    return table(project).schema().find_field(name).field_id


def model(project, name, source, sql, **keys):
    pipeline = {"sources": {"s": {"table": source}}, "targets": [{"table": f"m.{name}", "sql": sql} | keys]}
    project.write(f"models/{name}.yaml", json.dumps(pipeline))


def forget_columns(project):
    table(project).transaction().remove_properties("floeline.columns.p").commit_transaction()


@pytest.mark.parametrize("keys", [{}, {"identifier": ["id"]}])
def test_a_lost_column_is_dropped_and_a_changed_one_replaced(project, keys):
    publish(project, "id, amount, x", **keys)
    old_id, snapshots = field_id(project, "x"), len(table(project).snapshots())
    write_pipeline(project, {"table": "a.t", "sql": "SELECT id, x::DECIMAL(10,2) AS x FROM s"} | keys)
    assert project.run("plan", "p.yaml", "--json").json["targets"][0]["schema_changes"] == [
        "drop column amount",
        "change column x from double to decimal(10, 2)",
    ]
    run(project, "--where", "id = 1")
    assert types(project) == {"id": "long", "x": "decimal(10, 2)"} and field_id(project, "x") != old_id
    assert len(table(project).snapshots()) == snapshots + 1
    assert_holds(project, "a.t", "id x", [(1, Decimal("0.10")), (2, Decimal("0.20"))])
    assert run(project).json["outcome"] == "up_to_date"
    project.run("verify", "p.yaml")


def test_nested_fields_follow_too(project):
    publish(project, "id, {'a': amount, 'b': x, 'c': 1} AS s, [{'a': x, 'b': id}] AS l, [x] AS xs")
    kept = field_id(project, "s.a")
    publish(project, "id, {'a': amount, 'b': x::VARCHAR} AS s, [{'b': id}] AS l, [x::VARCHAR] AS xs")
    assert field_id(project, "s.a") == kept
    row = min(project.rows("a.t"), key=lambda row: row["id"])
    assert row == {"id": 1, "s": {"a": 10, "b": "0.1"}, "l": [{"b": 1}], "xs": ["0.1"]}
    assert run(project).json["outcome"] == "up_to_date"


def test_a_promotion_keeps_the_field_and_a_narrowing_replaces_it(project):
    publish(project, "id, amount::INT AS n")
    first = field_id(project, "n")
    publish(project, "id, amount AS n")
    assert (field_id(project, "n"), types(project)["n"]) == (first, "long")
    publish(project, "id, amount::TINYINT AS n")
    second = field_id(project, "n")
    publish(project, "id, amount::SMALLINT AS n")
    assert (field_id(project, "n"), types(project)["n"]) == (second, "int") and first != second


def test_an_untyped_null_changes_no_type(project):
    publish(project, "id, 'a' AS t, [x] AS l, {'d': DATE '2026-01-01', 'n': id} AS s, x")
    schema = table(project).schema()
    publish(project, "id, NULL AS t, [] AS l, {'d': NULL, 'n': id} AS s, NULL AS x")
    assert table(project).schema() == schema
    assert {"id": 1, "t": None, "l": [], "s": {"d": None, "n": 1}, "x": None} in project.rows("a.t")
    publish(project, "id, NULL::INT AS t")
    assert types(project)["t"] == "int"


def test_a_type_that_sql_only_spells_differently_stays(project):
    load(project, "raw.s", pa.table({"id": [1], "f": pa.array([b"ab"], pa.binary(2))}), name="f.parquet")
    publish(project, "id, f")
    publish(project, "id, coalesce(f, f) AS f")
    assert types(project)["f"] == "fixed[2]" and len(table(project).schemas()) == 1


@pytest.mark.parametrize(
    ("select", "complaint"),
    [
        ("id, x", "partitioning"),
        ("id, amount::VARCHAR AS amount, x", "partitioning"),
        ("amount, x", "identifier"),
        ("id::VARCHAR AS id, amount, x", "identifier"),
    ],
)
def test_a_key_column_is_neither_dropped_nor_retyped(project, select, complaint):
    publish(project, "id, amount, x", identifier=["id"], partition_by=["amount"])
    before = metadata_locations(project)
    assert complaint in publish(project, select, expect=2).stderr
    assert metadata_locations(project) == before


def test_the_sort_order_and_a_columns_properties_follow(project):
    bloom = "write.parquet.bloom-filter-enabled.column.amount"
    layout = {"sort_by": ["amount", "x desc"], "properties": {bloom: "true"}, "stats_columns": ["amount"]}
    publish(project, "id, amount, x", **layout)
    publish(project, "id, x::VARCHAR AS x", **layout)
    assert [term.source_id for term in table(project).sort_order().fields] == [field_id(project, "x")]
    assert not [name for name in table(project).properties if name.endswith(".amount")]
    publish(project, "id")
    assert table(project).sort_order().is_unsorted


@pytest.mark.parametrize("write", ["sync", "upsert", "append"])
def test_fail_stops_on_every_change(project, write):
    keys = {"identifier": ["id"], "write": write, "on_schema_change": "fail"}
    publish(project, "id, amount::INT AS n, x", **keys)
    for select in ["amount::INT AS n", "amount AS n, x", "amount::INT AS n, x::VARCHAR AS x", "1 AS n, x, 1 AS y"]:
        assert "on_schema_change" in publish(project, f"id, {select}", expect=2, **keys).stderr


def test_ignore_leaves_no_column_of_nulls(project):
    publish(project, "id, amount")
    assert "amount" in publish(project, "id, amount AS total", on_schema_change="ignore", expect=2).stderr


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_column_that_someone_else_added_is_kept(project, is_recorded):
    publish(project, "id, amount, x")
    table(project).update_schema().add_column("note", StringType()).commit()
    run(project)
    if not is_recorded:
        forget_columns(project)
    publish(project, "id, amount")
    publish(project, "id, amount + 1 AS amount", on_schema_change="fail")
    assert list(types(project)) == ["id", "amount", "note"]


@pytest.mark.needs_history
def test_a_column_that_was_left_all_null_before_columns_were_recorded_is_dropped(project):
    publish(project, "id, x")
    publish(project, "id, x, amount")
    publish(project, "id, NULL::DOUBLE AS x, NULL::BIGINT AS amount, amount AS total")
    forget_columns(project)
    publish(project, "id, amount AS total")
    assert list(types(project)) == ["id", "total"]


def test_types_that_the_tables_maker_declared_stay_until_the_query_changes(project):
    project.catalog.create_namespace("a")
    project.catalog.create_table("a.t", pa.schema({"id": pa.int64(), "n": pa.float64(), "note": pa.string()}))
    publish(project, "id::INT AS id, amount AS n")
    publish(project, "id::INT AS id, amount + 1 AS n")
    assert types(project) == {"id": "long", "n": "double", "note": "string"}
    publish(project, "id::INT AS id, amount::DECIMAL(9,1) AS n")
    assert types(project) == {"id": "long", "n": "decimal(9, 1)", "note": "string"}


def test_a_sync_load_follows_its_files_but_json_has_no_columns_to_lose(project):
    sync = ("--write", "sync")
    load(project, "raw.s", '{"id": 1, "x": 0.5}\n', *sync, name="a.jsonl")
    load(project, "raw.s", "id\n", *sync)
    assert list(types(project, "raw.s")) == ["id", "amount", "x"]
    load(project, "raw.s", pa.table({"id": [1], "x": ["high"]}), *sync, name="a.parquet")
    assert project.rows("raw.s") == [{"id": 1, "x": "high"}]


def test_a_sync_target_over_files_drops_what_no_header_has(project):
    write_pipeline(project, {"table": "a.t", "write": "sync"}, sources={"f": {"files": "in/*"}})
    project.write("in/a.csv", ROWS)
    run(project)
    project.write("in/a.csv", "id,total\n1,5\n")
    run(project)
    assert project.rows("a.t") == [{"id": 1, "total": 5}]


@pytest.mark.needs_staging
def test_a_drop_is_staged_and_a_rollback_brings_the_rows_back_whole(project):
    publish(project, "id, amount, x", identifier=["id"])
    before = project.rows("a.t")
    audits = [{"sql": "SELECT * FROM previous WHERE x IS NULL"}]
    publish(project, "id, amount AS total, nullif(x, 0.2)::VARCHAR AS x", "--stage", audits=audits)
    assert project.rows("a.t") == before
    project.run("publish", "p.yaml")
    assert_holds(project, "a.t", "id x total", [(1, "0.1", 10), (2, None, 20)])
    project.run("rollback", "p.yaml")
    assert sorted(project.rows("a.t"), key=str) == sorted(before, key=str)
    run(project, "--resume")
    assert types(project) == {"id": "long", "x": "string", "total": "long"}


def test_a_folder_stops_before_it_drops_a_column_that_is_read(project):
    model(project, "a", "raw.s", "SELECT id, amount FROM s")
    model(project, "b", "m.a", "SELECT * FROM s")
    model(project, "c", "m.b", "SELECT sum(amount) AS n FROM s")
    project.run("run", "models")
    before = metadata_locations(project)
    model(project, "a", "raw.s", "SELECT id, amount AS total FROM s")
    assert "the pipeline c could not run" in project.run("run", "models", expect=2).stderr
    assert "amount" in project.run("plan", "models", expect=2).stderr
    assert metadata_locations(project) == before

    project.run("run", "models/a.yaml")
    project.run("run", "models/b.yaml")
    assert "amount" in project.run("run", "models/c.yaml", expect=2).stderr
    model(project, "a", "raw.s", "SELECT id, amount + 1 AS price FROM s")
    model(project, "c", "m.b", "SELECT sum(price) AS n FROM s")
    project.run("run", "models")
    assert_holds(project, "m.c", "n", [(32,)])


def test_a_reader_behind_an_upsert_is_not_left_with_a_column_that_nothing_fills(project):
    model(project, "a", "raw.s", "SELECT id, amount FROM s", identifier=["id"])
    model(project, "b", "m.a", "SELECT * FROM changes.s", identifier=["id"])
    model(project, "c", "m.b", "SELECT sum(amount) AS n FROM s")
    project.run("run", "models")
    model(project, "a", "raw.s", "SELECT id, amount AS total FROM s", identifier=["id"])
    assert "the pipeline c could not run" in project.run("run", "models", expect=2).stderr


def test_a_reader_that_waits_for_files_is_checked_too(project):
    model(project, "a", "raw.s", "SELECT id, amount FROM s")
    sources = {"s": {"table": "m.a"}, "f": {"files": "../in/*"}}
    target = {"table": "m.b", "sql": "SELECT id, amount FROM f JOIN s USING (id)"}
    project.write("models/b.yaml", json.dumps({"sources": sources, "targets": [target]}))
    project.run("run", "models")
    model(project, "a", "raw.s", "SELECT id FROM s")
    assert "the pipeline b could not run" in project.run("run", "models", expect=2).stderr


def test_plan_finds_a_typo_in_a_model_whose_source_is_still_to_be_made(project):
    model(project, "a", "raw.s", "SELECT id, amount FROM s")
    model(project, "b", "m.a", "SELECT * FROM s")
    model(project, "c", "m.b", "SELECT amout FROM s")
    assert "amout" in project.run("plan", "models", expect=2).stderr
    assert project.tables() == ["raw.s"]


def test_changes_are_read_across_a_change_of_type(project):
    model(project, "a", "raw.s", "SELECT id, x FROM s", identifier=["id"])
    model(project, "copy", "m.a", "SELECT * FROM changes.s", identifier=["id"])
    model(project, "log", "m.a", "SELECT id, x::DOUBLE AS x, _change_type AS kind FROM changes.s")
    project.run("run", "models")
    model(project, "a", "raw.s", "SELECT id, nullif(x, 0.2)::DECIMAL(9,2) AS x FROM s", identifier=["id"])
    project.run("run", "models")
    assert_holds(project, "m.copy", "id x", [(1, 0.1), (2, None)])
    log = [(1, 0.1, "INSERT"), (2, 0.2, "INSERT"), (2, 0.2, "UPDATE_BEFORE"), (2, None, "UPDATE_AFTER")]
    assert_holds(project, "m.log", "id x kind", log)


def test_old_values_that_do_not_fit_the_new_type_stop_a_reader_of_changes(project):
    model(project, "a", "raw.s", "SELECT id, x FROM s", identifier=["id"])
    model(project, "copy", "m.a", "SELECT * FROM changes.s", identifier=["id"])
    project.run("run", "models")
    model(project, "a", "raw.s", "SELECT id, amount AS x FROM s", identifier=["id"])
    assert "--adopt recompute" in project.run("run", "models", expect=2).stderr
    project.run("run", "models", "--adopt", "recompute")
    assert_holds(project, "m.copy", "id x", [(1, 10.0), (2, 20.0)])


def test_a_quarantined_row_is_not_left_with_null_in_a_new_type(project):
    keys = {"identifier": ["id"], "audits": [{"check": "amount < 30", "on_fail": "quarantine"}]}
    publish(project, "id, amount, x", **keys)
    load(project, "raw.s", "id,amount\n2,99\n")
    assert "1 published row" in publish(project, "id, amount, x::VARCHAR AS x", expect=3, **keys).stderr
