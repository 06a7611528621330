"""run --stage, publish and rollback."""

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, counts, load, main_snapshot, metadata_locations, run, write_pipeline

pytestmark = pytest.mark.needs_staging

AUDITED = {"table": "a.t", "identifier": ["id"], "audits": [{"check": "n >= 0"}]}


def source(project, text):
    load(project, "raw.s", "id,n\n" + text, "--identifier", "id", "--write", "sync")


def publish(project, expect=0):
    return project.run("publish", "p.yaml", "--json", expect=expect)


def rollback(project, *args, expect=0):
    return project.run("rollback", "p.yaml", "--json", *args, expect=expect)


def refs(project, table="a.t"):
    return sorted(project.catalog.load_table(table).metadata.refs)


def append_row(project, key, n):
    table = project.catalog.load_table("a.t")
    table.append(pa.table({"id": [key], "n": [n]}, schema=table.schema().as_arrow()))


@pytest.fixture
def staged(project):
    """Rows 1 and 2 are published. An update of 2, a delete of 1 and an insert of 3 wait on a branch."""
    write_pipeline(project, AUDITED)
    source(project, "1,10\n2,20\n")
    run(project)
    source(project, "2,21\n3,30\n")
    return run(project, "--stage").json


def test_a_staged_run_can_be_inspected_and_is_published_as_it_was(project, staged):
    target = staged["targets"][0]
    assert staged["outcome"] == "staged" and target["branch"] == f"floeline-p-{staged['run_id']}"
    assert_holds(project, "a.t", "id n", [(1, 10), (2, 20)])
    assert sorted(row["n"] for row in project.rows("a.t", int(target["snapshot_id"]))) == [21, 30]

    source(project, "4,40\n")
    published = publish(project)
    assert (published.json["outcome"], published.json["run_id"]) == ("published", staged["run_id"])
    assert counts(published) == (1, 1, 1, 0)
    assert main_snapshot(project, "a.t") == int(target["snapshot_id"]) and refs(project) == ["main"]
    assert publish(project).json["outcome"] == "up_to_date"
    assert counts(run(project)) == (1, 0, 2, 0)


@pytest.mark.parametrize("staging", ["branch", "none"])
def test_a_new_table_is_staged_empty_with_its_quarantine(project, staging):
    audits = [{"check": "n >= 0", "on_fail": "quarantine"}]
    write_pipeline(project, AUDITED | {"audits": audits, "staging": staging})
    source(project, "1,10\n2,-1\n")
    run(project, "--stage")
    assert project.rows("a.t") == project.rows("a.t_quarantine") == []
    publish(project)
    assert_holds(project, "a.t", "id n", [(1, 10)])
    assert len(project.rows("a.t_quarantine")) == 1


def test_a_branch_that_failed_its_audits_is_never_published(project, staged):
    source(project, "2,-1\n")
    run(project, "--stage", expect=3)
    assert len(refs(project)) == 3
    publish(project)
    assert_holds(project, "a.t", "id n", [(2, 21), (3, 30)])
    assert refs(project) == ["main"]


def test_a_branch_that_moved_after_its_audits_is_refused(project, staged):
    table = project.catalog.load_table("a.t")
    row = pa.table({"id": [9], "n": [-9]}, schema=table.schema().as_arrow())
    table.append(row, branch=staged["targets"][0]["branch"])
    assert "changed after its audits" in publish(project, expect=2).stderr
    assert_holds(project, "a.t", "id n", [(1, 10), (2, 20)])


def test_a_later_run_supersedes_what_was_staged(project, staged):
    source(project, "5,50\n")
    run(project)
    assert publish(project).json["outcome"] == "up_to_date"
    assert_holds(project, "a.t", "id n", [(5, 50)])


def test_publishing_after_anothers_write_merges_and_audits_again(project, staged):
    append_row(project, 8, 80)
    publish(project)
    assert_holds(project, "a.t", "id n", [(2, 21), (3, 30), (8, 80)])
    assert counts(run(project)) == (0, 0, 1, 0)


def test_anothers_bad_row_stops_publishing(project, staged):
    append_row(project, 8, -80)
    before = main_snapshot(project, "a.t")
    assert publish(project, expect=3).json["outcome"] == "audit_failed"
    assert main_snapshot(project, "a.t") == before


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("layout", [{"identifier": ["id"]}, {"sql": "SELECT id * 0 AS id, n FROM s"}])
def test_rollback_restores_rows_and_offsets_and_pauses(project, layout, version):
    write_pipeline(project, {"table": "a.t", "format_version": version} | layout)
    key = (lambda value: value) if "identifier" in layout else (lambda _: 0)
    source(project, "1,10\n2,10\n")
    first = run(project).json["run_id"]
    source(project, "2,21\n3,30\n")
    run(project)
    undone = main_snapshot(project, "a.t")

    assert rollback(project).json["rolled_back_to"] == first
    assert_holds(project, "a.t", "id n", [(key(1), 10), (key(2), 10)])
    assert project.catalog.load_table("a.t").current_snapshot().parent_snapshot_id == undone
    before = metadata_locations(project)
    assert rollback(project).json["outcome"] == "up_to_date"
    assert "--resume" in run(project, expect=2).stderr
    assert metadata_locations(project) == before

    assert run(project, "--resume").json["targets"][0]["strategy"] == "incremental"
    assert_holds(project, "a.t", "id n", [(key(2), 21), (key(3), 30)])
    assert run(project).json["outcome"] == "up_to_date"


def test_rollback_to_a_run_takes_each_target_to_where_that_run_left_it(project):
    sources = {"s": {"table": "raw.s"}, "in": {"files": "in/*.csv"}}
    write_pipeline(project, {"table": "a.t", "sql": "FROM s"}, {"table": "a.u", "sql": 'FROM "in"'}, sources=sources)
    source(project, "1,10\n")
    project.write("in/1.csv", "id,n\n7,70\n")
    run(project)
    source(project, "1,11\n")
    goal = run(project).json["run_id"]
    source(project, "1,12\n")
    project.write("in/2.csv", "id,n\n8,80\n")
    run(project)

    assert goal in rollback(project, "--to", "nonsense", expect=2).stderr
    rollback(project, "--to", goal)
    assert_holds(project, "a.t", "id n", [(1, 11)])
    assert_holds(project, "a.u", "id n", [(7, 70)])
    run(project, "--resume")
    assert_holds(project, "a.u", "id n", [(7, 70), (8, 80)])


@pytest.fixture
def two_runs(project):
    write_pipeline(project, AUDITED)
    source(project, "1,10\n")
    run(project)
    offset = main_snapshot(project, "raw.s")
    source(project, "1,11\n")
    run(project)
    return offset


def test_rollback_refuses_to_undo_anothers_rows(project, two_runs):
    append_row(project, 8, 80)
    assert "someone else" in rollback(project, expect=2).stderr
    assert_holds(project, "a.t", "id n", [(1, 11), (8, 80)])


def test_rollback_of_an_upsert_refuses_an_offset_that_has_expired(project):
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "sql": "FROM changes.s"})
    source(project, "1,10\n")
    first = main_snapshot(project, "raw.s")
    run(project)
    source(project, "1,11\n")
    run(project)
    project.catalog.load_table("raw.s").maintenance.expire_snapshots().by_id(first).commit()
    assert "has expired" in rollback(project, expect=2).stderr
    assert_holds(project, "a.t", "id n", [(1, 11)])


def test_rollback_pins_the_old_offset(project, two_runs):
    rollback(project)
    assert any(ref.endswith(str(two_runs)) for ref in refs(project, "raw.s"))


def test_rollback_leaves_a_row_that_another_wrote_before_the_run(project, two_runs):
    before = project.rows("a.t")
    append_row(project, 8, -80)
    run(project)
    rollback(project)
    assert_holds(project, "a.t", "id n", [(row["id"], row["n"]) for row in before] + [(8, -80)])


@pytest.mark.local_only
def test_a_staged_upsert_applies_every_row_over_anothers_write(project):
    audits = [{"check": "n >= 0", "on_fail": "quarantine"}]
    write_pipeline(project, AUDITED | {"audits": audits}, sources={"s": {"files": "in/*.csv"}})
    project.write("in/1.csv", "id,n\n1,10\n2,20\n")
    run(project)
    # The first row and the delete change nothing on the branch.
    project.write("in/2.csv", "id,n,_change_type\n1,10,INSERT\n2,21,INSERT\n3,0,DELETE\n4,-1,INSERT\n")
    run(project, "--stage")
    load(project, "a.t", "id,n\n1,7\n2,7\n3,7\n4,7\n")
    assert counts(publish(project)) == (0, 2, 1, 1)
    assert_holds(project, "a.t", "id n", [(1, 10), (2, 21), (4, 7)])


@pytest.mark.local_only
@pytest.mark.embedded_only
@pytest.mark.parametrize("damaged", ["*.rows", "changes.json"])
def test_a_staged_upsert_whose_saved_rows_are_damaged_says_to_run_again(project, damaged):
    write_pipeline(project, AUDITED, sources={"s": {"files": "in/*.csv"}})
    project.write("in/1.csv", "id,n\n1,10\n")
    run(project)
    project.write("in/2.csv", "id,n\n2,20\n")
    run(project, "--stage")
    load(project, "a.t", "id,n\n3,30\n")
    [file] = project.path.rglob(f"staged-*/{damaged}")
    file.write_bytes(file.read_bytes()[:-9])
    error = publish(project, expect=2).json["error"]
    assert "damaged" in error["message"] and "Run the pipeline again" in error["hint"]
    run(project)
    assert_holds(project, "a.t", "id n", [(1, 10), (2, 20), (3, 30)])


def test_maintenance_keeps_what_a_staged_run_needs(project, staged):
    load(project, "a.t", "id,n\n8,80\n")
    project.run("maintain", "a.t", "--expire-older-than", "0s")
    publish(project)
    assert_holds(project, "a.t", "id n", [(2, 21), (3, 30), (8, 80)])


def test_an_edited_audit_must_be_staged_again(project, staged):
    write_pipeline(project, AUDITED | {"audits": [{"check": "n < 25"}]})
    assert "edited" in publish(project, expect=2).stderr
