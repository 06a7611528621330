"""`replay`: quarantined records go in exactly once, or stay."""

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds
from tests.support.pipelines import Source, run_one, write_pipeline

POSITIVE = [{"check": "v > 0", "on_fail": "quarantine"}]


def files(pattern="in/*.csv", **columns):
    return {"s": {"files": pattern, "on_error": "quarantine", "columns": {"id": "long", "v": "int"} | columns}}


def replay(project, *args, expect=0):
    return project.run("replay", "p.yaml", "--json", *args, expect=expect)


@pytest.mark.parametrize(
    "target",
    [
        {},
        {"identifier": ["id"]},
        {"identifier": ["id"], "sequence_by": "id"},
        {"write": "sync"},
        {"sql": "SELECT id, v FROM s"},
    ],
)
def test_a_record_that_now_fits_goes_in_once(project, target):
    write_pipeline(project, files(), {"table": "a.t"} | target)
    project.write("in/0.csv", "id,v\n1,1\n2,3000000000\n3,x\n")
    run_one(project)
    assert replay(project).json["targets"][0]["quarantined"] == 2
    write_pipeline(project, files(v="long"), {"table": "a.t"} | target)
    for _ in range(2):
        replay(project)
        assert_holds(project, "a.t", "id v", [(1, 1), (2, 3_000_000_000)])
        assert_holds(project, "a.t_quarantine", "line raw", [(4, b"3,x")])
    assert "replayed" in project.run("status", "p.yaml", "--json").stdout
    assert run_one(project)["inserted"] == 0


def test_where_chooses_among_records_and_parquet_rows_are_found_again(project):
    write_pipeline(project, files("in/*.parquet"), {"table": "a.t"})
    project.write("in/0.parquet", pa.table({"id": [1, 2, 3], "v": [1, 2**40, 2**41]}))
    run_one(project)
    write_pipeline(project, files("in/*.parquet", v="long"), {"table": "a.t"})
    assert "source, line, reason" in replay(project, "--where", "nope = 1", expect=2).stderr
    assert replay(project, "--where", "line = 3").json["replayed"] == 1
    assert_holds(project, "a.t", "id", [(1,), (3,)])
    assert_holds(project, "a.t_quarantine", "line", [(2,)])


def test_a_record_never_undoes_a_later_one(project):
    write_pipeline(project, files(), {"table": "a.t", "identifier": ["id"]})
    project.write("in/0.csv", "id,v\n1,3000000000\n2,3000000000\n3,3000000000\n")
    project.write("in/1.csv", "id,v\n3,3\n")
    run_one(project)
    project.write("in/2.csv", "id,v\n1,1\n")
    run_one(project)
    write_pipeline(project, files(v="long"), {"table": "a.t", "identifier": ["id"]})
    replay(project)
    assert_holds(project, "a.t", "id v", [(1, 1), (2, 3_000_000_000), (3, 3)])
    (doubtful,) = project.rows("a.t_quarantine")
    assert "may have been replaced" in doubtful["reason"]
    assert replay(project).json["replayed"] == 0


def test_a_file_that_is_gone_or_was_taken_again_is_not_replayed(project):
    write_pipeline(project, files(), {"table": "a.t"})
    for number in (1, 2):
        project.write(f"in/{number}.csv", f"id,v\n{number},1\n{number},3000000000\n")
    run_one(project)
    moved = (project.path / "in/2.csv").rename(project.path / "2.csv")
    write_pipeline(project, files(v="long"), {"table": "a.t"})
    assert "1 record of a.t cannot be read again" in replay(project).stderr
    moved.rename(project.path / "in/2.csv")
    run_one(project, "--full")
    assert replay(project).json["replayed"] == 0
    assert len(project.rows("a.t")) == 4


@pytest.mark.parametrize(
    "target",
    [
        {"identifier": ["id"]},
        {"write": "append"},
        {"write": "upsert", "identifier": ["id"]},
        {"identifier": ["id"], "sql": "FROM changes.s"},
        {"write": "append", "sql": "SELECT id, v FROM changes.s"},
    ],
)
def test_rows_that_failed_an_audit_go_in_once_it_is_eased(project, target):
    Source(project, "raw.s", "id", "v").sync((1, 1), (2, -2), (3, -30))
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.t", "audits": POSITIVE} | target)
    run_one(project)
    write_pipeline(
        project, {"s": "raw.s"}, {"table": "a.t", "audits": [{"check": "v > -10", "on_fail": "quarantine"}]} | target
    )
    for _ in range(2):
        replay(project)
        assert_holds(project, "a.t", "id", [(1,), (2,)])
        assert [b'"id":3' in row["raw"] for row in project.rows("a.t_quarantine")] == [True]


def test_a_replay_that_fails_or_is_rolled_back_leaves_the_records_in_quarantine(project):
    write_pipeline(project, files(), {"table": "a.t", "audits": POSITIVE})
    project.write("in/0.csv", "id,v\n1,1\n2,-2\n")
    run_one(project)
    before = project.rows("a.t_quarantine")
    write_pipeline(project, files(), {"table": "a.t", "audits": [{"check": "v > 0"}]})
    replay(project, expect=3)
    assert project.rows("a.t_quarantine") == before
    write_pipeline(project, files(), {"table": "a.t"})
    replay(project)
    assert (len(project.rows("a.t")), project.rows("a.t_quarantine")) == (2, [])
    project.run("rollback", "p.yaml")
    assert (len(project.rows("a.t")), project.rows("a.t_quarantine")) == (1, before)


def test_only_a_later_files_delete_keeps_a_row_out(project):
    target = {"table": "a.t", "identifier": ["id"]}
    write_pipeline(project, files(), target | {"audits": POSITIVE})
    project.write("in/0.csv", "id,v\n1,1\n2,-2\n3,-3\n")
    run_one(project)
    project.write("in/1.csv", "id,v,_change_type\n4,4,INSERT\n3,,DELETE\n")
    run_one(project)
    write_pipeline(project, files(), target)
    replay(project)
    assert_holds(project, "a.t", "id", [(1,), (2,), (4,)])


@pytest.mark.needs_history
@pytest.mark.parametrize("target", [{"write": "sync"}, {"identifier": ["id"]}, {}])
def test_a_replay_that_was_rolled_back_goes_in_once_when_repeated(project, target):
    target |= {"table": "a.t", "sql": "SELECT * FROM s"}
    write_pipeline(project, files(), target | {"audits": POSITIVE})
    project.write("in/0.csv", "id,v\n1,1\n2,3000000000\n3,-3\n")
    run_one(project)
    write_pipeline(project, files(v="long"), target)
    replay(project)
    project.run("rollback", "p.yaml")
    run_one(project, "--resume")
    replay(project)
    assert_holds(project, "a.t", "id", [(1,), (2,), (3,)])


@pytest.mark.parametrize("query", [{}, {"sql": "SELECT * FROM s"}])
def test_only_some_files_have_deletes(project, query):
    target = {"table": "a.t", "identifier": ["id"]} | query
    write_pipeline(project, files(), target)
    for number, text in enumerate(
        ["id,v\n1,1\n2,3000000000\n3,3000000000\n", "id,v,_change_type\n3,,DELETE\n", "id,v\n4,4\n"]
    ):
        project.write(f"in/{number}.csv", text)
        run_one(project)
    write_pipeline(project, files(v="long"), target)
    replay(project)
    assert_holds(project, "a.t", "id", [(1,), (2,), (4,)])
