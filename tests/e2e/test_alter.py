"""`alter` and `drop`, and a pipeline file's layout. PyIceberg reads every table afterwards."""

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, load, metadata_locations
from tests.support.pipelines import Source, refusal, run_one, tally, write_pipeline
from tests.support.table_files import live_files

ORDERED = ("--identifier", "id", "--sequence-by", "at")


def alter(project, *args, table="a.t", expect=0):
    return project.run("alter", table, *args, expect=expect)


def types(project, table="a.t"):
    return {field.name: str(field.field_type) for field in project.catalog.load_table(table).schema().fields}


def partitioning(project, table="a.t"):
    return [field.name for field in project.catalog.load_table(table).spec().fields]


def properties(project, table="a.t"):
    return project.catalog.load_table(table).properties


@pytest.fixture
def table(project):
    """Row 2 is deleted at 5."""
    load(project, "a.t", "id,at,v\n1,1,10\n2,1,20\n3,1,30\n", *ORDERED, "--column", "v:int", "--column", "id:int")
    load(project, "a.t", "id,at,v,_change_type\n2,5,,DELETE\n")


def test_columns_change_in_one_command_that_can_be_run_again(project, table):
    load(project, "a.t", "id,at,v,junk\n4,1,40,x\n")
    edits = (
        "--rename-column",
        "id=key",
        "--rename-column",
        "at=seen",
        "--retype",
        "v:long",
        "--add-column",
        "tags:list<string>",
        "--drop-column",
        "junk",
    )
    assert len(alter(project, *edits, "--json").json["changes"]) == 5
    assert types(project) == {"key": "int", "seen": "long", "v": "long", "tags": "list<string>"}
    assert list(types(project, "a.t_tombstones"))[:2] == ["key", "seen"]
    before = metadata_locations(project)
    assert alter(project, *edits, "--json").json["outcome"] == "up_to_date"
    assert metadata_locations(project) == before
    load(project, "a.t", "key,seen,v\n2,4,21\n1,2,11\n")
    assert_holds(project, "a.t", "key v", [(1, 11), (3, 30), (4, 40)])


@pytest.mark.parametrize("version", ["2", "3"])
def test_a_retype_rewrites_the_table_and_its_tombstones(project, table, version):
    alter(
        project,
        "--format-version",
        version,
        "--retype",
        "id:string",
        "--retype",
        "at:decimal(10,1)",
        "--retype",
        "v:double",
    )
    load(project, "a.t", "id,at,v\n2,4.5,21\n1,1.5,11.5\n")
    assert_holds(project, "a.t", "id v", [("1", 11.5), ("3", 30.0)])
    alter(project, "--retype", "id:long")
    assert_holds(project, "a.t", "id", [(1,), (3,)])


def test_row_lineage_outlasts_a_rewrite(project):
    load(project, "a.t", "id,v\n1,1\n2,2\n", "--identifier", "id", "--format-version", "3")
    load(project, "a.t", "id,v\n1,5\n")

    def lineage():
        return {
            row["id"]: (row["_row_id"], row["_last_updated_sequence_number"])
            for row in project.scan("a.t", "--lineage")
        }

    before = lineage()
    alter(project, "--retype", "v:string", "--partition-by", "id")
    project.run("maintain", "a.t")
    assert lineage() == before


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--rename-column", "v=w", "--retype", "w:date"), "Nothing was changed"),
        (("--retype", "v:decimal(1,0)"), "10"),
        (("--rename-column", "nope=x"), "There is no column 'nope'"),
        (("--rename-column", "v=AT"), "already"),
        (("--add-column", "v:string"), "--retype"),
        (("--retype", "at:string"), "9 comes after 10"),
        (("--add-column", "n:variant"), "--format-version 3"),
        (("--drop-column", "id"), "identifier"),
        (("--drop-column", "at"), "order of updates"),
        (("--identifier", "at", "--yes"), "repeats"),
        (("--add-column", "n:int", "--partition-by", "day(v)"), "day"),
        (("--property", "write.parquet.compression-codec=best"), "zstd"),
        (("--property", "floeline.state={}"), "not a property"),
        (("--rename-to", "a.t_tombstones"), "already"),
    ],
)
def test_what_cannot_be_done_changes_nothing(project, table, args, message):
    before = metadata_locations(project)
    assert message in alter(project, *args, expect=2).stderr
    assert metadata_locations(project) == before


def test_a_new_identifier_needs_consent_to_lose_tombstones(project, table):
    assert "drop a.t_tombstones" in alter(project, "--identifier", "v", expect=2).stdout
    alter(project, "--identifier", "v", "--yes")
    assert project.tables() == ["a.t"]
    load(project, "a.t", "id,at,v\n7,2,10\n")
    assert_holds(project, "a.t", "id v", [(7, 10), (3, 30)])


def test_members_of_structs_and_the_properties_that_name_columns_follow(project):
    project.write("rows.parquet", pa.table({"id": [1], "s": [{"a": 1, "b": "x"}]}))
    settings = ("--property", "write.metadata.metrics.column.s.a=full", "--property", "floeline.index.columns.id=true")
    project.run("load", "a.t", "rows.parquet", *settings, "--sort-by", "s.b")
    alter(
        project,
        "--rename-column",
        "s.a=c",
        "--rename-column",
        "id=k",
        "--add-column",
        "s.d:int",
        "--drop-column",
        "s.b",
    )
    assert project.rows("a.t") == [{"k": 1, "s": {"c": 1, "d": None}}]
    named = {name for name in properties(project) if ".column" in name and not name.startswith("floeline.columns")}
    assert named == {"write.metadata.metrics.column.s.c", "floeline.index.columns.k"}


def test_a_history_follows_its_renamed_and_retyped_columns(project):
    load(project, "a.t", "id,at,a,b\n1,1,x,p\n1,5,x,q\n", *ORDERED, "--write", "history", "--track", "a")
    alter(project, "--rename-column", "a=tier", "--retype", "at:decimal(10,1)", "--drop-column", "b")
    load(project, "a.t", "id,at,tier\n1,2.5,y\n1,6,x\n")
    assert_holds(project, "a.t", "tier valid_from valid_to", [("x", 1, 2.5), ("y", 2.5, 5), ("x", 5, None)])
    assert "made by write: history" in alter(project, "--drop-column", "valid_to", expect=2).stderr


def test_readers_carry_on_after_each_change(project, table):
    write_pipeline(
        project,
        {"s": "a.t"},
        {"table": "b.sum", "sql": "SELECT id % 2 AS odd, sum(v::BIGINT) AS v FROM s GROUP BY ALL"},
    )
    run_one(project)
    for number, args in enumerate(
        [
            ("--add-column", "n:int"),
            ("--partition-by", "bucket(2, id)"),
            ("--retype", "v:string"),
            ("--format-version", "3"),
        ]
    ):
        alter(project, *args)
        load(project, "a.t", f"id,at,v\n{number + 3},9,{number}\n")
        project.run("maintain", "a.t")
        run_one(project)
        project.run("verify", "p.yaml")


def test_maintain_moves_old_files_to_the_new_partitioning(project, table):
    alter(project, "--partition-by", "bucket(2, id)", "--sort-by", "v desc")
    assert project.run("maintain", "a.t", "--dry-run", "--json").json["compact"]["partitions"] >= 1
    project.run("maintain", "a.t")
    assert {task.file.spec_id for task in project.catalog.load_table("a.t").scan().plan_files()} == {1}
    assert live_files(project, "a.t", content=1) == []
    assert_holds(project, "a.t", "id v", [(1, 10), (3, 30)])
    alter(project, "--partition-by", "")
    assert partitioning(project) == []


def test_a_renamed_table_keeps_its_side_tables_and_its_pipeline_goes_on(project):
    target = {"sql": "SELECT k, count(DISTINCT v) AS n FROM s GROUP BY k", "identifier": ["k"]}
    write_pipeline(project, {"s": {"files": "in/*.csv"}}, target | {"table": "a.t"})
    project.write("in/0.csv", "k,v\n1,1\n")
    run_one(project)
    sides = project.tables()
    alter(project, "--rename-to", "b.u")
    assert project.tables() == [name.replace("a.t", "b.u") for name in sides]
    assert alter(project, "--rename-to", "b.u", "--json").json["outcome"] == "up_to_date"
    write_pipeline(project, {"s": {"files": "in/*.csv"}}, target | {"table": "b.u"})
    project.write("in/1.csv", "k,v\n1,2\n")
    assert tally(run_one(project)) == ("incremental", 0, 1, 0)

    # The old name's folder is still the renamed table's.
    load(project, "a.t", "x\n1\n")
    project.run("drop", "a.t", "--purge", "--yes")
    assert_holds(project, "b.u", "k n", [(1, 2)])


def test_an_edited_layout_is_planned_applied_and_undone(project):
    source = Source(project, "raw.s", "id", "v").sync((1, 1), (2, 2))

    def edit(**layout):
        write_pipeline(project, {"s": "raw.s"}, {"table": "a.t", "identifier": ["id"], **layout})

    edit()
    run_one(project)
    edit(partition_by=["v"], sort_by=["id desc"], stats_columns=["id"], properties={"owner": "ops"})
    assert project.run("plan", "p.yaml").stdout.count("layout: ") == 4
    assert partitioning(project) == []
    source.sync((1, 1), (2, 2), (3, 3))
    assert tally(run_one(project)) == ("incremental", 1, 0, 0)
    assert (partitioning(project), properties(project)["owner"]) == (["v"], "ops")
    assert {task.file.spec_id for task in project.catalog.load_table("a.t").scan().plan_files()} == {0, 1}

    alter(project, "--partition-by", "id")
    run_one(project)
    assert partitioning(project) == ["id"], "the file has not changed"
    edit(partition_by=["nope"])
    assert "nope" in refusal(project)
    edit(partition_by=["w"], sql="SELECT *, v % 2 AS w FROM s")
    run_one(project)
    assert partitioning(project) == ["w"]
    assert "owner" not in properties(project)
    assert project.catalog.load_table("a.t").sort_order().is_unsorted


def test_drop_shows_what_it_would_do_and_leaves_nothing(project):
    Source(project, "raw.s", "id", "v").sync((1, 1), (2, -2))
    audits = [{"check": "n > 0", "on_fail": "quarantine"}]
    write_pipeline(
        project,
        {"s": "raw.s"},
        {"table": "a.t", "sql": "SELECT id, sum(DISTINCT v) AS n FROM s GROUP BY id", "audits": audits},
    )
    run_one(project)
    before = metadata_locations(project)
    shown = project.run("drop", "a.t", "--purge", expect=2)
    assert all(text in shown.stdout for text in ("a.t (1 row", "a.t_quarantine", "pins on raw.s"))
    assert "--yes" in shown.stderr
    assert metadata_locations(project) == before
    project.run("drop", "a.t", "--purge", "--yes")
    assert project.tables() == ["raw.s"]
    assert list(project.catalog.load_table("raw.s").refs()) == ["main"]
    assert project.lake or [path for path in project.warehouse.glob("a*/**/*") if path.is_file()] == []
    assert "does not exist" in project.run("drop", "a.t", "--yes", expect=2).stderr
    assert tally(run_one(project)) == ("recompute", 1, 0, 0)


@pytest.mark.embedded_only
def test_a_table_that_was_dropped_and_built_again_is_maintained(project, table):
    project.run("drop", "a.t", "--yes")
    files = set(project.warehouse.rglob("*.parquet"))
    load(project, "a.t", "id\n1\n")
    assert project.run("maintain", "a.t", "--json").json["outcome"] == "up_to_date"
    assert files <= set(project.warehouse.rglob("*.parquet"))


def test_someone_elses_table_is_no_side_table(project, table):
    load(project, "a.t_quarantine", "id\n1\n")
    project.run("drop", "a.t", "--purge", "--yes")
    assert project.tables() == ["a.t_quarantine"]


@pytest.mark.parametrize("renames", [(), ("--rename-column", "v=w")])
def test_a_reader_of_changes_carries_on_across_a_new_type(project, table, renames):
    name = "w" if renames else "v"
    log = {"table": "a.log", "write": "append", "sql": "SELECT id, _change_type AS what FROM changes.t"}
    write_pipeline(project, {"t": "a.t"}, log)
    project.run("run", "p.yaml")
    alter(project, *renames, "--retype", f"{name}:string")
    load(project, "a.t", f"id,at,{name}\n1,2,ten\n")
    project.run("run", "p.yaml")
    expected = [(1, "INSERT"), (3, "INSERT"), (1, "UPDATE_BEFORE"), (1, "UPDATE_AFTER")]
    assert_holds(project, "a.log", "id what", expected)


def test_a_dry_run_tries_the_values(project, table):
    assert "10" in alter(project, "--retype", "v:decimal(1,0)", "--dry-run", expect=2).stderr
