"""Folders of pipelines, --follow, and the commands that check a pipeline: plan, verify and test."""

import json
import threading

import pytest

from tests.support.pipelines import Source, refusal, run, tuples, write_pipeline
from tests.support.project import HANG_TIMEOUT_S
from tests.support.rows import assert_same_rows

pytestmark = pytest.mark.no_cross_check


@pytest.fixture
def source(project):
    return Source(project, "raw.s", "id", "v").append((1, 10), (2, 20))


def write_chain(project, **first):
    """Their names sort against their order."""
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.first", **first}, name="c", folder="all")
    write_pipeline(project, {"s": "out.first"}, {"table": "out.second"}, name="b", folder="all")
    write_pipeline(project, {"s": "out.second"}, {"table": "out.third"}, name="a", folder="all")
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.apart"}, name="d", folder="all")


def outcomes(result):
    return [(line["pipeline"], line["outcome"]) for line in result.json_lines]


def files_of(project):
    return {file: file.read_bytes() for file in project.warehouse.rglob("*") if file.is_file()}


def test_a_folder_runs_in_dependency_order(project, source):
    write_chain(project)
    assert outcomes(project.run("run", "all", "--json")) == [(name, "published") for name in "cbad"]
    source.overwrite((2, 21))
    results = project.run("run", "all", "--json").json_lines
    assert {result["targets"][0]["strategy"] for result in results} == {"incremental"}
    assert tuples(project, "out.third") == [(2, 21)]


def test_a_failure_holds_back_only_what_depends_on_it(project, source):
    write_chain(project, audits=[{"check": "v < 20"}])
    result = project.run("run", "all", "--json", expect=3)
    assert outcomes(result) == [("c", "audit_failed"), ("b", "failed"), ("a", "failed"), ("d", "published")]
    assert result.json_lines[1]["error"]["message"] == "b was not run, because c did not finish"


def test_a_cycle_is_refused_before_anything_runs(project, source):
    write_chain(project)
    write_pipeline(project, {"s": "out.third"}, {"table": "out.first"}, name="c", folder="all")
    assert "a reads from b reads from c reads from a" in refusal(project, path="all")
    assert project.tables() == ["raw.s"]


def test_follow_publishes_what_arrives_until_it_is_stopped(project, source):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t"})
    with project.start("run", "p.yaml", "--json", "--follow", "--interval", "20ms") as process:
        watchdog = threading.Timer(HANG_TIMEOUT_S, process.kill)
        watchdog.start()
        try:
            assert json.loads(process.stdout.readline())["targets"][0]["inserted"] == 2
            source.append((3, 30))
            (target,) = json.loads(process.stdout.readline())["targets"]
            assert (target["strategy"], target["inserted"]) == ("incremental", 1)
            process.terminate()
            assert process.wait() == 4
        finally:
            watchdog.cancel()
            process.kill()
    assert_same_rows(tuples(project, "out.t"), [(1, 10), (2, 20), (3, 30)])


def test_plan_says_what_run_will_do_and_writes_nothing(project, source):
    top = {"table": "out.top", "sql": "SELECT id, rank() OVER (ORDER BY v) AS place FROM s"}
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "sql": "SELECT id, sum(v) AS v FROM s GROUP BY id"}, top)
    before = files_of(project)
    first, _ = project.run("plan", "p.yaml", "--json").json["targets"]
    assert (first["creates_table"], first["reason"]) == (True, "this is the first run")
    assert files_of(project) == before

    run(project)
    offset = source.head
    source.append((3, 30))
    before = files_of(project)
    grouped, ranked = project.run("plan", "p.yaml", "--json").json["targets"]
    text = project.run("plan", "p.yaml").stdout
    assert "aggregate: added to each group's stored parts (2 rows stored)" in text
    assert "to make it incremental: " in text
    assert files_of(project) == before

    (read,) = grouped["sources"]
    assert (read["read"], read["files"], read["scope"]) == ("changes", 1, ["id"])
    assert (read["from_snapshot_id"], read["to_snapshot_id"]) == (str(offset), str(source.head))
    assert (ranked["sources"][0]["read"], ranked["sources"][0]["files"]) == ("whole", 2)
    assert "window" in ranked["reason"]
    assert "Partition every window" in ranked["remedy"]
    assert [target["strategy"] for target in run(project).values()] == [grouped["strategy"], ranked["strategy"]]


def test_plan_goes_on_past_tables_that_earlier_pipelines_will_create(project, source):
    write_chain(project)
    targets = [line["targets"][0] for line in project.run("plan", "all", "--json").json_lines]
    assert [target["strategy"] for target in targets] == ["recompute", "waiting", "waiting", "recompute"]
    line = "out.second: waiting, because out.first does not exist until the pipeline c has run"
    assert line in project.run("plan", "all").stdout
    assert "out.first" in project.run("plan", "all/b.yaml", expect=2).stderr


def test_verify_compares_at_the_published_offsets(project, source):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "identifier": ["id"]})
    assert "has not published" in project.run("verify", "p.yaml", expect=2).stderr
    run(project)
    source.append((3, 30))
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"

    Source(project, "out.t", "id", "v").sync((2, 99), (8, 80), (9, 90))
    (target,) = project.run("verify", "p.yaml", "--json", expect=3).json["targets"]
    assert (target["missing"], target["different"], target["extra"]) == (1, 1, 2)


def test_verify_allows_for_time_stamps_and_quarantine(project, source):
    target = {"table": "out.t", "identifier": ["id"], "audits": [{"check": "v > 0", "on_fail": "quarantine"}]}
    write_pipeline(project, {"s": "raw.s"}, target | {"sql": "SELECT *, now() AS loaded FROM s"})
    run(project)
    source.overwrite((1, -1), (2, 20), (3, -3), (4, 40))
    assert run(project)["out.t"]["quarantined"] == 2
    project.run("verify", "p.yaml")
    write_pipeline(project, {"s": "raw.s"}, target | {"sql": "SELECT id, v * 2 AS v, now() AS loaded FROM s"})
    assert project.run("verify", "p.yaml", "--json", expect=3).json["targets"][0]["different"] == 2


def test_verify_does_not_pass_what_it_cannot_recompute(project, source):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "sql": "FROM changes.s"})
    run(project)
    assert "cannot be verified" in project.run("verify", "p.yaml", expect=2).stdout


FIXTURES = """
    name: p
    sources:
      s: {table: raw.s}
    targets:
      - table: out.t
        sql: SELECT k, sum(v) AS total FROM s GROUP BY k
        identifier: [k]
        audits: [{name: positive, check: total > 0}]
    tests:
      - name: follows changes
        steps:
          - given: {s: [{k: a, v: 1}, {k: a, v: 2}, {k: b, v: 5}]}
            expect: [{k: a, total: 3}, {k: b, total: 5}]
          - given: {s: [{k: a, v: 1}]}
            expect: [{k: a, total: TOTAL}]
          - given: {s: []}
            expect: []
      - name: starts empty
        given: {s: {rows: [], columns: {k: string, v: long}}}
        expect: []
      - name: refuses debts
        given: {s: [{k: a, v: DEBT}]}
        expect_audit_failure: positive
"""


def test_fixtures_run_apart_from_the_catalog(project):
    project.write("p.yaml", FIXTURES.replace("TOTAL", "1").replace("DEBT", "-1"))
    assert [line["outcome"] for line in project.run("test", "p.yaml", "--json").json_lines] == ["passed"] * 3
    assert not project.warehouse.exists()


def test_fixtures_that_fail_say_how(project):
    project.write("p.yaml", FIXTURES.replace("TOTAL", "7").replace("DEBT", "1"))
    rows, _, audit = (line.get("failure") for line in project.run("test", "p.yaml", "--json", expect=3).json_lines)
    assert rows.startswith("Step 2: ")
    assert "1 row missing" in rows
    assert "1 row not expected" in rows
    assert audit == "The audit positive should have stopped the run, but it passed."
