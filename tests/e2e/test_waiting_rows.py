"""Rows that `references` has quarantined, which are tried again when the other table changes."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, counts, load, metadata_locations, run, write_pipeline

FILES = {"f": {"files": "in/*"}}
ORDERS = {"s": {"table": "raw.s"}}


def refer(project, sources, to="raw.customers", **target):
    audit = {"references": {"columns": ["customer"], "table": to, "to": ["id"]}, "on_fail": "quarantine"}
    write_pipeline(project, {"table": "a.t", "audits": [audit]} | target, sources=sources)


def customers(project, *ids):
    load(project, "raw.customers", "id\n" + "".join(f"{i}\n" for i in ids), "--identifier", "id", "--write", "sync")


def orders(project, *rows):
    text = "id,customer,n\n" + "".join(f"{row}\n" for row in rows)
    load(project, "raw.s", text, "--identifier", "id", "--write", "sync")


def add_file(project, text):
    project.write(f"in/{len(list(project.path.glob('in/*')))}.csv", text)


def waiting(project):
    return sorted(json.loads(row["raw"])["id"] for row in project.rows("a.t_quarantine"))


def forget_waiting_rows(project):
    """Leaves the state as release 0.1 wrote it."""
    file = project.catalog.load_table("a.t").metadata_location.removeprefix("file://")
    metadata = json.loads((project.warehouse / file).read_text())
    for holder in [metadata["properties"], *(snapshot["summary"] for snapshot in metadata["snapshots"])]:
        state = json.loads(holder["floeline.state"])
        for pipeline in state["pipelines"].values():
            pipeline.pop("waiting", None)
        holder["floeline.state"] = json.dumps(state)
    (project.warehouse / file).write_text(json.dumps(metadata))


@pytest.mark.parametrize("is_from_release", [False, True])
@pytest.mark.parametrize(
    ("to", "target"),
    [
        ("raw.customers", {}),
        ("c", {"write": "upsert"}),
        ("c", {"sql": "FROM changes.s", "identifier": ["id"]}),
        ("raw.customers", {"sql": "FROM changes.s", "identifier": ["id"], "sequence_by": "n"}),
    ],
)
def test_a_row_is_published_when_its_reference_arrives_unless_it_was_replaced(project, to, target, is_from_release):
    customers(project, 1)
    orders(project, "1,1,0", "2,2,0", "3,2,0", "4,2,0", "5,2,0", "6,3,0")
    refer(project, ORDERS | {"c": {"table": "raw.customers"}}, to, **{"sql": "FROM s", "identifier": ["id"]} | target)
    assert counts(run(project)) == (1, 0, 0, 5)
    if is_from_release:
        forget_waiting_rows(project)
    # 3 gets a valid version, 4 another that must wait, and 5 is deleted.
    orders(project, "1,1,0", "2,2,0", "3,1,1", "4,2,1", "6,3,0")
    assert counts(run(project)) == (1, 0, 0, 1)

    customers(project, 1, 2)
    assert counts(run(project)) == (2, 0, 0, 0)
    assert_holds(project, "a.t", "id customer n", [(1, 1, 0), (2, 2, 0), (3, 1, 1), (4, 2, 1)])
    assert waiting(project) == [6]
    assert run(project).json["outcome"] == "up_to_date"


def test_waiting_rows_are_counted_once_and_without_any_the_other_table_costs_nothing(project):
    customers(project, 1)
    refer(project, FILES, identifier=["id"], max_quarantine=2)
    for first in (1, 3):
        add_file(project, f"id,customer\n{first},2\n{first + 1},2\n0,1\n")
        assert counts(run(project))[3] == 2
    customers(project, 1, 2)
    assert project.run("plan", "p.yaml", "--json").json["targets"][0]["strategy"] == "incremental"
    assert counts(run(project)) == (4, 0, 0, 0)
    assert waiting(project) == []
    customers(project, 1, 2, 3)
    before = metadata_locations(project)
    result = run(project).json
    assert (result["outcome"], metadata_locations(project)) == ("up_to_date", before)


@pytest.mark.parametrize("is_from_release", [False, True])
def test_appended_rows_keep_every_value_while_they_wait(project, is_from_release):
    values = {
        "id": pa.array([2**63 - 1]),
        "double": pa.array([0.1 + 0.2]),
        "float": pa.array([float("-inf")], pa.float32()),
        "decimal": pa.array([Decimal("-12345678901234567890123456.000000000001")], pa.decimal128(38, 12)),
        "text": pa.array(['a\n"\\\x00é']),
        "bytes": pa.array([b"\xff\x00"]),
        "day": pa.array([date(1, 1, 1)]),
        "at": pa.array([datetime(1969, 12, 31, 1, 2, 3, 4, UTC)]),
        "list": pa.array([[{"a": [1.5, None], "b": True}, None]]),
        "map": pa.array([[(1, "x"), (2, None)]], pa.map_(pa.int32(), pa.string())),
    }
    customers(project, 1)
    project.write("in/1.parquet", pa.concat_tables(pa.table(values | {"customer": [c]}) for c in (1, 2, 2)))
    refer(project, FILES)
    run(project)
    if is_from_release:
        forget_waiting_rows(project)
    (project.path / "in/1.parquet").unlink()
    customers(project, 1, 2)
    assert counts(run(project)) == (2, 0, 0, 0)
    first, *others = sorted(project.rows("a.t"), key=lambda row: row["customer"])
    assert others == [first | {"customer": 2}] * 2 and waiting(project) == []


@pytest.mark.needs_staging
def test_waiting_rows_follow_staging_rollback_and_expiry(project):
    customers(project, 1)
    refer(project, FILES)
    add_file(project, "id,customer\n1,1\n2,2\n")
    run(project)
    add_file(project, "id,customer\n3,2\n")
    run(project)
    goal = project.run("rollback", "p.yaml", "--json").json["rolled_back_to"]
    customers(project, 1, 2)
    run(project, "--resume", "--stage")
    assert_holds(project, "a.t", "id", [(1,)])
    project.run("publish", "p.yaml")
    project.run("rollback", "p.yaml", "--to", goal)
    project.run("maintain", "a.t", "--expire-older-than", "0s")
    run(project, "--resume")
    assert_holds(project, "a.t", "id", [(1,), (2,), (3,)])
    assert waiting(project) == []


def test_a_waiting_row_yields_to_another_writers_version_and_takes_later_patches(project):
    customers(project, 1)
    refer(project, FILES, identifier=["id"], on_update="patch")
    add_file(project, "id,customer,a,b\n0,1,x,x\n1,2,old,old\n2,2,old,old\n")
    run(project)
    load(project, "a.t", "id,customer,a,b\n1,1,new,new\n")
    add_file(project, "id,customer,a,b\n2,,,new\n")
    run(project)
    customers(project, 1, 2)
    run(project)
    assert_holds(project, "a.t", "id a b", [(0, "x", "x"), (1, "new", "new"), (2, "old", "new")])


def test_a_waiting_row_keeps_the_columns_that_a_later_file_lacks(project):
    customers(project, 1)
    refer(project, FILES, identifier=["id"])
    add_file(project, "id,customer,city\n0,1,x\n1,2,Oslo\n2,2,Rome\n")
    run(project)
    add_file(project, "id,customer\n0,1\n2,1\n")
    add_file(project, "id,customer,city\n3,1,Bern\n")
    run(project)
    add_file(project, "id,customer\n3,1\n")
    run(project)
    customers(project, 1, 2)
    run(project)
    assert_holds(project, "a.t", "id customer city", [(0, 1, "x"), (1, 2, "Oslo"), (2, 1, "Rome"), (3, 1, "Bern")])


def test_a_published_row_outlives_its_reference_and_verify_agrees_throughout(project):
    def run_between_verifies(*flags):
        project.run("verify", "p.yaml")
        run(project, *flags)
        project.run("verify", "p.yaml")

    customers(project, 1, 2)
    orders(project, "1,1,0", "2,2,0")
    refer(project, ORDERS, sql="SELECT customer, n FROM s")
    run(project)
    customers(project, 1)
    run_between_verifies("--full")
    orders(project, "1,1,0", "2,2,0", "3,2,0")
    run_between_verifies()
    assert_holds(project, "a.t", "customer", [(1,), (2,)])
    customers(project, 1, 2)
    run_between_verifies()
    assert_holds(project, "a.t", "customer", [(1,), (2,), (2,)])


def test_a_folder_runs_the_writer_of_a_referenced_table_first(project):
    orders(project, "1,1,0")
    refer(project, ORDERS, to="a.customers")
    writer = {"sources": ORDERS, "targets": [{"table": "a.customers", "sql": "SELECT customer AS id FROM s"}]}
    project.write("q.yaml", json.dumps(writer))
    assert [result["pipeline"] for result in project.run("run", ".", "--json").json_lines] == ["q", "p"]
    assert_holds(project, "a.t", "id", [(1,)])


def test_waiting_rows_follow_a_renamed_column_and_are_published_once_the_audit_is_gone(project):
    customers(project, 1)
    refer(project, FILES)
    add_file(project, "id,customer,old\n1,1,a\n2,2,b\n")
    run(project)
    with project.catalog.load_table("a.t").update_schema() as update:
        update.rename_column("old", "new")
    write_pipeline(project, {"table": "a.t"}, sources=FILES)
    run(project)
    assert_holds(project, "a.t", "id new", [(1, "a"), (2, "b")])
    assert waiting(project) == []


def test_a_row_that_refers_to_its_own_table_follows_its_parent(project):
    load(project, "raw.s", "id,customer\n1,\n2,1\n3,9\n", "--identifier", "id")
    refer(project, ORDERS, to="target")
    assert [run(project).json["outcome"] for _ in range(4)][-1] == "up_to_date"
    assert_holds(project, "a.t", "id", [(1,), (2,)])


@pytest.mark.parametrize("sources", [FILES, ORDERS], ids=["append", "sync"])
def test_without_their_list_rows_are_taken_from_the_quarantine_table(project, sources):
    refer(project, sources)
    customers(project, 1)
    orders(project, "1,1,0", "2,2,0")
    add_file(project, "id,customer,n\n1,1,0\n2,2,0\n")
    run(project)
    project.catalog.drop_table("a.t__waiting")
    customers(project, 1, 2)
    assert "quarantine table" in run(project).stderr
    assert_holds(project, "a.t", "id", [(1,), (2,)])
    assert waiting(project) == []
    assert run(project).json["outcome"] == "up_to_date"


@pytest.mark.many_rows
@pytest.mark.needs_history
def test_long_lists_are_kept_only_for_the_latest_runs_and_a_rollback_does_without(project):
    many = 30_000
    refer(project, FILES, max_quarantine=10 * many)
    customers(project, 1)
    add_file(project, "id,customer\n-1,1\n" + "".join(f"{i},2\n" for i in range(many)))
    first = run(project).json["run_id"]
    for number in range(6):
        add_file(project, f"id,customer\n{many + number},2\n")
        run(project)
    assert len(set(project.catalog.load_table("a.t__waiting").scan().to_arrow()["list"].to_pylist())) == 4
    project.run("rollback", "p.yaml", "--to", first)
    customers(project, 1, 2)
    run(project, "--resume")
    assert sorted(row["id"] for row in project.rows("a.t")) == list(range(-1, many + 6))
