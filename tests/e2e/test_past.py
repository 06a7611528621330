"""Looking back and going back: `history`, times in place of snapshots, backfills, waivers and rollbacks."""

import time
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, load
from tests.support.pipelines import Source, expire, refusal, run, run_one, tally, write_pipeline


def now():
    time.sleep(0.005)
    moment = datetime.now(UTC).isoformat()
    time.sleep(0.005)
    return moment


@pytest.mark.needs_history
def test_history_names_each_snapshots_run_and_a_time_stands_for_a_snapshot(project):
    source = Source(project, "raw.s", "id", "v").sync((1, 1), (2, 2))
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t"})
    before = now()
    first = project.run("run", "p.yaml", "--json").json["run_id"]
    between = now()
    source.sync((1, 5))
    run_one(project)
    project.run("rollback", "p.yaml")
    rows = project.run("history", "a.t", "--json").json_lines
    shown = [
        (row["operation"], row["pipeline"], row["added_rows"], row["deleted_rows"], row["total_rows"]) for row in rows
    ]
    assert shown == [("append", "p", 2, 0, 2), ("overwrite", "p", 1, 2, 1), ("overwrite", "p", 2, 1, 2)]
    assert (rows[0]["run_id"], rows[2]["note"]) == (first, f"rollback to run {first}, branch main")
    assert [row["snapshot_id"] for row in rows] == [
        str(entry.snapshot_id) for entry in project.catalog.load_table("a.t").history()
    ]

    assert project.scan("a.t", "--as-of", before) == []
    assert len(project.scan("a.t", "--as-of", rows[1]["time"])) == 1
    assert len(project.changes("a.t", "--from", between, "--to", rows[1]["time"])) == 3
    query = "SELECT count(*) AS n FROM old JOIN a.t USING (id)"
    assert project.arrow("sql", query, "--with", f"old=raw.s@{between}", "--as-of", rows[1]["time"]).to_pylist() == [
        {"n": 1}
    ]
    assert "a time such as" in project.run("scan", "a.t", "--as-of", "Tuesday", expect=2).stderr
    expire(project, "a.t")
    assert "has expired" in project.run("scan", "a.t", "--as-of", between, expect=2).stderr


def test_a_waived_audit_stops_the_next_run_again(project):
    source = Source(project, "raw.s", "id", "v").sync((1, -1))
    write_pipeline(
        project, {"s": "raw.s"}, {"table": "a.t", "audits": [{"name": "positive", "check": "v > 0"}, {"not_null": "v"}]}
    )
    assert "Did you mean 'positive'" in refusal(project, "--waive", "positiv")
    result = project.run("run", "p.yaml", "--json", "--waive", "positive").json
    assert [audit["outcome"] for audit in result["audits"]] == ["waived", "passed"]
    assert "waived" in project.run("status", "p.yaml", "--json").stdout
    assert "waived" in project.run("status", "p.yaml").stdout
    source.sync((1, -1), (2, 2))
    assert "positive" in refusal(project, expect=3)
    source.sync((1, -1), (2, None))
    assert "not_null" in refusal(project, "--waive", "positive", expect=3)


@pytest.mark.parametrize(("partitioning", "runs"), [("day", 4), ("month(day)", 2)])
def test_a_backfill_goes_partition_by_partition_and_carries_on(project, partitioning, runs):
    days = [
        date(2026, 1, 29),
        date(2026, 1, 30),
        date(2026, 1, 31),
        date(2026, 2, 1),
        date(2026, 2, 2),
        date(2026, 2, 3),
    ]
    Source(project, "raw.s", "id", ("day", pa.date32())).sync(*enumerate(days))

    def edit(sql, *audits):
        write_pipeline(
            project,
            {"s": "raw.s"},
            {"table": "a.t", "sql": sql, "partition_by": [partitioning], "audits": list(audits)},
        )

    edit("SELECT id, day, 0 AS v FROM s")
    run_one(project)
    edit("SELECT id, day, 1 AS v FROM s", {"check": "v = 0 OR id <> 3"})
    backfill = ("--from", "2026-01-30", "--to", "2026-02-02")
    refusal(project, *backfill, expect=3)
    assert_holds(project, "a.t", "id v", enumerate([0, 1, 1, 0, 0, 0]))
    edit("SELECT id, day, 1 AS v FROM s")
    assert "carries on from 2026-02-01" in project.run("run", "p.yaml", *backfill).stderr
    assert_holds(project, "a.t", "id v", enumerate([0, 1, 1, 1, 1, 0]))
    assert project.lake or len(project.run("history", "a.t", "--json").json_lines) == runs + 1
    assert not any("backfill" in name for name in project.catalog.load_table("a.t").properties)
    run_one(project)
    project.run("verify", "p.yaml")


def test_a_backfill_builds_a_new_table_and_needs_partitions_by_time(project):
    times = [datetime(2026, 3, day, 23, tzinfo=UTC) for day in (1, 2, 3)]
    Source(project, "raw.s", "id", ("seen", pa.timestamp("us", "UTC"))).sync(*enumerate(times))
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t"})
    assert "partitioned by time" in refusal(project, "--from", "2026-03-01", "--to", "2026-03-02")
    assert "before --from" in refusal(project, "--from", "2026-03-02", "--to", "2026-03-01")
    assert "--to" in refusal(project, "--from", "2026-03-02")
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t", "partition_by": ["hour(seen)"]})
    assert tally(run_one(project, "--from", "2026-03-01", "--to", "2026-03-02")) == ("recompute", 2, 0, 0)


@pytest.mark.needs_history
def test_a_rollback_keeps_what_someone_else_wrote_before_the_bad_run(project):
    source = Source(project, "raw.s", "id", "v").sync((1, 1))
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t", "identifier": ["id"], "sql": "FROM changes.s"})
    run_one(project)
    load(project, "a.t", "id,v\n9,9\n")
    source.sync((1, -1))
    run_one(project)
    project.run("rollback", "p.yaml")
    assert_holds(project, "a.t", "id v", [(1, 1), (9, 9)])


@pytest.mark.needs_history
@pytest.mark.parametrize("added", [{}, {"write": "append"}, {"sql": "FROM f"}, {"sql": "SELECT count(*) AS n FROM f"}])
def test_a_rollback_empties_a_target_that_the_bad_run_added(project, added):
    source = Source(project, "raw.s", "id", "v").sync((1, 1))
    project.write("in/0.csv", "id\n1\n")
    sources = {"s": "raw.s", "f": {"files": "in/*.csv"}}
    write_pipeline(project, sources, {"table": "a.t", "sql": "FROM s"})
    run_one(project)
    write_pipeline(project, sources, {"table": "a.t", "sql": "FROM s"}, {"table": "a.new", "sql": "FROM s"} | added)
    source.sync((1, 1), (2, 2))
    run(project)
    rows = project.rows("a.new")
    project.run("rollback", "p.yaml")
    assert (len(project.rows("a.t")), project.rows("a.new")) == (1, [])
    run(project, "--resume")
    assert sorted(project.rows("a.new"), key=str) == sorted(rows, key=str)


@pytest.mark.needs_history
def test_a_rollback_gives_an_adopted_target_its_own_rows_back(project):
    Source(project, "raw.s", "id").sync((1,))
    Source(project, "a.old", "id").append((7,))
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t"})
    run_one(project)
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t"}, {"table": "a.old", "write": "append"})
    run(project, "--adopt", "recompute")
    project.run("rollback", "p.yaml")
    assert_holds(project, "a.old", "id", [(7,)])
    assert "--adopt" in refusal(project, "--resume")


def test_every_failing_target_is_reported(project):
    Source(project, "raw.s", "id", "v").sync((1, -1), (2, -1))
    negative, repeated = {"audits": [{"check": "v > 0"}]}, {"sql": "SELECT v FROM s", "identifier": ["v"]}
    write_pipeline(
        project, {"s": "raw.s"}, {"table": "a.a"} | negative, {"table": "a.fine"}, {"table": "a.b"} | negative
    )
    assert all(table in refusal(project, expect=3) for table in ("a.a", "a.b"))
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.a"} | repeated, {"table": "a.b"} | negative)
    assert all(table in refusal(project) for table in ("a.a", "a.b"))
    write_pipeline(
        project,
        {"s": "raw.s"},
        {"table": "a.a", "sql": "SELECT one FROM s"},
        {"table": "a.b", "sql": "SELECT two FROM s"},
    )
    assert all(column in refusal(project) for column in ("one", "two"))
    assert project.tables() == ["raw.s"]
