"""A table's life with real servers: topics in, sinks out, and each kind of catalog."""

import pytest

from tests.e2e.steps import assert_holds, load, run, write_pipeline
from tests.servers.change_events import UNAVAILABLE, ChangeLog
from tests.support import destinations
from tests.support.catalog_profiles import PROFILES
from tests.support.lakes import open_lake
from tests.support.traces import traces

ANN = "ann.secret@example.com"
HISTORY = {"identifier": ["id"], "write": "history"}


@pytest.fixture
def lake(request):
    kind = getattr(request, "param", None)
    if kind is None:
        yield None
        return
    with open_lake(kind, request.getfixturevalue("servers")) as lake:
        yield lake


def test_a_topics_late_events_and_deletes_take_their_place_in_a_history(project, topic):
    topic.pipeline(project, HISTORY | {"sequence_by": "at"})
    topic.send({"id": 1, "at": 5, "v": "b"}, {"id": 1, "at": 9, "_change_type": "DELETE"})
    run(project)
    topic.send({"id": 1, "at": 1, "v": "a"}, {"id": 1, "at": 5, "v": "b"}, {"id": 1, "at": 7, "v": "c"}, partition=1)
    run(project)
    assert_holds(project, "a.t", "v valid_from valid_to", [("a", 1, 5), ("b", 5, 7), ("c", 7, 9)])


@pytest.mark.parametrize("sequence", [{}, {"sequence_by": "_lsn"}, {"sequence_by": "_source_time"}])
def test_debeziums_changes_make_a_history(project, topic, sequence):
    columns = ", ".join(["id, v, body, _change_type", *sequence.values()])
    topic.pipeline(project, HISTORY | sequence | {"sql": f"SELECT {columns} FROM s"}, format="debezium")
    log = ChangeLog(topic)
    first = log.insert({"id": 1, "v": 1, "body": "long"})
    log.send(first, log.insert({"id": 2, "v": 1, "body": "two"}))
    run(project)
    later = [log.update({"id": 1, "v": 2, "body": UNAVAILABLE}), log.delete({"id": 2})]
    log.send(*later)
    run(project)
    # As a restarted connector does.
    log.send(*later)
    run(project)
    versions = sorted(project.rows("a.t"), key=lambda row: (row["id"], row["valid_from"]))
    shown = [(row["id"], row["v"], row["body"], row["valid_to"] is None) for row in versions]
    assert shown == [(1, 1, "long", False), (1, 2, "long", True), (2, 1, "two", False)]
    assert versions[0]["valid_to"] == versions[1]["valid_from"]


def test_a_topics_bad_records_are_replayed(project, topic):
    def declare(kind):
        source = {"kafka": {"brokers": topic.settings["bootstrap.servers"], "topic": topic.name}}
        source |= {"on_error": "quarantine", "columns": {"v": kind}}
        write_pipeline(project, {"table": "a.t", "identifier": ["id"], "sequence_by": "at"}, sources={"s": source})

    declare("int")
    topic.send({"id": 1, "at": 1, "v": 1 << 40}, {"id": 2, "at": 1, "v": 1 << 40}, {"id": 2, "at": 2, "v": 2}, "{")
    run(project)
    declare("long")
    project.run("replay", "p.yaml")
    assert_holds(project, "a.t", "id v", [(1, 1 << 40), (2, 2)])
    assert_holds(project, "a.t_quarantine", "raw", [(b"{",)])


def test_an_erasure_reaches_both_sinks_and_outlasts_its_topic(project, topic, kafka, opensearch):
    sinks = destinations.Topic(kafka["KAFKA_BROKERS"]), destinations.Index(opensearch["OPENSEARCH_URL"])
    topic.pipeline(project, {"identifier": ["id"], "sequence_by": "at", "sinks": [sink.sink() for sink in sinks]})
    ann = {"id": 1, "at": 1, "email": ANN}
    topic.send(ann, {"id": 2, "at": 1, "email": "abe"})
    run(project)
    report = project.run("erase", "a.t", "--where", f"email = '{ANN}'", "--downstream", "p.yaml", "--yes", "--json")
    assert ANN not in report.stdout + report.stderr
    assert report.json["complete"]
    topic.send(ann)
    assert "left out" in run(project).stderr
    assert traces(project, ANN) == []
    for sink in sinks:
        assert [row["email"] for row in sink.rows()] == ["abe"]


@pytest.mark.parametrize("lake", dict.fromkeys(["rest", "postgres", "s3tables", "glue", *PROFILES]), indirect=True)
def test_a_table_is_altered_erased_from_and_dropped(project, request):
    load(project, "raw.s", "id,at,v\n1,1,a\n2,1,b\n3,1,c\n", "--identifier", "id", "--sequence-by", "at")
    load(project, "raw.s", "id,at,_change_type\n3,5,DELETE\n")
    write_pipeline(project, {"table": "a.t", "sql": "SELECT id, v FROM s"}, {"table": "a.h"} | HISTORY)
    run(project)
    project.run("alter", "raw.s", "--rename-column", "at=seen", "--retype", "id:string", "--partition-by", "v")
    project.run("maintain", "raw.s")
    name = "raw.r"
    if "glue" in request.node.name:
        assert (
            "cannot rename" in project.run("alter", "raw.s", "--add-column=x:int", "--rename-to", name, expect=2).stderr
        )
        name = "raw.s"
    else:
        project.run("alter", "raw.s", "--rename-to", name)
    load(project, name, "id,seen,v\n3,4,late\n")
    assert sorted(project.rows(name), key=str) == [{"id": "1", "seen": 1, "v": "a"}, {"id": "2", "seen": 1, "v": "b"}]
    assert project.run("history", name, "--json").json_lines[-1]["total_rows"] == 2

    project.run("erase", "a.h", "--where", "v = 'a'", "--yes")
    assert_holds(project, "a.h", "id", [(2,)])
    for table in ("a.h", "a.t", name):
        project.run("drop", table, "--yes", *([] if "nessie" in request.node.name else ["--purge"]))
    assert project.run("sql", "SHOW TABLES", "--json").json_lines == []
