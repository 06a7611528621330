"""`--engine spark` on a standalone cluster of separate processes, with the tables on MinIO."""

import json
import threading
from contextlib import ExitStack, closing, contextmanager

import pyarrow as pa
import pytest

from scripts.servers.fault_proxy import Fault, FaultProxy, Faults
from scripts.spark_cluster import standalone_cluster
from scripts.spark_rig import QUICK_CONF, spark_environment
from tests.e2e.steps import assert_holds, counts
from tests.servers.change_events import UNAVAILABLE, ChangeLog
from tests.servers.topics import PATIENCE_S
from tests.support.lakes import open_lake
from tests.support.pipelines import write_pipeline
from tests.support.project import Project

ROWS = 4000
PARTITIONS = 16


@pytest.fixture(scope="module")
def cluster():
    with standalone_cluster() as cluster:
        yield cluster


@pytest.fixture
def project(tmp_path, servers):
    with ExitStack() as stack:
        lake = stack.enter_context(open_lake("rest", servers))
        store = stack.enter_context(FaultProxy(servers["S3_ENDPOINT"]))
        lake.ours["s3.endpoint"] = store.url
        project = stack.enter_context(closing(Project(tmp_path, lake)))
        project.store = store
        yield project


def is_new_data_file(request):
    return request.method == "PUT" and "/out" in request.path and "/data/" in request.path


def load_source(project, ids, factor):
    rows = pa.table({"id": ids, "v": [id * factor for id in ids]})
    project.run("load", "raw.s", project.write(f"{factor}.parquet", rows), "--identifier=id")


@contextmanager
def driver_held_mid_write(project, env):
    """Starts a run, and gives it once half of its data files are stored, while the others cannot be."""
    halfway, stored = threading.Event(), []

    def hold_back(request):
        if is_new_data_file(request):
            stored.append(request)
            if len(stored) > PARTITIONS // 2:
                halfway.set()
                return Fault.THROTTLE
        return None

    project.store.faults = Faults(intercept=hold_back)
    with project.start("run", "p.yaml", "--json", "--engine", "spark", env=env) as driver:
        try:
            assert halfway.wait(PATIENCE_S * 3), driver.poll() is not None and driver.stderr.read()
            yield driver
        finally:
            driver.kill()
            project.store.faults = Faults()


@pytest.mark.parametrize(("victim", "version"), [("executor", 2), ("driver", 3)])
def test_a_kill_mid_write_loses_and_doubles_nothing(project, cluster, victim, version):
    target = {
        "table": "out.t",
        "sql": f"SELECT id, id % {PARTITIONS} AS part, v + 1 AS v FROM s",
        "identifier": ["id"],
        "partition_by": ["part"],
        "format_version": version,
        "audits": [{"check": "v > 0"}],
    }
    write_pipeline(project, {"s": "raw.s"}, target)
    settings = {"conf": cluster.conf | QUICK_CONF, "rows_per_task": ROWS // 8}
    project.write("floeline.yaml", json.dumps({"spark": settings}))
    env = spark_environment(project.home)
    env["FLOELINE_PYTHON"] = env["PYSPARK_PYTHON"]
    load_source(project, range(ROWS), 1)
    project.run("run", "p.yaml")
    load_source(project, range(ROWS // 2, ROWS * 3 // 2), 2)
    before = project.rows("out.t")

    with driver_held_mid_write(project, env) as driver:
        if victim == "executor":
            assert cluster.kill_executor(0) >= 2, "an executor and its Python"
            project.store.faults = Faults()
            stdout, stderr = driver.communicate(timeout=PATIENCE_S * 3)
            assert driver.returncode == 0 and "Lost executor" in stderr, stderr
            result = json.loads(stdout)
        else:
            driver.kill()
            for worker in range(len(cluster.workers)):
                cluster.kill_executor(worker)
    if victim == "driver":
        assert sorted(row["v"] for row in project.rows("out.t")) == sorted(row["v"] for row in before)
        project.store.requests.clear()
        result = project.run("run", "p.yaml", "--json", "--engine", "spark", env=env).json
        assert result["resumed"]
        stored = [request.path for request in project.store.requests if request.method == "PUT"]
        assert not any(path.endswith(".rows") for path in stored), "every stage before the last was done"
        added = int(project.catalog.load_table("out.t").current_snapshot().summary["added-data-files"])
        assert 0 < sum("/data/" in path and path.endswith(".parquet") for path in stored) < added

    assert (result["targets"][0]["inserted"], result["targets"][0]["updated"]) == (ROWS // 2, ROWS // 2)
    expected = [(id, id * (1 if id < ROWS // 2 else 2) + 1) for id in range(ROWS * 3 // 2)]
    assert_holds(project, "out.t", "id v", expected)
    assert len(project.catalog.load_table("out.t").history()) == 2


def test_tasks_fetch_a_topic_and_compact_its_table(tmp_path, topic, spark):
    with closing(Project(tmp_path, spark=spark)) as project:
        project.write("floeline.yaml", "spark: {rows_per_task: 8}")
        target = {"identifier": ["id"], "sequence_by": "v", "on_update": "patch"}
        topic.pipeline(project, target, on_error="quarantine")
        topic.send({"id": 1, "v": 2, "a": 1}, {"id": 2, "v": 5, "_change_type": "DELETE"}, "not json")
        topic.send({"id": 1, "v": 1, "a": 0.5, "b": "x"}, {"id": 3, "v": 1}, partition=1)
        assert counts(project.run("run", "p.yaml", "--json")) == (2, 0, 0, 1)
        topic.send({"id": 2, "v": 4, "a": 9}, {"id": 3, "v": 2, "b": "y"})
        assert counts(project.run("run", "p.yaml", "--json")) == (0, 1, 0, 0)
        assert topic.group_offsets() == [5, 2]

        assert project.run("maintain", "a.t", "--only=compact", "--json").json["outcome"] == "maintained"
        assert_holds(project, "a.t", "id v a b", [(1, 2, 1, "x"), (3, 2, None, "y")])


def test_tasks_read_debezium_from_a_topic_that_starts_with_a_long_gap(tmp_path, topic, spark):
    with closing(Project(tmp_path, spark=spark)) as project:
        project.write("floeline.yaml", "spark: {rows_per_task: 8}")
        topic.pipeline(project, {"identifier": ["id"]}, format="debezium", on_error="quarantine")
        producer = topic.new_producer(**{"transactional.id": topic.name})
        producer.init_transactions()
        producer.begin_transaction()
        topic.send(*["aborted"] * 20, producer=producer)
        producer.abort_transaction()
        log = ChangeLog(topic)
        log.send(log.insert({"id": 9, "body": "nine"}))
        project.run("run", "p.yaml")
        log.send(log.truncate(), log.insert({"id": 1, "body": "one"}), log.update({"id": 3, "body": UNAVAILABLE}))
        removal, creation = log.change_key(1, {"id": 2, "body": UNAVAILABLE})
        log.send(removal)
        log.send(creation, partition=1)
        assert counts(project.run("run", "p.yaml", "--json")) == (1, 0, 1, 1)
        assert_holds(project, "a.t", "id body", [(2, "one")])
