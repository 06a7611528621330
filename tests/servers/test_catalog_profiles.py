"""What each open catalog refuses, and how Floeline gets by without it."""

import json

import pyarrow as pa
import pytest

from scripts.servers.registry import aws_client
from tests.e2e import test_run, test_waiting_rows
from tests.e2e.steps import assert_holds, counts, load, run, write_pipeline
from tests.support.catalog_profiles import PROFILES
from tests.support.lakes import fresh_name, open_lake
from tests.support.stand_ins import RefusalError


@pytest.fixture
def lake(request, servers):
    with open_lake(request.param, servers) as lake:
        yield lake


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


@on(*PROFILES)
def test_each_write_mode_follows_its_source(project):
    test_run.test_each_write_mode_follows_its_source_and_then_commits_nothing(project)


@on("nessie", "unity", "unannounced")
def test_without_branches_audits_still_hold_rows_back_and_runs_stay_incremental(project):
    upsert = {"table": "a.u", "sql": "FROM changes.s", "identifier": ["id"]}
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "audits": [{"check": "n > 0"}]}, upsert)
    load(project, "raw.s", "id,n\n1,1\n2,2\n3,3\n", "--identifier", "id")
    run(project)
    load(project, "raw.s", "id,n\n2,-1\n")
    run(project, expect=3)
    assert_holds(project, "a.t", "id n", [(1, 1), (2, 2), (3, 3)])
    load(project, "raw.s", "id,n\n2,5\n4,4\n")
    assert "cannot be staged" in run(project, "--stage", expect=2).stderr
    result = run(project)
    assert [target["strategy"] for target in result.json["targets"]] == ["incremental"] * 2
    assert counts(result, 1) == (1, 1, 0, 0)
    for table in ("a.t", "a.u"):
        assert_holds(project, table, "id n", [(1, 1), (2, 5), (3, 3), (4, 4)])
    pins = [name for name in project.catalog.load_table("raw.s").properties if name.startswith("floeline.ref.")]
    assert len(pins) == 2


@on("nessie")
def test_on_nessie_an_upsert_carries_on_after_another_engines_write(project):
    write_pipeline(project, {"table": "a.t", "sql": "FROM changes.s", "identifier": ["id"]})
    load(project, "raw.s", "id,n\n1,1\n", "--identifier", "id")
    run(project)
    table = project.catalog.load_table("a.t")
    table.append(pa.Table.from_pylist([{"id": 9, "n": 9}], table.schema().as_arrow()))
    load(project, "raw.s", "id,n\n2,2\n")
    run(project)
    assert_holds(project, "a.t", "id n", [(1, 1), (2, 2), (9, 9)])
    assert set(project.run("maintain", "a.t", "--json").json["skipped"]) == {"expire", "orphans"}
    assert "only its current snapshot" in project.run("rollback", "p.yaml", expect=2).stderr
    assert not project.lake.stand_in.refusals


@on("nessie")
def test_on_nessie_an_offset_that_was_collected_counts_as_expired(project):
    write_pipeline(project, {"table": "a.t"}, {"table": "a.u", "sql": "FROM changes.s", "identifier": ["id"]})
    load(project, "raw.s", "id\n1\n", "--identifier", "id")
    run(project)
    source = project.catalog.load_table("raw.s")
    load(project, "raw.s", "id\n2\n")
    source.io.delete(source.current_snapshot().manifest_list)
    assert "--adopt" in project.run("run", "p.yaml", expect=2).stderr
    run(project, "--adopt", "recompute")
    for table in ("a.t", "a.u"):
        assert_holds(project, table, "id", [(1,), (2,)])


@on("nessie")
def test_on_nessie_rows_that_wait_for_their_own_table_come_to_rest(project):
    test_waiting_rows.test_a_row_that_refers_to_its_own_table_follows_its_parent(project)


@on("s3tables")
def test_a_managed_table_is_compacted_once_its_service_is_far_behind(project):
    def data_files():
        return int(project.catalog.load_table("a.t").current_snapshot().summary["total-data-files"])

    for number in range(120):
        load(project, "a.t", f"id\n{number}\n")
        if number == 90:
            assert data_files() == 91
    assert data_files() <= 21
    assert_holds(project, "a.t", "id", [(number,) for number in range(120)])


@on("unity")
def test_on_unity_a_table_that_asks_for_delete_files_is_rewritten_instead(project):
    project.catalog.create_namespace("a")
    schema = pa.schema([pa.field("id", pa.int64()), pa.field("n", pa.int64())])
    project.catalog.create_table("a.t", schema, properties={"write.merge.mode": "merge-on-read"})
    load(project, "a.t", "id,n\n1,1\n2,2\n", "--identifier", "id")
    load(project, "a.t", "id,n\n2,3\n", "--identifier", "id")
    assert_holds(project, "a.t", "id n", [(1, 1), (2, 3)])
    assert project.catalog.load_table("a.t").current_snapshot().summary["total-delete-files"] == "0"


@on("polaris")
@pytest.mark.parametrize("status", [400, 403])
def test_targets_are_published_one_by_one_where_a_transaction_is_not_allowed(project, status):
    project.lake.stand_in.refusal = RefusalError(status, "Unsupported operation: commitTransaction")
    load(project, "raw.s", "id\n1\n")
    write_pipeline(project, {"table": "a.t"}, {"table": "a.u"})
    assert "one by one" in run(project).stderr
    assert_holds(project, "a.t", "id", [(1,)])
    assert_holds(project, "a.u", "id", [(1,)])


@on("lakekeeper")
def test_a_snapshot_is_stamped_when_it_is_committed_and_not_before_its_audits(project):
    load(project, "raw.s", "id\n1\n")
    slow = {"sql": "SELECT 1 FROM range(1) WHERE sleep_ms(3000) IS NOT NULL"}
    write_pipeline(project, {"table": "a.t", "staging": "none", "audits": [slow]})
    project.lake.stand_in.oldest_snapshot_s = 2.5
    assert run(project).json["duration_ms"] >= 3000
    assert not [message for message in project.lake.stand_in.refusals if "timestamp" in message]


@on("lakekeeper")
def test_a_new_table_has_its_files_where_it_is_and_does_without_a_refused_property(project):
    project.write("in/1.csv", "id,n\n1,1\n")
    write_pipeline(project, {"table": "a.t", "sql": "SELECT id, n FROM s"}, sources={"s": {"files": "in/*.csv"}})
    assert "refuses the property write.metadata.metrics" in run(project).stderr
    project.write("in/2.csv", "id,n,more\n2,2,2\n")
    write_pipeline(project, {"table": "a.t", "sql": "FROM s"}, sources={"s": {"files": "in/*.csv"}})
    run(project)
    assert_holds(project, "a.t", "id more", [(1, None), (2, 2)])
    for table in map(project.catalog.load_table, project.tables()):
        assert all(task.file.file_path.startswith(table.location() + "/") for task in table.scan().plan_files())


@on("rest")
def test_a_table_in_a_table_bucket_is_managed_whatever_catalog_names_it(project, servers):
    bucket = f"{fresh_name()}--table-s3"
    aws_client("s3", servers["S3_ENDPOINT"]).create_bucket(Bucket=bucket)
    project.catalog.create_namespace("raw")
    project.catalog.create_table("raw.s", pa.schema([pa.field("id", pa.int64())]), location=f"s3://{bucket}/s")
    load(project, "raw.s", "id\n1\n")
    write_pipeline(project, {"table": "a.t"})
    run(project)
    source = project.catalog.load_table("raw.s")
    assert list(source.refs()) == ["main"]
    [pin] = [json.loads(value) for name, value in source.properties.items() if name.startswith("floeline.ref.")]
    assert pin["snapshot-id"] == str(source.metadata.current_snapshot_id)
    assert set(project.run("maintain", "raw.s", "--json").json["skipped"]) == {"compact", "expire", "orphans"}
