"""What a release stored carries on, with nothing lost or doubled."""

import tarfile

import pytest

from tests.support.pipelines import refusal, run_one, tuples
from tests.support.project import CHECKOUT
from tests.support.rows import assert_same_rows

pytestmark = [pytest.mark.embedded_only, pytest.mark.local_only]


@pytest.fixture
def released(project):
    with tarfile.open(CHECKOUT / "tests/released/version-1.tar.xz") as archive:
        archive.extractall(project.path, filter="data")
    project.run("relocate")
    return project


def load(project, table, text, *args):
    project.run("load", table, project.write("rows.csv", text), *args)


def run(project, name, *args):
    return run_one(project, *args, path=f"pipelines/{name}.yaml")


def test_targets_of_tables_carry_on_and_only_a_sync_recomputes_once(released):
    names = ["synced", "grouped", "upserted", "sequenced", "logged"]
    load(released, "raw.s", "id,k,v\n2,1,15\n4,2,40\n")
    assert [name for name in names if run(released, name)["strategy"] == "recompute"] == ["synced", "grouped"]
    load(released, "raw.s", "id,k,v\n3,2,31\n")
    assert [name for name in names if run(released, name)["strategy"] == "recompute"] == []

    whole = [(1, 11), (2, 15), (3, 31), (4, 40)]
    assert_same_rows(tuples(released, "out.synced"), whole)
    assert_same_rows(tuples(released, "out.upserted"), whole)
    assert_same_rows(tuples(released, "out.grouped"), [(1, 26), (2, 71)])
    # The tombstone of row 2 is newer than its return.
    assert_same_rows(tuples(released, "out.sequenced"), [(1, 11), (3, 31), (4, 40)])
    updates = [(id, change) for id in (1, 3) for change in ("UPDATE_BEFORE", "UPDATE_AFTER")]
    assert_same_rows(
        tuples(released, "out.logged"), [*((id, "INSERT") for id in (1, 2, 3, 2, 4)), (2, "DELETE"), *updates]
    )

    run(released, "timed", "--at", "2100-01-02")
    assert {is_late for _, is_late in tuples(released, "out.timed")} == {True}


def test_a_staged_run_is_published_and_a_paused_one_resumes(released):
    released.run("publish", "pipelines/staged.yaml")
    assert "paused" in refusal(released, path="pipelines/paused.yaml")
    run(released, "paused", "--resume")
    for table in ("out.staged", "out.paused"):
        assert_same_rows(tuples(released, table), [(1, 11), (3, 30)])


def test_files_and_loads_remember_what_they_took(released):
    released.write("in/2.csv", "n\n2\n")
    released.write("patches/2.csv", "id,v,a,b\n1,3,mid,mid\n")
    run(released, "filed")
    run(released, "patched")
    assert_same_rows(tuples(released, "out.filed"), [(1,), (2,)])
    assert len(tuples(released, "out.filed_quarantine")) == 1
    assert tuples(released, "out.patched") == [(1, 5, "new", "mid")]

    load(released, "raw.appended", "n\n1\n")
    load(released, "raw.newest", "id,v\n1,10\n")
    assert tuples(released, "raw.appended") == [(1,)]
    assert tuples(released, "raw.newest") == [(1, 20)]
