"""Has a release write small projects with every kind of stored state, and packs them with its tutorial and examples.

Usage: ./dev with kafka,opensearch -- python -m tests.released.write_lake CHECKOUT ARCHIVE

CHECKOUT is the release's, after `./dev build`. The tests named test_released*.py read the archive.
"""

import fcntl
import itertools
import json
import os
import shutil
import signal
import sqlite3
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import tests.support.project
from scripts.servers.fault_proxy import FaultProxy, Faults, Reply
from tests.e2e.steps import load
from tests.released.archive import make_killed_runs_recent, unpack
from tests.released.server_state import export_kafka, export_opensearch
from tests.servers.change_events import ChangeLog
from tests.servers.topics import Topic
from tests.support.project import Project

# Tables and quarantined rows record absolute paths.
FOLDER = Path("/var/tmp/floeline-released")
# Tables under this path open wherever the project is unpacked.
IN_PLACE = {"type": "sql", "uri": "sqlite:///warehouse/catalog.db", "warehouse": "/proc/self/cwd/warehouse"}
RECORDS_WORK_AFTER_S = 5
SOURCE = {"s": {"table": "raw.s"}}
KEYED = {"identifier": ["id"]}
AUDITED = {"audits": [{"name": "positive", "check": "v > 0"}]}
CHANGES = {"sql": "SELECT id, v, _change_type FROM changes.s"}
KILLED_LOAD = ("load", "raw.keyed", "more.csv", "--threads", "1")


def write_pipelines(project, **pipelines):
    """Each is its sources and its one target, which is the table out.NAME."""
    for name, (sources, target) in pipelines.items():
        pipeline = {"sources": sources, "targets": [{"table": f"out.{name}"} | target]}
        project.write(f"pipelines/{name}.yaml", json.dumps(pipeline))


def run(project, name, *args, expect=0):
    return project.run("run", f"pipelines/{name}.yaml", *args, expect=expect)


def write_tables(project):
    """Each write mode, over tables and files. This project alone has plain paths, and must be relocated."""
    (project.path / "floeline.yaml").unlink()
    pipelines = {
        "synced": (SOURCE, KEYED | {"sql": "SELECT id, v FROM s WHERE v > 0"}),
        "grouped": (SOURCE, {"sql": "SELECT k, sum(v) AS v FROM s GROUP BY k", "format_version": 3}),
        "timed": (SOURCE, KEYED | {"sql": "SELECT id, now() > '2100-01-01' AS is_late FROM s"}),
        "upserted": (SOURCE, KEYED | {"sql": "SELECT id, v FROM s", "write": "upsert"}),
        "sequenced": (SOURCE, KEYED | CHANGES | {"sequence_by": "v"}),
        "logged": (SOURCE, {"sql": "SELECT id, _change_type AS change FROM changes.s"}),
        "staged": (SOURCE, KEYED | CHANGES),
        "paused": (SOURCE, KEYED | {"sql": "SELECT id, v FROM s"}),
        "filed": ({"f": {"files": "../in/*.csv", "columns": {"n": "long"}, "on_error": "quarantine"}}, {}),
        "patched": ({"f": {"files": "../patches/*.csv"}}, KEYED | {"sequence_by": "v", "on_update": "patch"}),
    }
    write_pipelines(project, **pipelines)
    load(project, "raw.newest", "id,v\n1,20\n", "--identifier", "id", "--sequence-by", "v")
    load(project, "raw.appended", "n\n1\n")
    load(project, "raw.s", "id,k,v\n1,1,10\n2,1,20\n3,2,30\n", "--identifier", "id")
    project.write("in/1.csv", "n\n1\nbad\n")
    project.write("patches/1.csv", "id,v,a,b\n1,1,old,old\n1,5,new,\n")
    project.run("run", "pipelines")

    load(project, "raw.s", "id,k,v\n1,1,11\n3,2,30\n", "--write", "sync")
    for name in pipelines:
        run(project, name, *(["--stage"] if name == "staged" else []))
    project.run("rollback", "pipelines/paused.yaml")


def write_history(project):
    """A run of each outcome, and what the release's `status` said of them."""
    write_pipelines(project, audited=(SOURCE, KEYED | CHANGES | AUDITED))
    for row, expect in [("1,10", 0), ("2,20", 0), ("3,-30", 3)]:
        load(project, "raw.s", f"id,v\n{row}\n", "--identifier", "id")
        run(project, "audited", expect=expect)
    project.write("status.json", project.run("status", "pipelines/audited.yaml", "--json").stdout)


def write_appends(project):
    """Targets of a source that only grows, where a wrong offset would double rows."""
    known = {"references": {"columns": ["v"], "table": "raw.known", "to": ["v"]}, "on_fail": "quarantine"}
    append = {"write": "append"}
    write_pipelines(
        project,
        appended=(SOURCE, append),
        staged=(SOURCE, append),
        waiting=(SOURCE, append | {"audits": [known]}),
        processed=(SOURCE, {"python": "logic:copy"}),
    )
    project.write(
        "pipelines/logic.py",
        """
        import floeline

        @floeline.processor(identifier=["id"], scope={"s": ["id"]})
        def copy(s):
            return s
        """,
    )
    load(project, "raw.known", "v\n10\n30\n")
    load(project, "raw.s", "id,v\n1,10\n2,20\n")
    for name in ("appended", "waiting", "processed"):
        run(project, name)
    run(project, "staged", "--stage")


def kill(project, command, needed_file, is_time):
    """Delays a command until it records its work, by a lease on a file that it needs. Kills it when `is_time()`."""
    # The kernel sends it to a lease's holder when someone opens the file.
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with needed_file.open() as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = project.start(*command)
        while process.poll() is None and fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_WRLCK:
            time.sleep(0.01)
        time.sleep(RECORDS_WORK_AFTER_S + 0.5)
    while process.poll() is None and not is_time():
        time.sleep(0.0005)
    process.kill()
    output = process.communicate()
    assert process.returncode == -signal.SIGKILL, output


def write_killed(project):
    """A run that was killed on its branch, and a load that was killed while it wrote files."""

    def rows(first, end):
        return "id,v\n" + "".join(f"{number},{number + first}\n" for number in range(first, end))

    def data_files():
        return set(project.warehouse.glob("raw/s/data/**/*.parquet"))

    def metadata_of_target():
        with closing(sqlite3.connect(project.warehouse / "catalog.db")) as catalog:
            return catalog.execute("SELECT metadata_location FROM iceberg_tables WHERE table_name = 'run'").fetchall()

    # The audit is slow, so that the kill comes before the run is published.
    slow = {"audits": [{"name": "slow", "sql": "FROM target WHERE v < (SELECT min(n) FROM range(20000000) AS t(n))"}]}
    write_pipelines(project, run=(SOURCE, {"write": "append"} | slow))
    load(project, "raw.s", rows(0, 4), "--partition-by", "truncate(2, id)")
    run(project, "run")
    old_files, old_metadata = data_files(), metadata_of_target()
    load(project, "raw.s", rows(4, 8))
    command = ("run", "pipelines/run.yaml")
    kill(project, command, min(data_files() - old_files), lambda: metadata_of_target() != old_metadata)

    load(project, "raw.keyed", rows(0, 4), "--identifier", "id", "--partition-by", "truncate(2, id)")
    project.write("more.csv", rows(2, 20))
    table = project.warehouse / "raw/keyed"
    [probed] = table.glob("data/*=2/*.parquet")
    kill(project, KILLED_LOAD, probed, lambda: any(table.glob("_floeline/runs/*/*/files-*.json")))


def check_killed(archive):
    """The release must resume from its own records as the tests present them, or those tests would show nothing."""
    project = Project(FOLDER / "check")
    unpack("killed", project.path, archive)
    make_killed_runs_recent(project)
    assert run(project, "run", "--json").json["resumed"]
    assert project.run(*KILLED_LOAD, "--json").json["resumed"]


def write_topics(project):
    """Offsets in JSON and Debezium topics, with side tables. Each topic ends with records that were not read."""
    events, patches, changes = (Topic(os.environ, name=f"released-{name}") for name in ("events", "patches", "changes"))

    def source(topic, **settings):
        return {"s": {"kafka": {"brokers": "${KAFKA_BROKERS}", "topic": topic.name} | settings}}

    debezium = source(changes, format="debezium")
    write_pipelines(
        project,
        events=(source(events, on_error="quarantine"), {"sql": "SELECT n, length(note) AS letters FROM s"}),
        latest=(source(events, start="latest", properties={"group.id": "released-latest"}), {}),
        patched=(source(patches), KEYED | {"sequence_by": "v", "on_update": "patch"}),
        mirrored=(debezium, KEYED),
        by_lsn=(debezium, KEYED | {"sequence_by": "_lsn"}),
        logged=(debezium, {"sql": "SELECT id, _change_type AS change FROM s"}),
    )
    log = ChangeLog(changes)
    events.send({"n": 1, "note": "one"}, "not JSON", {"n": 2})
    events.send({"n": 3}, partition=1)
    patches.send({"id": 1, "v": 1, "a": "old", "b": "old"}, {"id": 2, "v": 1, "a": "old"})
    log.send(log.read({"id": 1, "body": "one"}), log.insert({"id": 2, "body": "two"}))
    log.send(log.insert({"id": 3, "body": "three"}), partition=1)
    project.run("run", "pipelines")

    patches.send({"id": 1, "v": 5, "a": "new"}, {"id": 2, "v": 5, "_change_type": "DELETE"})
    log.send(log.delete({"id": 2}))
    project.run("run", "pipelines")

    events.send({"n": 4}, partition=1)
    patches.send({"id": 3, "v": 1, "a": "unread"}, partition=1)
    log.send(log.update({"id": 3, "body": "unread"}), partition=1)
    export_kafka(project, os.environ, [events.name, patches.name, changes.name], ["released-latest"])


def write_sinks(project):
    """Sinks that are up to date, and sinks that stopped in the middle of a range."""

    def sinks(name, **settings):
        kafka = {"brokers": "${KAFKA_BROKERS}", "topic": f"released-{name}"}
        index = {"url": "${OPENSEARCH_URL}", "index": f"released-{name}"}
        return [{"kafka": kafka | settings}, {"opensearch": index | settings}]

    def hold(values):
        text = "id,v\n" + "".join(f"{key},{value}\n" for key, value in values.items())
        load(project, "raw.s", text, "--identifier", "id", "--write", "sync")

    envelopes = {"kafka": {"brokers": "${KAFKA_BROKERS}", "topic": "released-envelopes", "format": "debezium"}}
    write_pipelines(
        project,
        current=(SOURCE, KEYED | {"sinks": [*sinks("current"), envelopes]}),
        stopped=(SOURCE, KEYED | {"sinks": sinks("stopped", chunk_rows=1)}),
    )
    stopped = Topic(os.environ, name="released-stopped")
    stopped.configure({"max.message.bytes": 1000})
    hold(dict.fromkeys("abcdef", "first"))
    project.run("run", "pipelines")

    # Rows are sent in the order c, e, b, d, a, f. The topic refuses a as too large, and the proxy refuses b.
    hold(dict.fromkeys("abcde", "second") | {"a": os.urandom(1500).hex()})
    run(project, "current")
    bulks = itertools.count(1)
    faults = Faults(intercept=lambda request: Reply(403) if "_bulk" in request.path and next(bulks) > 2 else None)
    with FaultProxy(os.environ["OPENSEARCH_URL"], faults) as proxy:
        project.run("run", "pipelines/stopped.yaml", env={"OPENSEARCH_URL": proxy.url}, expect=2)

    names = ["released-current", "released-stopped"]
    topics = [*names, "released-envelopes"]
    export_kafka(project, os.environ, topics + [f"floeline-position-{name}" for name in topics])
    export_opensearch(project, os.environ, names)


def anonymous(entry):
    return None if "__pycache__" in entry.name else entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(checkout, archive):
    tests.support.project.BINARY = checkout / "build/release/bin/floeline"
    with tarfile.open(archive, "w:xz") as packed:
        for write in (write_tables, write_history, write_appends, write_killed, write_topics, write_sinks):
            name = write.__name__.removeprefix("write_")
            project = Project(FOLDER / name)
            project.env |= {key: os.environ[key] for key in ("KAFKA_BROKERS", "OPENSEARCH_URL")}
            project.env["PYTHONPATH"] = str(checkout / "build/release/python")
            project.write("floeline.yaml", json.dumps({"catalog": {"default": IN_PLACE}}))
            write(project)
            packed.add(project.path, name, filter=anonymous)
        for path in ("docs/tutorial.md", "examples"):
            packed.add(checkout / path, f"manual/{path}", filter=anonymous)
    check_killed(archive)


if __name__ == "__main__":
    FOLDER.mkdir()
    try:
        main(*(Path(argument).resolve() for argument in sys.argv[1:]))
    finally:
        shutil.rmtree(FOLDER)
