"""Projects that are copied, moved, or run from a sub-folder."""

import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from tests.e2e.steps import assert_holds, load, run, write_pipeline

pytestmark = [pytest.mark.embedded_only, pytest.mark.local_only]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def leave_original(project, *flags, is_from_release=True):
    """Copies the project to `project.path`, where the test goes on, and returns the original's folder."""
    project.close()
    vars(project).pop("catalog", None)
    original, project.path = project.path, project.path.with_name("the copy")
    for database in original.rglob("*.db") if is_from_release else []:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("DROP TABLE IF EXISTS floeline_paths")
    subprocess.run(["cp", "-a", *flags, original, project.path], check=True)
    return original


def history(catalog, name):
    table = catalog.load_table(name)
    rows = {
        (snapshot.snapshot_id, snapshot.sequence_number): sorted(
            map(str, table.scan(snapshot_id=snapshot.snapshot_id).to_arrow().to_pylist())
        )
        for snapshot in table.snapshots()
    }
    return table.metadata.table_uuid, table.metadata.refs, rows


def rows_of(first, last, n):
    return "id,n\n" + "".join(f"{i},{n}\n" for i in range(first, last))


@pytest.mark.parametrize(("version", "flags"), [(2, []), (3, ["--link"])])
def test_a_copy_is_refused_until_it_is_made_whole_and_never_touches_the_original(project, version, flags):
    layout = ["--identifier", "id", "--format-version", version, "--partition-by", "bucket(2, id)"]
    load(project, "raw.s", rows_of(0, 40, 1), *layout, name="1.csv")
    project.write("in/1.csv", "id\n1\n")
    write_pipeline(
        project,
        {"table": "a.sum", "sql": "SELECT id % 4 AS k, sum(n)::BIGINT AS n FROM s GROUP BY k", "identifier": ["k"]},
        {"table": "a.log", "sql": "FROM f"},
        sources={"s": {"table": "raw.s"}, "f": {"files": "in/*.csv"}},
    )
    run(project)
    load(project, "raw.s", rows_of(0, 2, 2), name="2.csv")
    load(project, "raw.s", rows_of(1, 4, 3), name="3.csv")
    assert project.catalog.load_table("raw.s").inspect.delete_files().num_rows > 0
    histories = {name: history(project.catalog, name) for name in project.tables()}
    lineage = project.scan("raw.s", "--lineage") if version == 3 else None
    original = leave_original(project, *flags)
    before = contents(original)

    for command in ("maintain raw.s --expire-older-than 0s", "load raw.s 2.csv", "load raw.new 2.csv", "run p.yaml"):
        error = project.run(*command.split(), expect=2).stderr
        assert "copied or moved" in error and "`floeline relocate`" in error
    assert len(project.run("relocate", "--json").json["tables"]) == len(histories)
    assert project.run("relocate", "--json").json == {"tables": []}
    assert contents(original) == before
    shutil.rmtree(original)

    assert {name: history(project.catalog, name) for name in project.tables()} == histories
    assert lineage is None or project.scan("raw.s", "--lineage") == lineage
    project.write("in/2.csv", "id\n2\n")
    result = run(project)
    assert [target["strategy"] for target in result.json["targets"]] == ["incremental"] * 2
    assert_holds(project, "a.sum", "k n", [(0, 11), (1, 12), (2, 12), (3, 12)])
    assert_holds(project, "a.log", "id", [(1,), (2,)])
    project.run("maintain", "raw.s", "a.log", "--expire-older-than", "0s")
    assert not original.exists()


def test_a_staged_run_is_published_in_the_copy_after_main_has_moved(project):
    project.write("in/1.csv", rows_of(0, 3, 1))
    write_pipeline(project, {"table": "a.t", "identifier": ["id"]}, sources={"f": {"files": "in/*.csv"}})
    run(project)
    project.write("in/2.csv", rows_of(2, 4, 2))
    run(project, "--stage")
    shutil.rmtree(leave_original(project))
    project.run("relocate")
    load(project, "a.t", rows_of(9, 10, 9))
    project.run("publish", "p.yaml")
    assert_holds(project, "a.t", "id n", [(0, 1), (1, 1), (2, 2), (3, 2), (9, 9)])
    assert run(project).json["outcome"] == "up_to_date"


def test_relocating_survives_kills_and_files_that_the_copy_missed(project):
    for n in range(4):
        load(project, "raw.s", rows_of(n, 20 - n, n), "--identifier", "id")
    expected = history(project.catalog, "raw.s")
    original = leave_original(project)
    before = contents(original)
    max(project.warehouse.rglob("*.metadata.json")).unlink()
    next(project.warehouse.rglob("*.parquet")).write_bytes(b"PAR1")
    folder = project.warehouse / "raw/s/metadata"
    for more_files in (1, 3):
        wanted = len(list(folder.iterdir())) + more_files
        with project.start("relocate") as process:
            while process.poll() is None and len(list(folder.iterdir())) < wanted:
                time.sleep(0.0005)
            process.kill()
    project.run("relocate")
    assert contents(original) == before
    shutil.rmtree(original)
    assert history(project.catalog, "raw.s") == expected


@pytest.mark.no_cross_check
def test_a_configured_catalog_moves_with_its_namespaces_and_other_engines_tables(project):
    def catalog():
        return SqlCatalog("lake", uri=f"sqlite:///{project.path}/db/lake.db", warehouse=f"file://{project.path}/tables")

    project.write("floeline.yaml", "catalog: {lake: {uri: 'sqlite:///db/lake.db', warehouse: tables}}")
    load(project, "lake:raw.s", "id\n1\n")
    with closing(catalog()) as theirs:
        theirs.create_namespace("old", {"location": f"file://{project.path}/aside"})
        rows = pa.table({"id": [1, 2]})
        table = theirs.create_table("old.t", rows.schema, properties={"format-version": "1"})
        table.append(rows)
        table.append(rows)
    original = leave_original(project)
    shutil.rmtree(original)
    assert "floeline relocate" in project.run("scan", "lake:old.t", expect=2).stderr
    project.run("relocate")
    load(project, "lake:old.new", "id\n1\n")
    with closing(catalog()) as theirs:
        assert [len(theirs.load_table(name).scan().to_arrow()) for name in ("raw.s", "old.t", "old.new")] == [1, 4, 1]
    assert not original.exists()


@pytest.mark.parametrize("is_from_release", [True, False])
def test_a_copy_only_reads_a_table_that_lies_outside_the_project(project, tmp_path, is_from_release):
    load(project, "raw.s", "id\n1\n")
    project.catalog.create_table("raw.far", pa.schema([("id", pa.int64())]), location=f"file://{tmp_path}/far")
    load(project, "raw.far", "id\n1\n")
    original = leave_original(project, is_from_release=is_from_release)
    before = contents(tmp_path / "far"), contents(original)
    project.run("relocate")
    assert project.scan("raw.far") == [{"id": 1}]
    assert "relocate default:raw.far" in load(project, "raw.far", "id\n2\n", expect=2).stderr
    project.run("maintain", "raw.far", "--expire-older-than", "0s", expect=None)
    project.run("relocate", "default:raw.far")
    load(project, "raw.far", "id\n2\n")
    project.run("maintain", "raw.far", "--expire-older-than", "0s")
    assert (contents(tmp_path / "far"), contents(original)) == before
    shutil.rmtree(tmp_path / "far")
    assert_holds(project, "raw.far", "id", [(1,), (2,)])


def test_a_moved_project_goes_on_writing_a_table_that_lies_outside_it(project, tmp_path):
    load(project, "raw.s", "id\n1\n")
    project.catalog.create_table("raw.far", pa.schema([("id", pa.int64())]), location=f"file://{tmp_path}/far")
    shutil.rmtree(leave_original(project, is_from_release=False))
    project.run("relocate")
    load(project, "raw.far", "id\n2\n")
    assert project.catalog.load_table("raw.far").location() == f"file://{tmp_path}/far"


def test_a_warehouse_behind_a_link_has_not_moved(project, tmp_path):
    load(project, "raw.s", "id\n1\n")
    project.warehouse.rename(tmp_path / "disk")
    project.warehouse.symlink_to(tmp_path / "disk")
    load(project, "raw.s", "id\n2\n")
    project.write("floeline.yaml", json.dumps({"catalog": {"default": {"warehouse": str(tmp_path / "disk")}}}))
    load(project, "raw.s", "id\n3\n")
    assert project.run("relocate", "--json").json == {"tables": []}
    assert_holds(project, "raw.s", "id", [(1,), (2,), (3,)])


def test_a_sub_folder_uses_the_warehouse_of_its_project_but_a_repository_has_its_own(project):
    load(project, "raw.s", "id\n1\n")
    project.write("a/b/rows.csv", "id\n2\n")
    project.run("load", "raw.s", "rows.csv", cwd="a/b")
    assert_holds(project, "raw.s", "id", [(1,), (2,)])
    (project.path / "a/.git").mkdir()
    project.run("scan", "raw.s", cwd="a/b", expect=2)
