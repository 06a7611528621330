"""What a Kafka source does with its records."""

import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from scripts.servers.registry import ACCESS_KEY, SECRET_KEY
from tests.e2e.steps import assert_holds, counts, load, run
from tests.servers.topics import eventually, following
from tests.support.project import BINARY, CHECKOUT
from tests.support.telemetry import lineage_server

UPSERT = {"identifier": ["id"]}
BY_VERSION = UPSERT | {"sequence_by": "v"}


def test_records_go_by_offset_and_new_fields_and_partitions_are_picked_up(project, topic):
    topic.pipeline(project, UPSERT)
    assert run(project).json["outcome"] == "up_to_date" and project.tables() == []
    topic.send({"id": 1, "n": 1, "later": None}, {"id": 1, "n": 2}, {"id": 2, "n": 1}, {"id": 3, "n": 1})
    topic.send(None, key="3")
    assert project.run("plan", "p.yaml", "--json").json["targets"][0]["sources"][0]["records"] == 5
    assert counts(run(project)) == (2, 0, 0, 0)
    assert project.rows("a.t") == [{"id": 1, "n": 2}, {"id": 2, "n": 1}]
    assert topic.group_offsets() == [5, 0]

    topic.grow(3)
    topic.send({"id": 4, "later": 2.5}, partition=2)
    topic.send(None, key={"id": 2})
    assert "2 records" in project.run("status", "p.yaml").stdout
    with lineage_server() as (url, received):
        assert counts(project.run("run", "p.yaml", "--json", env={"OPENLINEAGE_URL": url})) == (1, 0, 1, 0)
    assert received[-1][2]["inputs"][0]["namespace"].startswith("kafka://127.0.0.1:")
    assert_holds(project, "a.t", "id n later", [(1, 2, None), (4, None, 2.5)])
    assert run(project).json["outcome"] == "up_to_date"


def test_a_place_in_a_topic_binds_no_other_writer(project, topic):
    topic.pipeline(project, UPSERT | {"sql": "SELECT *, _offset AS place FROM s", "sequence_by": "place"})
    topic.send({"id": 1, "n": 1, "city": "Oslo"})
    run(project)
    topic.send({"id": 1, "n": 2})
    run(project)
    load(project, "a.t", "id,n\n1,3\n")
    assert_holds(project, "a.t", "n city place", [(3, None, 1)])


def test_a_backlog_goes_in_batches_and_a_later_target_catches_up(project, topic):
    topic.pipeline(project, commit_bytes="1KB")
    for first in range(0, 3000, 1000):
        topic.send(*({"n": n, "text": "x" * 1000} for n in range(first, first + 1000)), partition=first // 1000 % 2)
    assert counts(run(project)) == (3000, 0, 0, 0)
    assert len(project.catalog.load_table("a.t").snapshots()) > 1
    topic.send({"n": 3000})
    named = {
        "table": "a.named",
        "sql": "SELECT *, _partition, _offset FROM s WHERE n >= 2999 AND _timestamp > '2020-01-01'",
    }
    topic.pipeline(project, {}, named)
    run(project)
    assert_holds(project, "a.t", "n", [(n,) for n in range(3001)])
    assert list(project.rows("a.named")[0]) == ["n", "text", "_partition", "_offset"]
    assert_holds(project, "a.named", "n _partition _offset", [(2999, 0, 1999), (3000, 0, 2000)])


def test_a_join_keeps_the_order_of_offsets_and_a_query_binds_without_its_columns(project, topic):
    load(project, "raw.kinds", "kind,label\n" + "".join(f"{n},label {n}\n" for n in range(3000)))
    sql = "WITH e AS (SELECT * FROM s) SELECT id, n, label, note FROM kinds RIGHT JOIN e USING (kind)"
    topic.pipeline(project, UPSERT | {"sql": sql}, others={"kinds": {"table": "raw.kinds"}})
    topic.send(*({"id": n % 3, "n": n, "kind": [-1, 7, 7, 2][n % 4], "note": "x"} for n in range(101)))
    run(project)
    assert_holds(project, "a.t", "id n label", [(0, 99, "label 2"), (1, 100, None), (2, 98, "label 7")])
    topic.send({"id": 0, "n": 5})
    assert counts(run(project)) == (0, 1, 0, 0)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (UPSERT | {"sql": "SELECT id, count(*) AS n FROM s GROUP BY id"}, "deletes need an upsert"),
        ({"write": "sync"}, "deletes need an upsert"),
        (UPSERT | {"sql": "SELECT id FROM s"}, "Add _change_type"),
        ({}, "offset 1: the record has no value"),
        (BY_VERSION | {"sequence_by": "text"}, "its key does not give the text"),
    ],
)
def test_what_would_misread_a_topic_is_refused(project, topic, target, message):
    topic.send({"id": 1, "text": 1}, None, key="1")
    topic.pipeline(project, target)
    assert message in run(project, expect=2).stderr
    assert project.tables() == []


def test_bad_records_fail_the_run_or_are_quarantined_with_their_bytes_and_offset(project, topic):
    large = json.dumps({"id": 5, "text": "x" * 2000}).encode()
    bad = [b"\xff\x00", b'{"id": 2, "n": "many"}', b'{"junk": 3}', b"[1]", large]
    topic.send(*bad, {"id": 1, "n": 1})
    options = {"columns": {"n": "int"}, "max_record_bytes": "1KB"}
    topic.pipeline(project, UPSERT, **options)
    assert f"{topic.name}/0, offset 0: not valid UTF-8" in run(project, expect=2).stderr
    topic.pipeline(project, UPSERT, on_error="quarantine", **options)
    assert counts(run(project)) == (1, 0, 0, 5)
    assert project.rows("a.t") == [{"id": 1, "n": 1}]
    assert_holds(project, "a.t_quarantine", "source line raw", [(f"{topic.name}/0", *item) for item in enumerate(bad)])
    topic.send(b"{")
    assert counts(run(project)) == (0, 0, 0, 1)
    assert run(project).json["outcome"] == "up_to_date"


def test_patches_merge_before_audits_and_partitioning_and_roll_back_with_their_history(project, topic):
    audit = {"check": "score IS NULL OR subject IS NULL OR score < length(subject)"}
    target = BY_VERSION | {"on_update": "patch", "partition_by": ["box"], "audits": [audit]}
    topic.pipeline(project, target, columns={"box": "string", "subject": "string", "score": "int"})
    topic.send({"id": 1, "v": 5, "score": 3})
    run(project)
    topic.send({"id": 1, "v": 1, "box": "in", "subject": "hello", "score": 0})
    kept = run(project).json["run_id"]
    assert_holds(project, "a.t", "id v box subject score", [(1, 5, "in", "hello", 3)])
    assert [task.file.partition[0] for task in project.catalog.load_table("a.t").scan().plan_files()] == ["in"]

    topic.send({"id": 1, "v": 9, "_change_type": "DELETE"})
    run(project, "--stage")
    project.run("publish", "p.yaml")
    assert project.rows("a.t") == [] and len(project.rows("a.t_tombstones")) == 1
    project.run("rollback", "p.yaml", "--to", kept)
    assert project.rows("a.t_tombstones") == [] and len(project.rows("a.t_sequences")) == 1

    topic.pipeline(project, target | {"sql": "FROM s WHERE _change_type <> 'DELETE'"})
    topic.send({"id": 1, "v": 2, "subject": "hello again"})
    run(project, "--resume")
    assert_holds(project, "a.t", "v subject score", [(5, "hello again", 3)])
    topic.send({"id": 1, "v": 6, "score": 50})
    run(project, expect=3)


def test_a_delete_holds_until_its_tombstone_expires(project, topic):
    topic.pipeline(project, BY_VERSION)
    for event in ({"id": 1, "v": 5, "_change_type": "DELETE"}, {"id": 1, "v": 4}):
        topic.send(event)
        run(project)
    assert project.rows("a.t") == []
    topic.pipeline(project, BY_VERSION | {"keep_tombstones": "1ms"})
    topic.send({"id": 1, "v": 3})
    run(project)
    assert project.rows("a.t") == [{"id": 1, "v": 3}] and project.rows("a.t_tombstones") == []


def test_a_sequence_is_never_guessed_to_be_text(project, topic):
    topic.send(b"{", {"id": 2})
    topic.pipeline(project, BY_VERSION, on_error="quarantine")
    assert counts(run(project)) == (0, 0, 0, 2) and project.tables() == ["a.t_quarantine"]
    topic.send({"id": 1, "v": "10"}, {"id": 1, "v": "9"})
    assert "9 comes after 10" in run(project, expect=2).stderr
    topic.pipeline(project, BY_VERSION, on_error="quarantine", columns={"v": "long"})
    run(project)
    assert project.rows("a.t") == [{"id": 1, "v": 10}] and len(project.rows("a.t_quarantine")) == 2


def test_deletes_reach_through_a_query(project, topic):
    by_key = {"identifier": ["k"], "sql": "SELECT _key AS k, o.a, _change_type FROM s"}
    filtered = UPSERT | {"table": "a.filtered", "sql": "SELECT id, _change_type FROM s WHERE o.a > 0"}
    by_time = UPSERT | {"table": "a.timed", "sequence_by": "_timestamp"}
    topic.pipeline(project, by_key, filtered, by_time)
    topic.send({"id": 1, "o": {"a": 1}}, key="1")
    run(project)
    topic.send(None, key="1")
    run(project)
    assert project.rows("a.t") == project.rows("a.filtered") == project.rows("a.timed") == []


def test_start_latest_is_remembered_before_the_table_exists(project, topic):
    topic.send({"n": 1})
    topic.pipeline(project, start="latest")
    run(project)
    topic.send({"n": 2})
    run(project)
    assert project.rows("a.t") == [{"n": 2}]


def test_sasl_and_tls(project, kafka, topic):
    topic.send({"n": 1})
    properties = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.username": ACCESS_KEY,
        "sasl.password": "${PASSWORD}",
    }
    project.secrets = {SECRET_KEY, "not-the-password"}

    def attempt(password, expect, **more):
        topic.pipeline(project, brokers=kafka["KAFKA_TLS_BROKERS"], properties=properties | more)
        return project.run("run", "p.yaml", env={"PASSWORD": password}, expect=expect).stderr

    trusted = {"ssl.ca.location": kafka["KAFKA_CERTIFICATE"]}
    assert "certificate verify failed" in attempt(SECRET_KEY, 2)
    assert "Invalid username or password" in attempt("not-the-password", 2, **trusted)
    assert "must stay error" in attempt(SECRET_KEY, 2, **{"auto.offset.reset": "latest"})
    attempt(SECRET_KEY, 0, **trusted)
    assert project.rows("a.t") == [{"n": 1}]
    assert not any(SECRET_KEY.encode() in file.read_bytes() for file in project.warehouse.rglob("*.json"))


def test_a_follower_commits_by_time_finds_new_partitions_and_stops_on_a_signal(project, topic):
    topic.pipeline(project, BY_VERSION | {"maintenance": {"interval": "100ms"}}, commit_every="100ms")
    with following(project, "--json") as follower:
        for version in range(6):
            if version == 3:
                topic.grow(3)
            at = datetime.fromtimestamp(version, UTC)
            topic.send({"id": version % 2, "v": version, "at": at.isoformat()}, partition=version // 3 * 2)
            assert any(json.loads(line)["outcome"] == "published" for line in follower.stdout)
        eventually(
            lambda: any(s.summary.operation.value == "replace" for s in project.catalog.load_table("a.t").snapshots())
        )
        follower.send_signal(signal.SIGTERM)
        assert follower.wait() == 4
    assert_holds(project, "a.t", "id v", [(0, 4), (1, 5)])


@pytest.mark.no_cross_check
def test_a_record_of_200_mb_lands_whole_in_under_1500_mb(project, topic):
    body = os.urandom(100_000_000).hex()
    topic.send(*({"id": n, "body": "before"} for n in range(1000)), {"id": 7, "body": body})
    topic.send(*({"id": n, "body": "after"} for n in range(1000, 2000)))
    topic.pipeline(project, UPSERT)
    usage = project.home / "usage"
    command = [sys.executable, "-I", "-S", CHECKOUT / "bench/launch.py", usage, BINARY, "run", "p.yaml"]
    subprocess.run(command, cwd=project.path, env=project.env, check=True)
    print(f"peak resident memory: {(peak_bytes := int(usage.read_text().split()[1])):,} bytes")
    assert peak_bytes < 1_500_000_000
    rows = {row["id"]: row["body"] for row in project.rows("a.t")}
    assert len(rows) == 2000 and (rows[7] == body) is True


def test_the_email_example(project, kafka):
    example = CHECKOUT / "examples/emails"
    variables = {"KAFKA_BROKERS": kafka["KAFKA_BROKERS"]}
    project.run("test", example / "email_events.yaml", env=variables)
    subprocess.run([sys.executable, example / "send_events.py", "2000"], env=os.environ | variables, check=True)
    project.run("run", example / "email_events.yaml", env=variables)
    rows = project.rows("mail.events")
    assert len(rows) == 2000 and all(row["subject"] for row in rows) and any(row["verdict"] for row in rows)


def test_a_record_waits_for_the_row_that_it_references(project, topic):
    audit = {"references": {"columns": ["c"], "table": "raw.c", "to": ["id"]}, "on_fail": "quarantine"}
    topic.pipeline(project, UPSERT | {"audits": [audit]})
    load(project, "raw.c", "id\n1\n")
    topic.send(*({"id": i, "c": min(i, 2)} for i in range(1, 5)))
    assert counts(run(project)) == (1, 0, 0, 3)
    topic.send({"id": 3, "c": 1})
    topic.send(None, key="4")
    assert counts(run(project)) == (1, 0, 0, 0)
    load(project, "raw.c", "id\n2\n")
    assert counts(run(project)) == (1, 0, 0, 0)
    assert_holds(project, "a.t", "id c", [(1, 1), (2, 2), (3, 1)])
    assert project.rows("a.t_quarantine") == [] and run(project).json["outcome"] == "up_to_date"
