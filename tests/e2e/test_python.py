"""The Python package, in scripts of its own."""

import signal

import pytest

from tests.e2e.steps import assert_holds
from tests.support.pipelines import Source, run_one, write_pipeline
from tests.support.processors import finish, needs_python, run_script, start_script, write_processor

pytestmark = [needs_python, pytest.mark.embedded_only]

WAITING = """
    import os, sys, time

    def f(s):
        while not os.path.exists("go"):
            os.write(1, b"waiting\\n")
            time.sleep(1000)
        return s
"""


@pytest.fixture
def source(project):
    return Source(project, "raw.s", "id", "v").sync((1, 10), (2, 20))


def test_a_run_takes_its_time(project, source):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "sql": "SELECT year(now()) AS year FROM s WHERE id = 1"})
    run_script(
        project, "import datetime; floeline.run('p.yaml', at=datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC))"
    )
    assert_holds(project, "out.t", "year", [(2001,)])


def test_loading_and_reading(project):
    project.write("-more.csv", "id,v\n2,21\n3,30\n")
    script = """
        import duckdb

        first = floeline.load("raw.s", pa.table({"id": [1, 2], "v": [10, 20]}), identifier="id", format_version=3)
        assert (first.outcome, first.targets[0].inserted) == ("published", 2)
        second = floeline.load("raw.s", ["-more.csv"], threads=1).targets[0]
        assert (second.inserted, second.updated) == (1, 1)

        rows = floeline.scan("raw.s", columns=["v"], where="id > 1")
        assert pa.schema(rows).names == ["v"]
        assert duckdb.sql("SELECT sum(v) FROM rows").fetchall() == [(51,)]
        with pytest.raises(pa.ArrowInvalid, match="read already"):
            pa.table(rows)
        assert pa.table(floeline.scan("raw.s", snapshot=first.targets[0].snapshot_id)).num_rows == 2
        changed = pa.table(floeline.changes("raw.s", from_snapshot=first.targets[0].snapshot_id))
        assert sorted(changed["_change_type"].to_pylist()) == ["INSERT", "UPDATE_AFTER", "UPDATE_BEFORE"]
        assert pa.table(floeline.sql("SELECT count(*) AS n FROM raw.s")).to_pylist() == [{"n": 3}]

        with pytest.raises(floeline.InputError) as failure:
            floeline.scan("raw.absent")
        assert failure.value.kind == "not_found"
        with pytest.raises(floeline.InputError, match="--threads"):
            floeline.load("raw.s", "-more.csv", threads=0)
        with pytest.raises(floeline.InputError, match="a dict, which is not a table"):
            floeline.load("raw.s", {"id": [4]})
        with pytest.raises(floeline.InputError, match="column id more than once"):
            floeline.load("raw.s", pa.table([[4], [5]], names=["id", "id"]))
        with pytest.raises(TypeError, match="thread"):
            floeline.scan("raw.s", thread=1)
        unread = floeline.sql("FROM raw.s")
    """
    assert run_script(project, script) == ""
    assert_holds(project, "raw.s", "id v", [(1, 10), (2, 21), (3, 30)])


def test_results_and_exceptions_mirror_the_json(project, source):
    write_processor(project, "def f(s): return s", identifier=["id"], folder="pipelines")
    write_pipeline(project, {"t": "out.t"}, {"table": "out.u"}, name="q", folder="pipelines")
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.v", "audits": [{"check": "v < 15"}]}, name="audited")
    script = """
        import pathlib, pickle, traceback

        seen = []
        last = floeline.run("pipelines", on_result=seen.append)
        assert [result.pipeline for result in seen] == ["p", "q"] and last == seen[-1]
        assert (last.targets[0].table, last.targets[0].inserted, last.json["outcome"]) == ("out.u", 2, "published")
        assert floeline.run(pathlib.Path("pipelines/p.yaml")).outcome == "up_to_date"

        with pytest.raises(floeline.AuditError) as failure:
            floeline.run("audited.yaml")
        copy = pickle.loads(pickle.dumps(failure.value))
        assert (copy.exit_code, copy.kind, copy.result.outcome) == (3, "audit", "audit_failed")

        pathlib.Path("pipelines/logic.py").write_text("def f(s): raise KeyError('gone')")
        with pytest.raises(floeline.InputError, match="logic:f raised KeyError") as failure:
            floeline.run("pipelines")
        cause = failure.value.__cause__
        assert isinstance(cause, KeyError) and traceback.extract_tb(cause.__traceback__)[-1].name == "f"

        with pytest.raises(floeline.InputError) as failure:
            floeline.run("absent.yaml")
        assert failure.value.result is None and failure.value.__cause__ is None
        with pytest.raises(ZeroDivisionError):
            floeline.run("pipelines/q.yaml", follow=True, on_result=lambda result: 1 / 0)
        assert floeline.main(["sql", "SELECT 42 AS answer", "--format", "csv"]) == 0
        assert floeline.main(["run", "audited.yaml", "--nonsense"]) == 2
    """
    assert run_script(project, script) == "answer\n42\n"


def test_a_script_holds_its_own_processor_which_stays_a_function(project, source):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "python": "script:negated"})
    script = """
        @floeline.processor(identifier=["id"])
        def negated(s):
            "Its help."
            return pa.table({"id": s["id"], "v": pc.negate(s["v"])})

        assert negated(pa.table({"id": [1], "v": [2]}))["v"].to_pylist() == [-2]
        assert (negated.__name__, negated.__doc__) == ("negated", "Its help.")
        print(floeline.run("p.yaml").outcome)
    """
    assert run_script(project, script) == "published\n"
    assert_holds(project, "out.t", "id v", [(1, -10), (2, -20)])


def test_other_threads_run_meanwhile_and_ctrl_c_ends_native_work(project, source):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t"})
    script = """
        import os, signal, threading, time

        def interrupt():
            # It could not get here while the run held the GIL.
            has_run.wait()
            time.sleep(0.1)
            assert floeline.load("raw.other", pa.table({"n": [1]})).outcome == "published"
            os.kill(os.getpid(), signal.SIGINT)

        has_run = threading.Event()
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            floeline.run("p.yaml", follow=True, on_result=lambda result: has_run.set())
        print(floeline.run("p.yaml").outcome)
    """
    assert run_script(project, script) == "up_to_date\n"


def test_ctrl_c_reaches_a_processor(project, source):
    write_processor(project, WAITING)
    process = start_script(project, "with pytest.raises(KeyboardInterrupt): floeline.run('p.yaml')")
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    finish(process)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_in_its_processor_calls_it_again(project, source, stop):
    write_processor(project, WAITING)
    process = project.start("run", "p.yaml")
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(stop)
    _, log = finish(process, expect=-stop if stop == signal.SIGKILL else 4)
    assert stop == signal.SIGKILL or "Stopped by a signal" in log
    project.write("go", "")
    run_one(project)
    assert_holds(project, "out.t", "id v", [(1, 10), (2, 20)])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("{task_memory: 1KB}", "at least 16MB"),
        ("{rows_per_task: 0}", "at least 1"),
        ("{scratch: 's3://key:hunter2@bucket'}", "Give s3://bucket/folder"),
        ("{spark.a: hunter2, conf: {spark.a: hunter2}}", "'spark.a' is given twice"),
        ("{master: local}", "Unknown key 'master'"),
    ],
)
def test_mistakes_in_the_settings_for_spark(project, settings, expected):
    project.secrets.add("hunter2")
    project.write("p.yaml", f"sources: {{s: {{table: raw.s}}}}\ntargets: [{{table: out.t}}]\nspark: {settings}")
    log = project.run("run", "p.yaml", expect=2).stderr
    assert "p.yaml:3" in log and expected in log
