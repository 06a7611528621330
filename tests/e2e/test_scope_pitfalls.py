"""Each rule of scope, with the smallest history that goes wrong without it."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from tests.support import delta_state
from tests.support.pipelines import Source, refusal, run, run_one, tally, tuples, write_pipeline
from tests.support.rows import assert_same_rows
from tests.support.table_files import local

pytestmark = pytest.mark.no_cross_check


def start(project, sources, sql, **target):
    delta_state.forbid(project, "out.t")
    write_pipeline(
        project,
        {source.name.split(".")[1]: source.name for source in sources},
        {"table": "out.t", "sql": sql, **target},
    )
    run(project)


def assert_run(project, strategy, rows):
    __tracebackhide__ = True
    result = run_one(project)
    assert_same_rows(tuples(project, "out.t"), rows)
    assert result["strategy"] == strategy
    return result


@pytest.mark.parametrize("identifier", [{}, {"identifier": ["id"]}], ids=["multiset", "identifier"])
def test_passes_neither_repeat_nor_delete_each_others_rows(project, identifier):
    videos = Source(project, "raw.videos", "id", "channel", "views").append((1, 7, 0), (2, 7, 0), (3, 8, 0))
    channels = Source(project, "raw.channels", "channel", "region").append((7, 70), (8, 80))
    start(project, [videos, channels], "FROM videos JOIN channels USING (channel)", **identifier)
    # Video 1 is within both passes, 2 moves out of the second, and 3 into it.
    videos.overwrite((1, 7, 1), (2, 8, 0), (3, 7, 0))
    channels.overwrite((7, 71), (8, 80))
    assert_run(project, "incremental", [(1, 7, 1, 71), (2, 8, 0, 80), (3, 7, 0, 71)])


def test_every_pass_sees_the_other_sources_whole_and_new(project):
    videos = Source(project, "raw.videos", "id", "channel").append((1, 7), (2, 8))
    channels = Source(project, "raw.channels", "channel", "region").append((7, 70), (8, 80))
    start(project, [videos, channels], "FROM videos JOIN channels USING (channel)", identifier=["id"])
    videos.append((3, 9))
    channels.overwrite((7, 71), (8, 80), (9, 90))
    assert_run(project, "incremental", [(1, 7, 71), (2, 8, 80), (3, 9, 90)])


@pytest.mark.parametrize("key", ["k", "k + 1"])
def test_null_is_a_scope_value(project, key):
    source = Source(project, "raw.s", "k", "v").append((None, 1), (None, 2))
    start(project, [source], f"SELECT {key} AS key, sum(v) AS total FROM s GROUP BY 1")
    source.append((None, 4))
    assert_run(project, "incremental", [(None, 7)])


def test_an_identifier_stored_outside_the_scope_is_a_duplicate(project):
    source = Source(project, "raw.s", "k", "v").append((1, 10))
    start(project, [source], "SELECT k, max(v) AS top FROM s GROUP BY k", identifier=["top"])
    source.append((2, 10))
    assert "1 identifier has more than one row" in refusal(project)
    assert tuples(project, "out.t") == [(1, 10)]


def test_a_declared_identifier_does_not_make_after_images_enough(project):
    source = Source(project, "raw.s", pa.field("id", pa.int64(), nullable=False), "v")
    with source.table.update_schema() as update:
        update.set_identifier_fields("id")
    start(project, [source.append((1, 10))], "SELECT id, sum(v) AS total FROM s GROUP BY id")
    source.append((1, 20))
    assert_run(project, "incremental", [(1, 30)])


def test_after_images_need_uniqueness_at_both_ends(project):
    source = Source(project, "raw.s", pa.field("id", pa.int64(), nullable=False), "v").sync((1, 10))
    start(project, [source], "SELECT id, sum(v) AS total FROM s GROUP BY id")
    source.append((1, 20))
    assert_run(project, "incremental", [(1, 30)])
    source.sync((1, 10))
    assert_run(project, "incremental", [(1, 10)])


def test_after_images_need_the_identifier_in_the_scope(project):
    source = Source(project, "raw.s", "id", "k").sync((1, 7), (2, 7))
    start(project, [source], "SELECT k, count(*) AS n FROM s GROUP BY k")
    source.sync((1, 7), (2, 7), (3, 7))
    assert_run(project, "incremental", [(7, 3)])


def test_after_images_spare_the_scan_of_a_unique_source(project):
    source = Source(project, "raw.s", "id", "v").sync((1, 10), (3, 30))
    start(project, [source], "FROM s", identifier=["id"])
    (task,) = source.table.scan().plan_files()
    source.sync((1, 10), (2, 20), (3, 30))
    project.write(local(task.file.file_path), b"must not be read")
    assert_run(project, "incremental", [(1, 10), (2, 20), (3, 30)])


def test_with_a_sequence_the_scope_lies_within_the_identifier(project):
    source = Source(project, "raw.s", "event", "id", "version").sync((1, 7, 1), (2, 7, 2))
    start(project, [source], "FROM s", identifier=["id"], sequence_by="version")
    # The runner-up did not change, and its sequence value is less than the stored one, which a sync ignores.
    source.sync((1, 7, 1))
    assert_run(project, "incremental", [(1, 7, 1)])


def test_with_a_sequence_and_no_scope_in_the_identifier_it_recomputes(project):
    source = Source(project, "raw.s", "k", "id").append((1, 7), (2, 7))
    start(project, [source], "SELECT k, max(id) AS id FROM s GROUP BY k", identifier=["id"], sequence_by="k")
    source.overwrite((1, 7))
    assert "sequence_by" in assert_run(project, "recompute", [(1, 7)])["reason"]


def test_with_quarantine_the_scope_lies_within_the_identifier(project):
    source = Source(project, "raw.s", "k", "id", "v").append((1, 7, 0))
    audit = {"check": "v >= 0", "on_fail": "quarantine"}
    start(
        project, [source], "SELECT k, max(id) AS id, min(v) AS v FROM s GROUP BY k", identifier=["id"], audits=[audit]
    )
    # The published version stays under k = 1, where no later change to the source would look for it.
    source.overwrite((2, 7, -1))
    run(project)
    assert tuples(project, "out.t") == [(1, 7, 0)]
    source.overwrite((3, 8, 0))
    assert "quarantin" in assert_run(project, "recompute", [(3, 8, 0)])["reason"]


def test_a_withheld_update_is_found_in_its_old_partition(project):
    source = Source(project, "raw.s", "id", "v").sync((1, 5))
    start(project, [source], "FROM s", identifier=["id"], audits=[{"check": "v >= 0", "on_fail": "quarantine"}])
    source.sync((1, -1))
    assert_run(project, "incremental", [(1, 5)])
    source.sync((1, 6))
    assert_run(project, "incremental", [(1, 6)])


def test_the_null_supplying_side_of_a_join_is_no_scope(project):
    videos = Source(project, "raw.videos", "id", "channel").append((1, 7))
    channels = Source(project, "raw.channels", "channel").append((8,))
    start(
        project, [videos, channels], "SELECT id, c.channel FROM videos v LEFT JOIN channels c ON v.channel = c.channel"
    )
    channels.append((7,))
    (target,) = project.run("plan", "p.yaml", "--json").json["targets"]
    assert [source["name"] for source in target["sources"] if source.get("scope")] == ["videos"]
    run(project)
    assert tuples(project, "out.t") == [(1, 7)]


def test_the_scope_of_an_expression_is_its_value(project):
    source = Source(project, "raw.s", ("seen", pa.timestamp("us")))
    source.append((datetime(2026, 1, 1, 0),)).append((datetime(2026, 1, 1, 23),))
    start(project, [source], "SELECT seen::DATE AS day, count(*) AS n FROM s GROUP BY 1")
    source.append((datetime(2026, 1, 1, 12),))
    assert_run(project, "incremental", [(datetime(2026, 1, 1).date(), 3)])


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT DISTINCT ON (v > 0) k FROM s ORDER BY v DESC", [(2,)]),
        ("SELECT k FROM s WHERE v = (SELECT max(v) FROM s)", [(2,)]),
        ("SELECT k, count(*) OVER () AS n FROM s", [(1, 2), (2, 2)]),
    ],
    ids=["distinct_on", "subquery", "window"],
)
def test_a_column_that_passes_through_is_not_thereby_a_scope(project, sql, rows):
    source = Source(project, "raw.s", "k", "v").append((1, 1))
    start(project, [source], sql)
    source.append((2, 2))
    assert_run(project, "recompute", rows)


def test_a_failure_on_a_partial_group_outside_the_scope_is_no_failure(project):
    videos = Source(project, "raw.videos", "id").append((1,), (2,))
    likes = Source(project, "raw.likes", "id").append((1,), (2,))
    sql = """SELECT id, CASE WHEN count(l.id) = 0 THEN error('no likes') ELSE count(*) END AS n
             FROM videos LEFT JOIN likes l USING (id) GROUP BY id"""
    start(project, [videos, likes], sql)
    likes.append((1,))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1, 2), (2, 1)])


def test_the_time_is_one_value_throughout_a_run(project):
    source = Source(project, "raw.s", "id").append((1,))
    start(project, [source], "SELECT id, now() AS a, current_timestamp AS b, current_date AS day FROM s")
    ((_, a, b, day),) = tuples(project, "out.t")
    assert a == b
    # The run's time has whole milliseconds, and DuckDB's own clock has not.
    assert a.microsecond % 1000 == 0
    assert day == a.astimezone(UTC).date()


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT id FROM s WHERE seen < now()", "now()"),
        ("SELECT id, seen <= current_timestamp AS past FROM s WHERE past", "current_timestamp"),
        ("SELECT id FROM s WHERE random() < 2", "random()"),
    ],
)
def test_the_time_elsewhere_and_randomness_recompute_on_every_run(project, sql, cause):
    source = Source(project, "raw.s", "id", ("seen", pa.timestamp("us"))).append((1, datetime(2000, 1, 1)))
    start(project, [source], sql)
    result = run_one(project)
    assert tally(result) == ("recompute", 0, 0, 0)
    assert cause in result["reason"]


def test_an_upsert_that_depends_on_the_time_recomputes_and_an_append_is_refused(project):
    source = Source(project, "raw.s", "id", ("seen", pa.timestamp("us"))).append((1, datetime(2000, 1, 1)))
    target = {"table": "out.t", "sql": "SELECT id FROM s WHERE seen < now()"}
    write_pipeline(project, {"s": source.name}, target | {"write": "append"})
    assert "rows depend on the time" in refusal(project)
    start(project, [source], target["sql"], write="upsert", identifier=["id"])
    assert tally(run_one(project)) == ("recompute", 0, 0, 0)


def test_days_are_those_of_utc_in_any_time_zone(project):
    source = Source(project, "raw.s", ("seen", pa.timestamp("us", "UTC"))).append(
        (datetime(2026, 1, 1, 23, tzinfo=UTC),)
    )
    start(project, [source], "SELECT seen::DATE AS day, count(*) AS n FROM s GROUP BY 1")
    source.append((datetime(2026, 1, 1, 1, tzinfo=UTC),))
    project.run("run", "p.yaml", env={"TZ": "Asia/Tokyo"})
    assert tuples(project, "out.t") == [(datetime(2026, 1, 1).date(), 2)]
