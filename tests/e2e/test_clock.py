"""A target that depends on the time follows it, and one that only notes the time stays incremental."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from tests.support.pipelines import Source, head, refusal, run, run_one, tally, tuples, write_pipeline
from tests.support.rows import assert_same_rows, columns

STATE = "SELECT id, CASE WHEN due < now() THEN 'late' ELSE 'open' END AS state FROM s"


def march(day, hour=0):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


def at(day, hour=0):
    return "--at", march(day, hour).isoformat()


@pytest.fixture
def source(project):
    return Source(project, "raw.s", "id", ("due", pa.timestamp("us", "UTC"))).append((1, march(2)), (2, march(4)))


def declare(project, sql, **target):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "sql": sql, **target})


@pytest.mark.parametrize("target", [{}, {"identifier": ["id"]}, {"identifier": ["id"], "write": "upsert"}])
def test_a_value_computed_from_the_time_follows_it(project, source, target):
    declare(project, STATE, **target)
    run(project, *at(1))
    assert_same_rows(tuples(project, "out.t"), [(1, "open"), (2, "open")])
    assert "depend on the time, through now()" in run_one(project, *at(3))["reason"]
    assert_same_rows(tuples(project, "out.t"), [(1, "late"), (2, "open")])
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"

    before = head(project, "out.t")
    run(project, *at(3, 5))
    assert head(project, "out.t") == before
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1, "late"), (2, "late")])


@pytest.mark.parametrize("today", ["current_date", "now()::DATE"])
def test_the_date_recomputes_once_a_day(project, source, today):
    declare(project, f"SELECT id, {today} AS day FROM s", identifier=["id"])
    run(project, *at(1))
    source.append((3, march(9)))
    assert tally(run_one(project, *at(1, 23))) == ("incremental", 1, 0, 0)
    assert tally(run_one(project, *at(2))) == ("recompute", 0, 3, 0)
    assert {day for _, day in tuples(project, "out.t")} == {date(2026, 3, 2)}


def test_a_new_day_that_changes_no_row_is_remembered(project, source):
    declare(project, "FROM s WHERE due > current_date")
    run(project, *at(5))
    assert run_one(project, *at(6))["strategy"] == "recompute"
    assert run_one(project, *at(6, 1))["strategy"] == "incremental"


@pytest.mark.parametrize("identifier", [["id"], None])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, now() AS loaded FROM s",
        "WITH final AS (SELECT *, current_timestamp AS loaded FROM s) SELECT * FROM final",
        "SELECT id, now() AS loaded FROM s WHERE id < 2 UNION ALL SELECT id, now() FROM s WHERE id >= 2",
    ],
)
def test_a_stamp_says_when_its_row_was_last_written(project, source, sql, identifier):
    declare(project, sql, identifier=identifier)
    run(project, *at(1))
    assert project.run("run", "p.yaml", "--json", *at(2)).json["outcome"] == "up_to_date"
    source.append((3, march(9)))
    assert tally(run_one(project, *at(3))) == ("incremental", 1, 0, 0)
    assert tally(run_one(project, "--full", *at(4))) == ("recompute", 0, 0, 0)
    assert tally(run_one(project, "--where", "id = 1", *at(5)))[1:] == (0, 0, 0)
    assert_same_rows(columns(project.rows("out.t"), "id", "loaded"), [(1, march(1)), (2, march(1)), (3, march(3))])
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


@pytest.mark.parametrize(
    "target",
    [
        {"identifier": ["id", "loaded"]},
        {"partition_by": ["day(loaded)"]},
        {"identifier": ["id"], "sequence_by": "loaded"},
    ],
)
def test_the_time_in_a_key_or_a_partition_is_no_stamp(project, source, target):
    declare(project, "SELECT id, now() AS loaded FROM s", **target)
    run(project, *at(1))
    run(project, *at(2))
    assert_same_rows(tuples(project, "out.t"), [(1, march(2)), (2, march(2))])


@pytest.mark.parametrize("before", ["", ", due AS loaded"])
def test_a_new_stamp_is_given_to_every_row(project, source, before):
    declare(project, f"SELECT id{before} FROM s", identifier=["id"])
    run(project, *at(1))
    declare(project, "SELECT id, now() AS loaded FROM s", identifier=["id"])
    run(project, *at(7))
    declare(project, "SELECT id, now() AS loaded FROM s WHERE id > 0", identifier=["id"])
    run(project, *at(8))
    assert_same_rows(tuples(project, "out.t"), [(1, march(7)), (2, march(7))])


def test_a_row_that_is_quarantined_for_its_time_is_published_when_that_comes(project, source):
    declare(project, "FROM s", identifier=["id"], audits=[{"check": "due <= now()", "on_fail": "quarantine"}])
    run(project, *at(1))
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"
    assert project.run("run", "p.yaml", "--json", *at(1, 5)).json["outcome"] == "up_to_date"
    run(project, *at(3))
    assert tuples(project, "out.t") == [(1, march(2))]
    assert len(tuples(project, "out.t_quarantine")) == 1
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


def test_a_column_named_like_the_clock_is_a_column(project):
    source = Source(project, "raw.s", "id", "current_timestamp", "localtime").sync((1, 5, 6))
    declare(project, 'SELECT id, current_timestamp, "localtime" FROM s')
    run(project)
    source.sync((1, 7, 6))
    assert run_one(project)["strategy"] == "incremental"
    assert tuples(project, "out.t") == [(1, 7, 6)]


def test_targets_that_cannot_follow_the_clock_may_only_note_it(project, source):
    declare(project, STATE, write="append")
    assert "an append cannot change the rows" in refusal(project)
    declare(project, "SELECT id, due < now() AS late, _change_type FROM changes.s", identifier=["id"])
    assert "sees each row only once" in refusal(project)

    noted = "SELECT id, CASE WHEN id > 1 THEN coalesce(NULL, now()) END AS seen, _change_type FROM changes.s"
    declare(project, noted, identifier=["id"], table="out.noted")
    run(project, *at(1))
    assert_same_rows(tuples(project, "out.noted"), [(1, None), (2, march(1))])

    declare(project, "SELECT id, current_date AS day FROM s", write="append")
    run(project, *at(1))
    source.append((3, march(9)))
    run(project, *at(2))
    assert_same_rows(tuples(project, "out.t"), [(1, date(2026, 3, 1)), (2, date(2026, 3, 1)), (3, date(2026, 3, 2))])
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


@pytest.mark.parametrize(
    "audit",
    [
        {"freshness": {"column": "due", "max_age": "1d"}},
        {"sql": "FROM (SELECT max(due) AS newest FROM target) WHERE newest < now() - INTERVAL 1 DAY"},
    ],
)
def test_an_audit_of_the_time_fires_when_the_source_goes_silent(project, source, audit):
    declare(project, "FROM s", audits=[audit])
    run(project, *at(4))
    quiet = project.run("run", "p.yaml", "--json", *at(5)).json
    assert (quiet["outcome"], [audit["outcome"] for audit in quiet["audits"]]) == ("up_to_date", ["passed"])
    assert "Audit" in refusal(project, *at(5, 1), expect=3)

    declare(project, "FROM s", audits=[audit | {"on_fail": "warn"}])
    run(project, *at(5))
    assert "failed" in project.run("run", "p.yaml", *at(6)).stderr
    declare(project, "FROM s", audits=[audit])
    source.append((3, march(6)))
    assert tally(run_one(project, *at(6))) == ("incremental", 1, 0, 0)


@pytest.mark.local_only
def test_freshness_fires_when_no_file_comes(project):
    project.write("in/1.csv", "id,due\n1,2026-03-01T00:00:00Z\n")
    target = {"table": "out.t", "audits": [{"freshness": {"column": "due", "max_age": "1h"}}]}
    write_pipeline(project, {"f": {"files": "in/*.csv"}}, target)
    run(project, *at(1))
    assert "freshness" in refusal(project, *at(1, 2), expect=3)


def test_at_takes_a_date_or_a_time_and_no_other_text(project, source):
    declare(project, "SELECT id, now()::VARCHAR AS time FROM s WHERE id = 1")
    for text, time in [("2026-03-01", "2026-03-01 00:00:00+00"), ("2026-03-01T03:00+02:00", "2026-03-01 01:00:00+00")]:
        run(project, "--at", text)
        assert tuples(project, "out.t") == [(1, time)]
    assert "a time such as" in project.run("run", "p.yaml", "--at", "yesterday", expect=2).stderr
    project.run("run", "p.yaml", "--follow", *at(1), expect=2)
