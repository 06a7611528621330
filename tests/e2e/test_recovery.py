"""Running again is the whole recovery: after a kill, a race, a stop or a full disk."""

import os
import random
import resource
import signal
import subprocess
import time

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.steps import assert_holds, counts, load, metadata_locations, run, write_pipeline
from tests.support.project import BINARY, HANG_TIMEOUT_S

SEEDS = int(os.environ.get("FLOELINE_SEEDS", "3"))
MODES = ("sync", "upsert", "append")


def kill_while_writing(project, command, seed):
    """Kills the command once it has made a seeded number of files, which spreads kills over the steps of a commit."""

    def file_count():
        return sum(len(names) for _, _, names in os.walk(project.warehouse))

    chance = random.Random(f"{command} {seed}")
    goal = file_count() + chance.randint(1, 6)
    with project.start(*command) as process:
        while process.poll() is None and file_count() < goal:
            time.sleep(0.0005)
        time.sleep(chance.random() * 0.002)
        process.kill()


def batch(number):
    """Each batch changes two rows of the one before, and adds one."""
    return [(key, number) for key in range(number, number + 3)]


def as_csv(rows):
    return "id,n\n" + "".join(f"{key},{n}\n" for key, n in rows)


def after(mode, stored, rows):
    return {"sync": rows, "upsert": list(dict(stored + rows).items()), "append": stored + rows}[mode]


@pytest.mark.parametrize("mode", MODES)
def test_a_killed_load_run_again_gives_the_same_rows(project, mode):
    command = ("load", "a.t", "rows.csv", "--write", mode, *(("--identifier", "id") if mode != "append" else ()))
    stored = []
    for seed in range(SEEDS):
        project.write("rows.csv", as_csv(batch(seed)))
        expected = after(mode, stored, batch(seed))
        kill_while_writing(project, command, seed)
        if stored:
            assert sorted((row["id"], row["n"]) for row in project.rows("a.t")) in (sorted(stored), sorted(expected))
        project.run(*command)
        assert_holds(project, "a.t", "id n", stored := expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_killed_run_run_again_gives_the_same_rows(project, mode):
    target = {"table": "a.t", "write": mode, "audits": [{"check": "n >= 0"}]}
    target |= {"identifier": ["id"]} if mode != "append" else {}
    target |= {"sql": "FROM changes.s"} if mode == "upsert" else {}
    write_pipeline(project, target)
    stored = []
    for seed in range(SEEDS):
        load(project, "raw.s", as_csv(batch(seed)), "--write", mode, *(("--identifier", "id") * (mode != "append")))
        kill_while_writing(project, ("run", "p.yaml"), seed)
        run(project)
        assert_holds(project, "a.t", "id n", stored := after(mode, stored, batch(seed)))
        assert list(project.catalog.load_table("a.t").metadata.refs) == ["main"]


def test_racing_runs_apply_each_change_once(project):
    write_pipeline(project, {"table": "a.t", "write": "append", "audits": [{"check": "n >= 0"}]})
    stored = []
    for seed in range(SEEDS):
        load(project, "raw.s", as_csv(batch(seed)))
        racers = [project.start("run", "p.yaml") for _ in range(2)]
        outputs = [racer.communicate(timeout=HANG_TIMEOUT_S) for racer in racers]
        assert [racer.returncode for racer in racers] == [0, 0], outputs
        assert sum("published" in stdout for stdout, _ in outputs) == 1, outputs
        assert_holds(project, "a.t", "id n", stored := stored + batch(seed))


def test_sigterm_is_exit_4(project):
    load(project, "raw.s", as_csv(batch(0)))
    write_pipeline(project, {"table": "a.t"})
    with project.start("run", "p.yaml", "--follow") as process:
        try:
            assert "published" in process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(timeout=HANG_TIMEOUT_S) == 4
        finally:
            process.kill()
    assert run(project).json["outcome"] == "up_to_date"


@pytest.mark.embedded_only
@pytest.mark.parametrize("limit_bytes", [100, 3000, 8000])
def test_a_full_disk_leaves_the_table_as_it_was(project, limit_bytes):
    """The limits stop a data file, a manifest and the catalog's own file."""
    load(project, "a.t", as_csv(batch(0)), "--identifier", "id")
    before = metadata_locations(project)
    project.write("rows.csv", as_csv(batch(1)))
    command = [BINARY, "load", "a.t", "rows.csv"]

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))

    full = subprocess.run(command, cwd=project.path, env=project.env, preexec_fn=limit, capture_output=True, text=True)
    assert full.returncode == 4 and "warehouse/" in full.stderr, full.stderr
    assert "space" in full.stderr.partition("hint:")[2], full.stderr
    assert metadata_locations(project) == before
    assert counts(project.run(*command[1:], "--json")) == (1, 2, 0, 0)


def test_wide_results_stream_within_the_memory_limit(project):
    query = "SELECT repeat('x', 5000) || i AS text FROM range(200000) t(i)"
    project.run("sql", query, "--memory-limit", "512MB", "-o", "wide.parquet")
    assert pq.read_metadata(project.path / "wide.parquet").num_rows == 200_000


def test_a_query_is_stopped_where_duckdb_would_ignore_the_memory_limit(project):
    query = "SELECT count(text) AS n FROM (SELECT max(repeat('x', 5000) || i) AS text FROM range({}) t(i) GROUP BY i)"
    options = ("--memory-limit", "512MB", "--format", "csv")
    assert project.run("sql", query.format(10_000), *options).stdout.split() == ["n", "10000"]
    assert "outgrew the memory limit" in project.run("sql", query.format(500_000), *options, expect=4).stderr


@pytest.mark.no_cross_check
@pytest.mark.needs_staging
def test_rows_spill_past_the_memory_limit(project):
    query = "SELECT i % 150000 AS id, i AS seq, repeat('x', 200) || i AS text FROM range(200000) AS t(i)"
    project.write("rows.parquet", pa.table(duckdb.sql(query)))
    command = ("load", "a.t", "rows.parquet", "--identifier", "id", "--sequence-by", "seq", "--memory-limit", "16MB")
    assert "--spill-dir" in project.run(*command, "--spill-dir", "rows.parquet/spill", expect=2).stderr
    assert project.tables() == []

    project.run(*command, "--spill-dir", "spill")
    assert list((project.path / "spill").iterdir()) == []
    duckdb.register("stored", project.catalog.load_table("a.t").scan().to_arrow())
    right = "seq >= 50000 AND id = seq % 150000 AND text = repeat('x', 200) || seq"
    totals = duckdb.sql(f"SELECT count(*), count(DISTINCT id) FILTER ({right}) FROM stored")
    assert totals.fetchall() == [(150000, 150000)]
