"""Upserts of rows that lack columns, and the write rules that a table remembers."""

import json
import random

import pyarrow as pa
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField, StringType

from tests.e2e.steps import assert_holds, counts, load, main_snapshot, run, write_pipeline
from tests.support.rows import assert_same_rows

FILES = {"f": {"files": "in/*"}}
RULES = "floeline.write-rules"


@pytest.fixture
def people(project):
    load(project, "a.t", "id,name,city\n1,Ann,Oslo\n2,Bo,Rome\n", "--identifier", "id")


def properties(project, table="a.t"):
    return project.catalog.load_table(table).properties


def forget_rules(project):
    project.catalog.load_table("a.t").transaction().remove_properties(RULES).commit_transaction()


@pytest.mark.parametrize(
    ("name", "content", "city"),
    [
        ("b.csv", "id,name\n1,Al\n3,Cy\n", "Oslo"),
        ("b.parquet", pa.table({"id": [1, 3], "name": ["Al", "Cy"]}), "Oslo"),
        ("b.csv", "id,name,city\n1,Al,\n3,Cy,\n", None),
        ("b.jsonl", '{"id": 1, "name": "Al"}\n{"id": 3, "name": "Cy"}\n', None),
    ],
    ids=["csv", "parquet", "explicit null", "json"],
)
def test_a_load_keeps_the_columns_that_its_file_lacks(project, people, name, content, city):
    assert counts(load(project, "a.t", content, name=name)) == (1, 1, 0, 0)
    assert_holds(project, "a.t", "id name city", [(1, "Al", city), (2, "Bo", "Rome"), (3, "Cy", None)])


def test_rows_that_lack_columns_may_not_repeat_an_identifier(project, people):
    assert "more than one row" in load(project, "a.t", "id,name\n1,Al\n1,Cy\n", expect=2).stderr


def test_a_row_stays_in_the_partition_that_its_update_does_not_name(project):
    load(project, "a.t", "id,name,city\n1,Ann,Oslo\n", "--identifier", "id", "--partition-by", "city")
    load(project, "a.t", "id,name\n1,Al\n")
    found = project.catalog.load_table("a.t").scan(row_filter="city = 'Oslo'").to_arrow()
    assert found["name"].to_pylist() == ["Al"]


def test_only_a_new_row_needs_a_required_column_or_gets_the_default(project):
    project.catalog.create_namespace("a")
    schema = Schema(
        NestedField(1, "id", LongType(), required=True),
        NestedField(2, "name", StringType(), required=True),
        NestedField(3, "city", StringType()),
        identifier_field_ids=[1],
    )
    project.catalog.create_table("a.t", schema).update_schema().set_default_value("city", "Bern").commit()
    load(project, "a.t", "id,name,city\n1,Ann,Oslo\n")
    load(project, "a.t", "id,name\n1,Al\n2,Bo\n")
    load(project, "a.t", "id,city\n1,Rome\n")
    assert "required column name" in load(project, "a.t", "id,city\n3,Rome\n", expect=2).stderr
    assert_holds(project, "a.t", "id name city", [(1, "Al", "Rome"), (2, "Bo", "Bern")])


@pytest.mark.parametrize("has_sequence", [False, True])
def test_files_with_different_headers_give_what_they_would_one_by_one(project, has_sequence):
    rng = random.Random(has_sequence)
    flags = ["--identifier", "id"] + (["--sequence-by", "ts"] if has_sequence else [])
    model, deleted, names = {}, {}, []
    for number, given in enumerate([["a", "b"], ["a"], ["b", "_change_type"], [], ["b"], ["a", "_change_type"], ["b"]]):
        lines = [",".join(["id", "ts", *given])]
        for key in rng.sample(range(30), 20):
            values = {"a": rng.choice([None, number]), "b": rng.choice([None, number])}
            values["_change_type"] = rng.choice(["INSERT", "DELETE"])
            row = {"id": key, "ts": rng.randrange(6)} | {name: values[name] for name in given}
            lines.append(",".join("" if value is None else str(value) for value in row.values()))
            if has_sequence and row["ts"] < max(model.get(key, {"ts": 0})["ts"], deleted.get(key, 0)):
                continue
            if row.pop("_change_type", None) == "DELETE":
                model.pop(key, None)
                deleted[key] = row["ts"]
            else:
                model[key] = model.get(key, {"a": None, "b": None}) | row
        names.append(project.write(f"{number}.csv", "\n".join(lines) + "\n"))
        project.run("load", "a.single", names[-1], *flags)
    project.run("load", "a.together", *names, *flags)
    assert_same_rows(project.rows("a.single"), list(model.values()))
    assert_same_rows(project.rows("a.together"), list(model.values()))


@pytest.mark.parametrize("sql", [None, "SELECT * FROM f", "SELECT id, upper(name) AS name, city FROM f"])
def test_a_pipeline_keeps_the_columns_that_each_file_lacks(project, sql):
    write_pipeline(project, {"table": "a.t", "identifier": ["id"]} | ({"sql": sql} if sql else {}), sources=FILES)
    project.write("in/1.csv", "id,name,city\n1,A,Oslo\n2,B,Rome\n3,C,Bern\n4,D,Nice\n")
    run(project)
    project.write("in/2.csv", "id,name\n1,E\n")
    run(project)
    project.write("in/3.csv", "id,name,city\n2,F,Riga\n")
    project.write("in/4.csv", "id,name\n2,G\n3,H\n")
    project.write("in/5.jsonl", '{"id": 4, "name": "I"}\n')
    run(project)
    assert_holds(project, "a.t", "id name city", [(1, "E", "Oslo"), (2, "G", "Riga"), (3, "H", "Bern"), (4, "I", None)])


def test_a_row_that_one_file_takes_out_of_the_filter_comes_back_without_its_old_columns(project):
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "sql": "SELECT * FROM f WHERE n > 0"}, sources=FILES)
    project.write("in/1.csv", "id,n,city\n1,1,Oslo\n2,1,Rome\n")
    run(project)
    project.write("in/2.csv", "id,n,city,_change_type\n1,0,Oslo,UPDATE_AFTER\n")
    project.write("in/3.csv", "id,n,_change_type\n1,2,UPDATE_AFTER\n2,2,UPDATE_AFTER\n")
    run(project)
    assert_holds(project, "a.t", "id n city", [(1, 2, None), (2, 2, "Rome")])


@pytest.mark.parametrize(("sql", "city"), [("SELECT * FROM f", None), ("SELECT id, name FROM f", "Oslo")])
def test_a_field_that_no_record_has_is_null_unless_the_query_leaves_it_out(project, people, sql, city):
    write_pipeline(project, {"table": "a.t", "sql": sql}, sources=FILES)
    project.write("in/1.jsonl", '{"id": 1, "name": "Al"}\n')
    run(project, "--adopt", "recompute")
    assert_holds(project, "a.t", "id name city", [(1, "Al", city), (2, "Bo", "Rome")])


@pytest.mark.parametrize("sql", ["SELECT id, name FROM s", "SELECT id, name, _change_type FROM changes.s"])
def test_a_query_that_loses_a_column_leaves_its_stored_values(project, sql):
    load(project, "raw.s", "id,name,city\n1,Ann,Oslo\n2,Bo,Rome\n", "--identifier", "id")
    target = {"table": "a.t", "identifier": ["id"], "write": "upsert"}
    write_pipeline(project, target | {"sql": sql.replace("name", "name, city")})
    run(project)
    load(project, "raw.s", "id,name\n1,Al\n3,Cy\n")
    write_pipeline(project, target | {"sql": sql, "on_schema_change": "fail"})
    assert "no longer have column city" in run(project, expect=2).stderr
    write_pipeline(project, target | {"sql": sql})
    assert counts(run(project)) == (1, 1, 0, 0)
    assert_holds(project, "a.t", "id name city", [(1, "Al", "Oslo"), (2, "Bo", "Rome"), (3, "Cy", None)])
    if "changes" not in sql:
        project.run("verify", "p.yaml")


@pytest.fixture(params=["load", "upsert pipeline", "sync pipeline"])
def ordered(request, project):
    """The table a.t, whose one row has ts = 20, and which is written with sequence_by: ts."""
    text, target = "id,ts,seen,v\n1,20,1,new\n", {"table": "a.t", "identifier": ["id"], "sequence_by": "ts"}
    if request.param == "load":
        load(project, "a.t", text, "--identifier", "id", "--sequence-by", "ts")
    elif request.param == "upsert pipeline":
        project.write("in/1.csv", text)
        write_pipeline(project, target, sources=FILES)
        run(project)
    else:
        load(project, "raw.s", text)
        write_pipeline(project, target)
        run(project)
    return request.param


def test_a_plain_load_obeys_the_sequence_of_the_table(project, ordered):
    assert counts(load(project, "a.t", "id,ts,v\n1,10,old\n")) == (0, 0, 0, 0)
    assert "sequence_by: ts" in load(project, "a.t", "id,v\n1,old\n", expect=2).stderr
    assert "--replace-rules" in load(project, "a.t", "id,seen\n1,9\n", "--sequence-by", "seen", expect=2).stderr
    assert_holds(project, "a.t", "ts v", [(20, "new")])
    load(project, "a.t", "id,ts,_change_type\n1,30,DELETE\n")
    load(project, "a.t", "id,ts,v\n1,25,late\n")
    assert project.rows("a.t") == []


@pytest.mark.parametrize("ordered", ["upsert pipeline", "sync pipeline"], indirect=True)
def test_a_run_with_nothing_new_records_rules_that_the_table_lacks(project, ordered):
    forget_rules(project)
    before = main_snapshot(project, "a.t")
    assert run(project).json["outcome"] == "up_to_date" and main_snapshot(project, "a.t") == before
    assert counts(load(project, "a.t", "id,ts,v\n1,10,old\n")) == (0, 0, 0, 0)


@pytest.mark.parametrize("ordered", ["load"], indirect=True)
def test_a_sequence_column_that_only_the_state_of_a_load_names_is_obeyed(project, ordered):
    forget_rules(project)
    table = project.catalog.load_table("a.t")
    state = json.loads(table.current_snapshot().summary["floeline.state"])
    state["pipelines"]["floeline.load"]["logic"] = "ts"
    table.append(table.schema().as_arrow().empty_table(), snapshot_properties={"floeline.state": json.dumps(state)})
    load(project, "a.t", "id,ts,v\n1,10,old\n")
    load(project, "a.t", "id,ts,v\n1,11,old\n")
    assert_holds(project, "a.t", "ts v", [(20, "new")])


@pytest.mark.parametrize("ordered", ["load"], indirect=True)
def test_the_sequence_and_its_tombstones_survive_renames(project, ordered):
    load(project, "a.t", "id,ts,_change_type\n2,30,DELETE\n")
    with project.catalog.load_table("a.t").update_schema() as update:
        update.rename_column("ts", "version").rename_column("id", "key")
    load(project, "a.t", "key,version,v,_change_type\n1,10,old,INSERT\n2,10,old,INSERT\n3,30,,DELETE\n")
    load(project, "a.t", "key,version,v\n3,10,old\n")
    assert_holds(project, "a.t", "key v", [(1, "new")])


@pytest.mark.parametrize("ordered", ["load"], indirect=True)
def test_replacing_the_rules_changes_them_for_every_writer(project, ordered):
    load(project, "a.t", "id,ts,_change_type\n2,30,DELETE\n")
    load(project, "a.t", "id,ts,seen,v\n1,5,2,seen\n2,5,2,back\n", "--sequence-by", "seen", "--replace-rules")
    load(project, "a.t", "id,ts,seen,v\n1,99,1,old\n")
    assert_holds(project, "a.t", "id v", [(1, "seen"), (2, "back")])
    load(project, "a.t", "id,v\n1,any\n", "--replace-rules")
    load(project, "a.t", "id,v\n2,any\n")
    assert_holds(project, "a.t", "id v", [(1, "any"), (2, "any")])


@pytest.mark.needs_staging
def test_a_pipeline_changes_its_own_sequence_with_its_rows_and_a_rollback_takes_it_back(project):
    target = {"table": "a.t", "identifier": ["id"], "on_update": "patch"}
    write_pipeline(project, target | {"sequence_by": "ts"}, sources=FILES)
    project.write("in/1.csv", "id,ts,day,a,b\n1,20,2026-01-01,x,\n1,21,2026-01-01,,y\n")
    run(project)
    first = properties(project)[RULES]
    write_pipeline(project, target | {"sequence_by": "day"}, sources=FILES)
    project.write("in/2.csv", "id,ts,day,a,b\n1,1,2026-01-02,z,\n")
    run(project, "--stage")
    assert properties(project)[RULES] == first
    project.run("publish", "p.yaml")
    assert properties(project)[RULES] != first
    assert_holds(project, "a.t", "a b", [("z", "y")])
    project.run("rollback", "p.yaml")
    load(project, "a.t", "id,ts,a,b\n1,20,tie,old\n")
    assert_holds(project, "a.t", "a b", [("tie", "y")])


@pytest.mark.needs_staging
def test_another_pipeline_obeys_the_rules_and_its_tombstones_are_staged_and_rolled_back(project):
    load(project, "a.t", "id,ts,v\n1,20,new\n", "--identifier", "id", "--sequence-by", "ts")
    project.write("in/1.csv", "id,ts,v\n1,10,old\n")
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "sequence_by": "id"}, sources=FILES)
    assert "sequence_by: ts, not id" in run(project, "--adopt", "recompute", expect=2).stderr
    write_pipeline(project, {"table": "a.t"}, sources=FILES)
    run(project, "--adopt", "recompute")
    project.write("in/2.csv", "id,ts,_change_type\n1,30,DELETE\n")
    run(project, "--stage")
    project.run("publish", "p.yaml")
    assert_holds(project, "a.t_tombstones", "id ts", [(1, 30)])
    project.run("rollback", "p.yaml")
    assert project.rows("a.t_tombstones") == []
    assert_holds(project, "a.t", "v", [("new",)])


def test_a_plain_load_patches_a_table_that_is_patched(project):
    load(project, "a.t", "id,a,b\n1,x,y\n", "--identifier", "id", "--on-update", "patch")
    load(project, "a.t", '{"id": 1, "a": "z", "b": null}\n', name="b.jsonl")
    assert_holds(project, "a.t", "a b", [("z", "y")])
    assert "on_update: patch" in load(project, "a.t", "id,a,b\n1,w,\n", "--on-update", "replace", expect=2).stderr


def test_a_sequence_column_is_text_only_if_that_is_declared(project):
    text, flags = "id,n\n1,9\n1,10\n2,n/a\n", ["--identifier", "id", "--sequence-by", "n"]
    assert "9 comes after 10" in load(project, "a.t", text, *flags, expect=2).stderr
    load(project, "a.t", text, *flags, "--column", "n:string")


@pytest.mark.needs_history
def test_a_file_is_appended_again_once_its_load_was_rolled_back(project):
    project.catalog.create_namespace("a")
    table = project.catalog.create_table("a.t", pa.schema({"n": pa.int64()}))
    table.append(pa.table({"n": [1]}))
    first = main_snapshot(project, "a.t")
    load(project, "a.t", "n\n2\n")
    project.catalog.load_table("a.t").manage_snapshots().rollback_to_snapshot(first).commit()
    load(project, "a.t", "n\n2\n")
    assert_holds(project, "a.t", "n", [(1,), (2,)])
