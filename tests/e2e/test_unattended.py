"""With default settings tables stay small, and nothing that a run needs is lost to other engines' clean-ups."""

import json
import os
import shutil
import uuid
from pathlib import Path

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, counts, load, run, write_pipeline

pytestmark = [pytest.mark.embedded_only, pytest.mark.local_only]


def metadata_files(project, table):
    return list((project.warehouse / table.replace(".", "/") / "metadata").glob("*.metadata.json"))


def data_files(project, table):
    return int(project.catalog.load_table(table).current_snapshot().summary["total-data-files"])


def load_rounds(project, table, rounds, *args):
    for number in range(rounds):
        load(project, table, f"id\n{number}\n", "--identifier", "id", *args)


def test_many_small_runs_leave_few_files(project):
    write_pipeline(project, {"table": "a.t"})
    for number in range(45):
        load(project, "raw.s", f"id\n{number}\n", "--identifier", "id")
        run(project)
    assert_holds(project, "a.t", "id", [(number,) for number in range(45)])
    for table in ("raw.s", "a.t"):
        assert data_files(project, table) <= 20
        assert len(metadata_files(project, table)) <= 21


def test_maintenance_can_be_turned_off_for_a_table_or_a_target(project):
    write_pipeline(project, {"table": "a.t", "maintenance": False})
    for number in range(22):
        load(project, "raw.s", f"id\n{number}\n", "--identifier", "id", "--property", "floeline.auto-maintenance=off")
        run(project)
    assert data_files(project, "raw.s") == data_files(project, "a.t") == 22
    assert project.run("maintain", "raw.s", "--auto", "lossless", "--only", "index", "--json").json[
        "changed_properties"
    ]
    assert "compact" in load(project, "raw.s", "id\n99\n").stderr
    assert data_files(project, "raw.s") == 1
    assert "all, lossless or off" in project.run("maintain", "raw.s", "--auto", "yes", expect=2).stderr
    wrong = load(project, "raw.u", "id\n1\n", "--property", "floeline.auto-maintenance=yes", expect=2)
    assert "all, lossless or off" in wrong.stderr


def test_another_engines_table_is_compacted_and_keeps_its_history(project):
    project.catalog.create_namespace("a")
    properties = {"history.expire.max-snapshot-age-ms": "1", "write.metadata.previous-versions-max": "2"}
    project.catalog.create_table("a.t", pa.schema([pa.field("id", pa.int64())]), properties=properties)
    load_rounds(project, "a.t", 21)
    assert data_files(project, "a.t") == 2
    assert len(project.catalog.load_table("a.t").snapshots()) > 21
    assert len(metadata_files(project, "a.t")) < 10


def test_a_copy_that_was_registered_from_another_engines_metadata_file_stays_readable(project):
    project.catalog.create_namespace("a")
    properties = {"write.metadata.previous-versions-max": "2"}
    table = project.catalog.create_table("a.t", pa.schema([pa.field("id", pa.int64())]), properties=properties)
    table.append(pa.table({"id": [-1]}))
    project.catalog.register_table("a.backup", table.metadata_location)
    load_rounds(project, "a.t", 21)
    assert_holds(project, "a.backup", "id", [(-1,)])


def test_a_copy_that_was_registered_from_a_table_without_gc_stays_readable(project):
    load(project, "a.t", "id\n-1\n", "--identifier", "id")
    project.run("alter", "a.t", "--property", "gc.enabled=false")
    project.catalog.register_table("a.backup", project.catalog.load_table("a.t").metadata_location)
    load_rounds(project, "a.t", 22)
    assert_holds(project, "a.backup", "id", [(-1,)])


def test_a_table_without_gc_keeps_its_owners_wish_to_keep_old_metadata(project):
    name = "write.metadata.delete-after-commit.enabled"
    load(project, "a.t", "id\n-1\n", "--identifier", "id")
    project.run("alter", "a.t", "--property", "gc.enabled=false", "--property", f"{name}=false")
    load_rounds(project, "a.t", 1)
    project.run("maintain", "a.t")
    assert project.catalog.load_table("a.t").properties[name] == "false"


def test_a_target_that_asks_for_maintenance_keeps_a_paused_readers_pin(project):
    write_pipeline(project, {"table": "a.t", "maintenance": {"expire_older_than": "0s"}})
    load(project, "raw.s", "id\n1\n")
    run(project)
    table = project.catalog.load_table("a.t")
    pin = "floeline-pin-reader-00000000-1"
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, pin, max_ref_age_ms=1).commit()
    load(project, "raw.s", "id\n2\n")
    run(project)
    assert pin in project.catalog.load_table("a.t").refs()
    project.run("maintain", "a.t")
    assert pin not in project.catalog.load_table("a.t").refs()


def test_peoples_files_in_a_tables_folder_are_no_orphans(project):
    write_pipeline(project, {"table": "a.t"}, sources={"s": {"files": "warehouse/a/t/*.csv"}})
    folder = project.warehouse / "a" / "t"
    theirs = ["1.csv", "contract.pdf", f"data/part-00000-{uuid.uuid4()}-c000.parquet", "metadata/notes.json"]
    orphans = [f"data/00000-0-{uuid.uuid4()}-00001.parquet", f"metadata/{uuid.uuid4()}-m0.avro"]
    for name in theirs + orphans:
        project.write(f"warehouse/a/t/{name}", "id\n1\n")
        os.utime(folder / name, (0, 0))
    run(project)
    with project.catalog.load_table("a.t").transaction() as transaction:
        transaction.set_properties({"floeline.maintained": json.dumps({"version": 1, "orphans-ms": 0})})
    run(project)
    assert [name for name in theirs + orphans if (folder / name).exists()] == theirs


def test_a_longer_retention_reaches_a_table_that_exists_before_its_snapshots_expire(project):
    age = "history.expire.max-snapshot-age-ms"
    load_rounds(project, "a.t", 19, "--property", f"{age}=1")
    for number in range(5):
        result = load(project, "a.t", f"id\n{100 + number}\n", "--property", f"{age}=86400000")
        assert "keeps its own" not in result.stderr
    table = project.catalog.load_table("a.t")
    assert table.properties[age] == "86400000"
    assert len(table.snapshots()) >= 24
    assert age in load(project, "a.t", "id\n200\n", "--property", f"{age}=long").stderr
    assert project.catalog.load_table("a.t").properties[age] == "86400000"


def test_a_sync_target_is_rolled_back_though_its_old_offset_has_expired(project):
    write_pipeline(project, {"table": "a.t"})
    for number in (1, 2):
        load(project, "raw.s", f"id\n{number}\n", "--identifier", "id")
        run(project)
    load(project, "raw.s", "id\n3\n")
    source = project.catalog.load_table("raw.s")
    for name in set(source.refs()) - {"main"}:
        source.manage_snapshots().remove_tag(name).commit()
    project.run("maintain", "raw.s", "--only", "expire", "--expire-older-than", "0s")
    project.run("rollback", "p.yaml")
    assert_holds(project, "a.t", "id", [(1,)])
    run(project, "--resume")
    assert_holds(project, "a.t", "id", [(1,), (2,), (3,)])


def test_doctor_mentions_old_metadata_files(project):
    project.catalog.create_namespace("a")
    properties = {"floeline.auto-maintenance": "off", "write.metadata.previous-versions-max": "2"}
    project.catalog.create_table("a.t", pa.schema([pa.field("id", pa.int64())]), properties=properties)
    load_rounds(project, "a.t", 28)
    assert "old_metadata" in [finding["kind"] for finding in project.run("doctor", "a.t", "--json").json["findings"]]


def test_nothing_under_the_side_folder_is_needed(project):
    load(project, "raw.c", "id\n1\n", "--identifier", "id")
    audit = {"references": {"columns": ["c"], "table": "raw.c", "to": ["id"]}, "on_fail": "quarantine"}
    target = {"table": "a.t", "audits": [audit], "properties": {"floeline.index.min-rows": "0"}}
    write_pipeline(project, target, sources={"s": {"files": "in/*.csv"}})
    project.write("in/1.csv", "id,c\n1,1\n2,2\n")
    assert counts(run(project)) == (1, 0, 0, 1)
    for folder in project.warehouse.glob("*/*/_floeline"):
        shutil.rmtree(folder)
    load(project, "raw.c", "id\n2\n")
    project.write("in/2.csv", "id,c\n3,1\n")
    run(project)
    assert_holds(project, "a.t", "id", [(1,), (2,), (3,)])


def commit_as_service(project, table):
    """An empty `replace`, as a compaction that knows nothing of pipelines."""
    stored = project.catalog.load_table(table)
    stored.append(stored.schema().as_arrow().empty_table())
    file = Path(project.catalog.load_table(table).metadata_location.removeprefix("file://"))
    metadata = json.loads(file.read_text())
    metadata["snapshots"][-1]["summary"]["operation"] = "replace"
    file.write_text(json.dumps(metadata))


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_a_state_that_expired_behind_others_commits_is_found_in_earlier_metadata(project, is_rolled_back):
    write_pipeline(project, {"table": "a.t"}, sources={"s": {"files": "in/*.csv"}})
    for number in (1, 2):
        project.write(f"in/{number}.csv", f"id\n{number}\n")
        run(project)
    table = project.catalog.load_table("a.t")
    if is_rolled_back:
        table.manage_snapshots().rollback_to_snapshot(table.current_snapshot().parent_snapshot_id).commit()
    commit_as_service(project, "a.t")
    commit_as_service(project, "a.t")
    table = project.catalog.load_table("a.t")
    old = [snapshot.snapshot_id for snapshot in table.snapshots() if snapshot != table.current_snapshot()]
    table.maintenance.expire_snapshots().by_ids(old).commit()
    # An idle run saves what it has found, before the metadata log moves on.
    run(project)
    for _ in range(21):
        commit_as_service(project, "a.t")
    project.write("in/3.csv", "id\n3\n")
    run(project)
    assert_holds(project, "a.t", "id", [(1,), (2,), (3,)])
