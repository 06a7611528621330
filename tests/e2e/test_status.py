"""`floeline status`: lag, past runs and the last failure."""

import os
import time

import pytest

from tests.e2e.steps import load, run, write_pipeline
from tests.support.pipelines import Source, expire, head, roll_back

TARGET = {"table": "a.t", "identifier": ["id"], "audits": [{"name": "small", "check": "id < 100"}]}


def status(project, *args, expect=0, env=None):
    return project.run("status", "p.yaml", "--json", *args, expect=expect, env=env).json


def outcomes(report):
    return [past["outcome"] for past in report["runs"]]


def elsewhere(project):
    """The environment of another machine, which shares only the catalog."""
    return {"XDG_STATE_HOME": str(project.home / "elsewhere")}


@pytest.mark.needs_history
def test_lag_is_the_age_of_the_oldest_commit_not_taken(project):
    write_pipeline(project, TARGET)
    assert status(project)["sources"][0]["note"] == "not created yet"
    load(project, "raw.s", "id\n1\n")
    assert status(project)["state"] == "never_run"
    run(project)
    assert status(project, "--max-lag", "0s")["state"] == "up_to_date"

    first = int(load(project, "raw.s", "id\n2\n").json["targets"][0]["snapshot_id"])
    load(project, "raw.s", "id\n3\n")
    report = status(project, "--max-lag", "1h")
    committed_ms = project.catalog.load_table("raw.s").snapshot_by_id(first).timestamp_ms
    (source,) = report["sources"]
    assert (report["state"], source["pending"], source["unit"]) == ("behind", 2, "commit")
    assert source["lag_ms"] == report["measured_ms"] - committed_ms

    late = project.run("status", "--max-lag", "0s", expect=3)
    assert "2 commits waiting" in late.stdout and "--max-lag allows: p (s) by" in late.stderr


@pytest.mark.needs_staging
def test_compaction_is_not_lag_and_a_rollback_or_a_dropped_source_is(project):
    source = Source(project, "raw.s", "id").append((1,))
    first = source.head
    for number in range(2, 8):
        source.append((number,))
    write_pipeline(project, TARGET)
    run(project)
    taken = source.head
    project.run("maintain", "raw.s", "--only", "compact")
    assert source.head != taken and status(project, "--max-lag", "0s")["state"] == "up_to_date"

    roll_back(project, "raw.s", first)
    assert status(project)["state"] == "behind"
    project.catalog.drop_table("raw.s")
    report = status(project, "--max-lag", "1h", expect=2)
    assert report["state"] == "unknown" and report["sources"][0]["error"]["kind"] == "not_found"


def test_files_lag_from_their_arrival(project):
    write_pipeline(project, TARGET, sources={"s": {"files": "in/*.csv"}})
    project.write("in/1.csv", "id\n1\n")
    run(project)
    project.write("in/1.csv", "id\n1\n")
    project.write("in/header.csv", "id\n")
    assert status(project, "--max-lag", "0s")["state"] == "up_to_date"
    os.utime(project.write("in/2.csv", "id\n2\n"), (0, 0))
    (source,) = status(project, "--max-lag", "1d")["sources"]
    assert (source["pending"], source["unit"]) == (1, "file")


@pytest.mark.needs_history
def test_another_machine_sees_the_runs_and_the_failure(project):
    load(project, "raw.s", "id\n1\n", "--identifier", "id")
    write_pipeline(project, TARGET)
    first = run(project).json
    load(project, "raw.s", "id\n100\n")
    failures = [run(project, expect=3).json for _ in range(3)]

    report = status(project, env=elsewhere(project))
    assert report["state"] == "failing" and outcomes(report) == ["audit_failed"] * 3 + ["published"]
    assert [past["run_id"] for past in report["runs"]] == [past["run_id"] for past in [*failures[::-1], first]]
    assert report["last_failure"]["error"] == failures[-1]["error"]
    assert report["last_failure"]["audits"] == [
        {"table": "a.t", "name": "small", "outcome": "failed", "failing_rows": 1}
        | {"columns": ["id"], "sample": [["100"]]}
    ]
    assert report["runs"][-1]["stages"] == first["stages"] and report["runs"][-1]["inserted"] == 1
    assert "hint: Correct the source or the audit" in project.run("status").stdout

    load(project, "raw.s", "id\n2\n", "--write", "sync")
    run(project)
    run(project)
    report = status(project, "--runs", "2")
    assert report["state"] == "up_to_date" and outcomes(report) == ["published", "audit_failed"]
    assert "since put right" in project.run("status").stdout


def test_a_failure_passes_when_a_run_finds_nothing_to_do(project):
    write_pipeline(project, TARGET, sources={"s": {"files": "in/*.csv"}})
    project.write("in/1.csv", "id\n1\n")
    run(project)
    bad = project.write("in/2.csv", "id\nx\n")
    run(project, expect=2)
    bad.unlink()
    run(project)
    run(project)
    report = status(project)
    assert report["state"] == "up_to_date" and outcomes(report) == ["up_to_date", "failed", "published"]


@pytest.mark.embedded_only
def test_a_first_run_that_fails_is_noted_on_this_machine(project):
    load(project, "raw.s", "id\n100\n")
    write_pipeline(project, TARGET)
    run(project, expect=3)
    assert status(project)["state"] == "failing"
    assert status(project, env=elsewhere(project))["state"] == "never_run"
    load(project, "raw.s", "id\n1\n", "--write", "sync")
    run(project)
    assert outcomes(status(project)) == ["published"]


@pytest.mark.needs_staging
def test_staging_and_rollback_show(project):
    load(project, "raw.s", "id\n1\n")
    write_pipeline(project, TARGET)
    run(project)
    load(project, "raw.s", "id\n2\n")
    staged = run(project, "--stage").json["run_id"]
    report = status(project)
    assert (report["state"], report["targets"][0]["staged_run"]) == ("staged", staged)
    project.run("publish", "p.yaml")
    project.run("rollback", "p.yaml")
    report = status(project)
    assert report["state"] == "paused" and outcomes(report) == ["rolled_back", "published", "staged", "published"]
    assert "floeline run ./p.yaml --resume" in project.run("status").stdout


@pytest.mark.embedded_only
def test_records_are_optional_and_last_as_long_as_their_snapshots(project):
    write_pipeline(project, TARGET)
    ids = []
    for number in range(3):
        load(project, "raw.s", f"id\n{number}\n")
        ids.append(run(project).json["run_id"])
    history = project.warehouse / "a/t/_floeline/history"
    (history / f"{ids[1]}.json").write_text("{damaged")
    assert ["stages" in past for past in status(project)["runs"]] == [True, False, True]

    week_ago = time.time() - 7 * 86400
    for record in history.iterdir():
        os.utime(record, (week_ago, week_ago))
    expire(
        project, "a.t", keep=[project.catalog.load_table("a.t").snapshot_by_id(head(project, "a.t")).parent_snapshot_id]
    )
    project.run("maintain", "a.t", "--only", "orphans")
    assert {record.stem for record in history.iterdir()} == set(ids[1:])


@pytest.mark.embedded_only
def test_a_record_that_cannot_be_written_does_not_fail_the_run(project):
    load(project, "raw.s", "id\n1\n")
    write_pipeline(project, TARGET)
    project.write("warehouse/a/t/_floeline/history", "in the way")
    result = run(project)
    assert result.json["outcome"] == "published" and "does not affect the work" in result.stderr


def test_a_faulty_file_hides_no_other_pipeline(project):
    write_pipeline(project, TARGET)
    load(project, "raw.s", "id\n1\n")
    project.write("a.yaml", "sources: [")
    project.write("b.yaml", "sorces: {}")
    for flags, code in [((), 2), (("--max-lag", "0s"), 3)]:
        shown = project.run("status", *flags, expect=code)
        assert "p: never run" in shown.stdout
        assert shown.stderr.count("a.yaml") == shown.stderr.count("b.yaml") == 1
    project.run("run", ".", expect=2)
    project.write("p.yaml", "")
    assert "a.yaml" in project.run("status", expect=2).stderr
