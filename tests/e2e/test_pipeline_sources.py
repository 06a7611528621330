"""Each kind of source, and what happens when one changes its schema, loses its history or is replaced."""

import pyarrow as pa
import pytest
from pyiceberg.types import LongType

from tests.support.pipelines import (
    Source,
    expire,
    head,
    refusal,
    roll_back,
    run,
    run_one,
    tally,
    tuples,
    write_pipeline,
)
from tests.support.rows import assert_same_rows

pytestmark = pytest.mark.no_cross_check

SYNC = {"table": "out.t", "identifier": ["id"]}
UPSERT = {"table": "out.t", "identifier": ["id"], "sql": "FROM changes.s"}
APPEND = {"table": "out.t", "sql": "FROM changes.s"}


@pytest.fixture
def source(project):
    return Source(project, "raw.s", "id", "v").append((1, 10), (2, 20))


def test_changes_feed_an_upsert_and_a_log(project, source):
    log = {"table": "out.log", "sql": "FROM changes.s"}
    write_pipeline(project, {"s": {"table": "raw.s", "identifier": ["id"]}}, UPSERT, log)
    run(project)
    source.overwrite((2, 21), (3, 30))
    assert tally(run(project)["out.t"]) == ("incremental", 1, 1, 1)
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    assert_same_rows(tuples(project, "out.t"), [(2, 21), (3, 30)])
    later = [(1, 10, "DELETE"), (2, 20, "UPDATE_BEFORE"), (2, 21, "UPDATE_AFTER"), (3, 30, "INSERT")]
    assert_same_rows(tuples(project, "out.log"), [(1, 10, "INSERT"), (2, 20, "INSERT"), *later])


def test_an_unpaired_delete_and_insert_are_an_update_and_a_lookup_revisits_nothing(project, source):
    names = Source(project, "raw.names", "id", "name").append((1, 100), (2, 200))
    write_pipeline(
        project, {"s": "raw.s", "names": names.name}, UPSERT | {"sql": "FROM changes.s JOIN names USING (id)"}
    )
    run(project)
    names.overwrite((1, 101), (2, 201))
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    source.overwrite((1, 10), (2, 21))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1, 10, 100), (2, 21, 201)])


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        ({}, UPSERT | {"sql": "SELECT id, v FROM changes.s"}, "does not pass _change_type on"),
        (
            {},
            UPSERT | {"sql": "SELECT id, sum(v) AS v, _change_type FROM changes.s GROUP BY ALL"},
            "aggregates changes.s",
        ),
        ({}, UPSERT | {"write": "sync"}, "cannot read changes.*"),
        ({"mode": "full"}, UPSERT, "has mode: full"),
        ({}, UPSERT | {"sql": "FROM changes.z"}, "not one of the pipeline's sources"),
    ],
)
def test_misuses_of_changes_are_refused(project, source, settings, target, message):
    write_pipeline(project, {"s": {"table": "raw.s", **settings}}, target)
    assert message in refusal(project)
    assert project.tables() == ["raw.s"]


@pytest.mark.needs_history
def test_mode_full_recomputes_only_when_the_source_changed(project, source):
    write_pipeline(project, {"s": {"table": "raw.s", "mode": "full"}}, SYNC)
    run(project)
    assert project.run("run", "p.yaml", "--json").json["data_bytes_read"] == 0
    source.overwrite((1, 10), (2, 21))
    result = run_one(project)
    assert tally(result) == ("recompute", 0, 1, 0)
    assert "mode: full" in result["reason"]
    assert list(source.table.refs()) == ["main"]


def test_files_are_known_by_content(project):
    write_pipeline(project, {"s": {"files": "in/*.csv"}}, {"table": "out.t"})
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    assert project.tables() == []
    first = project.write("in/a.csv", "id\n1\n")
    run(project)
    first.rename(first.with_name("renamed.csv"))
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    project.write("in/a.csv", "id\n2\n")
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1,), (2,)])


def test_the_file_column_arrives_only_when_named(project):
    project.write("in/a.csv", "id\n1\n")
    queries = {"star": "FROM s", "filtered": "FROM s WHERE _file LIKE '%a.csv'", "both": "SELECT *, _file FROM s"}
    write_pipeline(project, {"s": {"files": "in/*"}}, *({"table": f"out.{n}", "sql": q} for n, q in queries.items()))
    run(project)
    assert project.rows("out.star") == project.rows("out.filtered") == [{"id": 1}]
    (row,) = project.rows("out.both")
    assert list(row) == ["id", "_file"]
    assert row["_file"].endswith("in/a.csv")


def test_a_bad_row_fails_the_run_or_is_set_aside_once(project):
    project.write("in/a.csv", "id,v\n1,10\n2,oops\n")
    files = {"files": "in/*", "columns": {"id": "long", "v": "long"}}
    write_pipeline(project, {"s": files}, SYNC)
    assert "oops" in refusal(project)
    write_pipeline(project, {"s": files | {"on_error": "quarantine"}}, SYNC)
    assert run_one(project)["quarantined"] == 1
    project.write("in/b.csv", "id,v\n1,11\n")
    assert run_one(project)["quarantined"] == 0
    assert tuples(project, "out.t") == [(1, 11)]
    (record,) = project.rows("out.t_quarantine")
    assert "2,oops" in str(record)


def test_a_sync_target_follows_files_that_leave_and_its_query_without_any(project, source):
    file = project.write("in/a.csv", "id\n1\n")
    sources = {"s": "raw.s", "banned": {"files": "in/*", "columns": {"id": "long"}, "on_delete": "remove"}}
    target = SYNC | {"write": "sync", "sql": "FROM s ANTI JOIN banned USING (id)"}
    write_pipeline(project, sources, target)
    run(project)
    file.unlink()
    assert tally(run_one(project)) == ("incremental", 1, 0, 0)
    write_pipeline(project, sources, target | {"sql": target["sql"] + " WHERE v > 10"})
    run(project)
    assert tuples(project, "out.t") == [(2, 20)]


def test_a_renamed_source_is_not_appended_again(project, source):
    write_pipeline(project, {"s": "raw.s"}, APPEND)
    run(project)
    write_pipeline(project, {"z": "raw.s"}, APPEND | {"sql": "FROM changes.z"})
    assert "its offset is for the source s" in refusal(project)
    run(project, "--adopt", f"z={source.head}")
    assert len(project.rows("out.t")) == 2


def test_renamed_files_are_not_appended_again(project):
    project.write("in/a.csv", "id\n1\n")
    write_pipeline(project, {"s": {"files": "in/*"}}, {"table": "out.t"})
    run(project)
    project.write("in/b.csv", "id\n2\n")
    write_pipeline(project, {"z": {"files": "in/*"}}, {"table": "out.t"})
    assert "--adopt recompute" in refusal(project)
    run(project, "--adopt", "recompute")
    assert_same_rows(tuples(project, "out.t"), [(1,), (2,)])


def pins(source):
    return [ref.snapshot_id for name, ref in source.table.refs().items() if name.startswith("floeline-pin-")]


@pytest.mark.needs_staging
def test_each_target_pins_its_offset_against_expiry(project, source):
    write_pipeline(project, {"s": "raw.s"}, SYNC, APPEND | {"table": "out.log"})
    run(project)
    offset = source.head
    assert pins(source) == [offset] * 2

    source.overwrite((1, 11), (2, 20))
    source.table.maintenance.expire_snapshots().older_than(pa.scalar(2**32, pa.timestamp("s", "UTC")).as_py()).commit()
    assert {snapshot.snapshot_id for snapshot in source.table.snapshots()} == {offset, source.head}
    assert tally(run(project)["out.t"]) == ("incremental", 0, 1, 0)
    assert pins(source) == [source.head] * 2


def lose_the_offset(project, source):
    source.overwrite((1, 10), (3, 30))
    expire(project, source.name)
    return "has expired"


def recreate(project, source):
    project.catalog.drop_table(source.name)
    source.append((1, 10), (3, 30))
    return "was dropped and created again"


@pytest.mark.parametrize("mishap", [lose_the_offset, recreate])
@pytest.mark.needs_history
def test_a_sync_target_heals_and_the_others_offer_choices(project, source, mishap):
    for name, target in {"sync": SYNC, "upsert": UPSERT, "append": APPEND}.items():
        write_pipeline(project, {"s": "raw.s"}, target | {"table": f"out.{name}"}, name=name, folder="all")
    project.run("run", "all")
    cause = mishap(project, source)

    results = {result["pipeline"]: result for result in project.run("run", "all", "--json", expect=2).json_lines}
    (healed,) = results.pop("sync")["targets"]
    assert tally(healed) == ("recompute", 1, 0, 1)
    assert cause in healed["reason"]
    for name, result in results.items():
        assert cause in result["error"]["message"]
        assert "--adopt recompute" in result["error"]["hint"]
        assert "--adopt s=SNAPSHOT" in result["error"]["hint"]
        assert len(project.rows(f"out.{name}")) == 2

    project.run("run", "all", "--adopt", "recompute")
    for name in results:
        assert sorted(row["id"] for row in project.rows(f"out.{name}")) == [1, 2, 3]


@pytest.mark.embedded_only
def test_a_source_whose_only_snapshot_changed_nothing_still_has_rows(project, source):
    source.append()
    expire(project, source.name)
    assert source.table.current_snapshot().parent_snapshot_id is None
    write_pipeline(project, {"s": "raw.s"}, UPSERT)
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1, 10), (2, 20)])


def test_a_source_that_is_rolled_back_is_followed(project, source):
    earlier = source.head
    source.overwrite((1, 11), (3, 30))
    write_pipeline(project, {"s": "raw.s"}, SYNC)
    run(project)
    roll_back(project, source.name, earlier)
    assert tally(run_one(project)) == ("incremental", 1, 1, 1)
    assert_same_rows(tuples(project, "out.t"), [(1, 10), (2, 20)])


def test_a_source_without_a_snapshot_is_empty(project):
    source = Source(project, "raw.s", "id", "v")
    assert source.table.current_snapshot() is None
    write_pipeline(project, {"s": "raw.s"}, SYNC)
    run(project)
    source.append((1, 10))
    assert tally(run_one(project)) == ("incremental", 1, 0, 0)


def test_a_change_of_schema_alone_reaches_the_target(project, source):
    write_pipeline(project, {"s": "raw.s"}, SYNC)
    run(project)
    source.table.update_schema().rename_column("v", "old").commit()
    source.table.update_schema().add_column("v", LongType()).commit()
    run(project)
    assert_same_rows(project.rows("out.t"), [{"id": 1, "v": None, "old": 10}, {"id": 2, "v": None, "old": 20}])

    # The result's columns stay the same, and only the field behind one of them differs.
    source.table.update_schema().delete_column("old").commit()
    source.table.update_schema().add_column("old", LongType()).commit()
    write_pipeline(project, {"s": "raw.s"}, SYNC)
    assert "the schema of raw.s changed" in run_one(project)["reason"]
    assert_same_rows(tuples(project, "out.t"), [(1, None, None), (2, None, None)])


def test_a_promoted_source_column_is_promoted_in_the_target(project):
    source = Source(project, "raw.s", ("id", pa.int32())).append((1,))
    write_pipeline(project, {"s": "raw.s"}, SYNC, UPSERT | {"table": "out.u"})
    run(project)
    source.table.update_schema().update_column("id", LongType()).commit()
    Source(project, "raw.s", "id").overwrite((2**40,))
    run(project)
    assert tuples(project, "out.t") == tuples(project, "out.u") == [(2**40,)]


def test_a_dropped_column_that_the_query_needs_stops_the_run(project, source):
    write_pipeline(project, {"s": "raw.s"}, SYNC | {"sql": "SELECT id, v FROM s"})
    run(project)
    published = head(project, "out.t")
    source.table.update_schema().delete_column("v").commit()
    assert "p.yaml" in refusal(project)
    assert head(project, "out.t") == published
