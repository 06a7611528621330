"""When a run may trust its target, and how --full, --where and --adopt mend one that it may not."""

import os

import pyarrow as pa
import pytest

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
from tests.support.table_files import local

pytestmark = pytest.mark.no_cross_check

ID = pa.field("id", pa.int64(), nullable=False)
LOG = {"sql": "SELECT id, v FROM changes.s", "identifier": None}

pyiceberg_writes_the_target = pytest.mark.skipif(
    os.environ.get("FLOELINE_TEST_FORMAT") == "3", reason="PyIceberg cannot write to a v3 table"
)


@pytest.fixture
def source(project):
    return Source(project, "raw.s", ID, "v").append((1, 10), (2, 20), (3, 30))


@pytest.fixture
def target(project):
    return Source(project, "out.t", ID, "v")


def declare(project, name="p", **settings):
    settings = {"table": "out.t", "identifier": ["id"], "sql": "FROM s"} | settings
    write_pipeline(project, {"s": "raw.s"}, {key: value for key, value in settings.items() if value}, name=name)


def assert_rows(project, *rows):
    __tracebackhide__ = True
    assert_same_rows(tuples(project, "out.t"), rows)


def test_a_changed_query_is_noticed_and_a_reformatted_one_is_not(project, source):
    declare(project, sql="SELECT id, v FROM s WHERE v > 10")
    run(project)
    declare(project, sql="select id,\n  v -- the value\nfrom s where (v>10);")
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    declare(project, sql="SELECT id, v FROM s WHERE v < 30")
    result = run_one(project)
    assert tally(result) == ("recompute", 1, 0, 1)
    assert "query" in result["reason"]


def test_full_publishes_only_the_difference(project, source):
    declare(project)
    published = run_one(project)["snapshot_id"]
    result = run_one(project, "--full")
    assert (tally(result), result["snapshot_id"]) == (("recompute", 0, 0, 0), published)
    source.overwrite((1, 10), (2, 21))
    assert tally(run_one(project, "--full")) == ("recompute", 0, 1, 1)


@pytest.mark.parametrize("option", [["--full"], ["--where", "id = 1"]])
def test_only_a_sync_target_can_be_recomputed(project, source, option):
    declare(project, write="upsert")
    assert "recompute a sync target" in refusal(project, *option)


@pytest.mark.parametrize("identifier", [["id"], None])
def test_where_recomputes_a_part_and_the_next_run_the_rest(project, source, identifier):
    declare(project, identifier=identifier)
    run(project)
    declare(project, identifier=identifier, sql="SELECT id, v + 10 AS v FROM s")
    # Row 1 moves into the predicate, and row 2 out of it.
    run(project, "--where", "v = 20")
    assert_rows(project, *([(1, 20), (2, 30), (3, 30)] if identifier else [(1, 10), (1, 20), (3, 30)]))
    assert run_one(project)["strategy"] == "recompute"
    assert_rows(project, (1, 20), (2, 30), (3, 40))


@pytest.mark.parametrize("identifier", [["id"], None])
def test_where_takes_pending_changes_along(project, source, identifier):
    declare(project, identifier=identifier)
    run(project)
    source.overwrite((1, 11), (2, 20), (4, 40))
    run(project, "--where", "id <= 2")
    assert_rows(project, (1, 11), (2, 20), (4, 40))
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"


def test_where_tells_apart_rows_that_sql_holds_equal(project):
    rows = [(0.0,), (-0.0,), (float("nan"),)]
    Source(project, "raw.s", ("x", pa.float64())).append(*rows)
    declare(project, identifier=None)
    run(project)
    run(project, "--where", "true")
    assert_rows(project, *rows)


def test_a_wrong_predicate_is_named(project, source):
    declare(project)
    assert "--where" in refusal(project, "--where", "id =")
    assert "nope" in refusal(project, "--where", "nope = 1")


@pyiceberg_writes_the_target
def test_rows_that_others_change_are_repaired_by_the_next_run(project, source, target):
    declare(project)
    run(project)
    target.overwrite((1, 10), (1, 10), (2, 99), (9, 90))
    assert "someone else" in run_one(project)["reason"]
    assert_rows(project, (1, 10), (2, 20), (3, 30))
    source.append((4, 40))
    assert tally(run_one(project)) == ("incremental", 1, 0, 0)


@pytest.mark.parametrize(
    ("write", "rows"),
    [
        ("sync", []),
        ("upsert", [(9, 90)]),
        ("append", [(9, 90), (2, 99)]),
    ],
)
def test_adopt_recompute(project, source, target, write, rows):
    target.append((1, 10), (2, 99), (9, 90))
    declare(project, write=write)
    assert "holds rows that this pipeline did not publish" in refusal(project)
    run(project, "--adopt", "recompute")
    assert project.run("run", "p.yaml", "--json", "--adopt", "recompute").json["outcome"] == "up_to_date"
    assert_rows(project, (1, 10), (2, 20), (3, 30), *rows)


@pytest.mark.parametrize("write", ["sync", "append"])
@pytest.mark.needs_history
def test_adopt_at_a_snapshot_goes_on_from_there(project, source, target, write):
    target.append((1, 99))
    choice = f"s={source.head}"
    source.append((4, 40))
    declare(project, write=write)
    assert tally(run_one(project, "--adopt", choice)) == ("incremental", 1, 0, 0)
    assert project.run("run", "p.yaml", "--json", "--adopt", choice).json["outcome"] == "up_to_date"
    assert_rows(project, (1, 99), (4, 40))


@pytest.mark.needs_history
def test_adopting_at_too_early_a_snapshot_makes_no_duplicates(project, target):
    source = Source(project, "raw.s", "id", "v").sync((1, 10))
    early = source.head
    source.sync((1, 11), (2, 20))
    target.append((1, 11), (2, 20))
    declare(project)
    run(project, "--adopt", f"s={early}")
    assert_rows(project, (1, 11), (2, 20))


def test_an_adopted_row_that_was_wrong_is_still_found_by_later_runs(project, target):
    source = Source(project, "raw.s", "id", "v").sync((1, 10))
    target.append((1, 999))
    declare(project)
    run(project, "--adopt", f"s={source.head}")
    source.sync((1, 11))
    run(project)
    assert_rows(project, (1, 11))


@pytest.mark.parametrize(
    ("choice", "message"),
    [("s=1", "has no snapshot 1"), ("z=1", "is none of"), ("sure", "is none of"), ("mirror", "has no mirror")],
)
def test_wrong_adoptions_are_refused(project, source, target, choice, message):
    target.append((1, 99))
    declare(project)
    assert message in refusal(project, "--adopt", choice)


@pytest.mark.parametrize(("first", "second"), [("sync", "upsert"), ("upsert", "sync")])
def test_a_sync_target_has_one_pipeline(project, source, first, second):
    declare(project, write=first)
    run(project)
    declare(project, name="rival", write=second)
    assert "the pipeline p writes to it too" in refusal(project, path="rival.yaml")
    run(project, "--adopt", "recompute", path="rival.yaml")
    assert "the pipeline rival writes to it too" in refusal(project)


@pytest.mark.parametrize("settings", [{}, LOG], ids=["sync", "append"])
@pyiceberg_writes_the_target
@pytest.mark.needs_history
def test_a_rollback_of_the_target_takes_its_offsets_back(project, source, settings):
    declare(project, **settings)
    run(project)
    earlier = head(project, "out.t")
    source.append((4, 40))
    run(project)
    roll_back(project, "out.t", earlier)
    assert tally(run_one(project)) == ("incremental", 1, 0, 0)
    assert_rows(project, (1, 10), (2, 20), (3, 30), (4, 40))


def expire_as_java_does(project, name):
    """Java leaves the id of an expired parent in its child, and PyIceberg erases it."""
    parent = project.catalog.load_table(name).current_snapshot().parent_snapshot_id
    expire(project, name)
    table = project.catalog.load_table(name)
    snapshot = table.current_snapshot().model_copy(update={"parent_snapshot_id": parent})
    metadata = table.metadata.model_copy(update={"snapshots": [snapshot]})
    project.write(local(table.metadata_location), metadata.model_dump_json())


@pytest.mark.parametrize("settings", [{}, LOG], ids=["sync", "append"])
@pyiceberg_writes_the_target
@pytest.mark.embedded_only
def test_the_mirror_is_trusted_when_it_names_the_parent_of_the_oldest_snapshot(project, source, settings):
    declare(project, **settings)
    run(project)
    table = project.catalog.load_table("out.t")
    table.append(table.schema().as_arrow().empty_table())
    expire_as_java_does(project, "out.t")
    source.append((4, 40))
    assert tally(run_one(project)) == ("incremental", 1, 0, 0)


def hide_the_state(project):
    table = project.catalog.load_table("out.t")
    for _ in range(2):
        table.append(table.schema().as_arrow().empty_table())
    expire_as_java_does(project, "out.t")


@pyiceberg_writes_the_target
def test_a_sync_target_recomputes_when_the_mirror_may_hide_a_rollback(project, source):
    declare(project)
    run(project)
    earlier = head(project, "out.t")
    source.append((4, 40))
    run(project)
    roll_back(project, "out.t", earlier)
    hide_the_state(project)
    result = run_one(project)
    assert tally(result) == ("recompute", 1, 0, 0)
    assert "expired or was rolled back" in result["reason"]


@pyiceberg_writes_the_target
def test_other_targets_leave_a_doubtful_mirror_to_the_user(project, source):
    declare(project, **LOG)
    run(project)
    hide_the_state(project)
    source.append((4, 40))
    assert "--adopt mirror" in refusal(project)
    assert tally(run_one(project, "--adopt", "mirror")) == ("incremental", 1, 0, 0)
    assert project.run("run", "p.yaml", "--json", "--adopt", "mirror").json["outcome"] == "up_to_date"
