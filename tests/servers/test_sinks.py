"""Sinks on a real broker and a real OpenSearch. PyIceberg says what they should hold."""

import base64
import json
import math
import random
import shutil
import signal
from datetime import date, time
from uuid import UUID

import pyarrow as pa
import pytest

from scripts.servers.fault_proxy import FaultProxy, Faults, Reply
from scripts.servers.registry import ACCESS_KEY, SECRET_KEY
from tests.e2e.steps import load, run, write_pipeline
from tests.support.destinations import Index, Topic, java_partition, wait_until
from tests.support.project import CHECKOUT, HANG_TIMEOUT_S, Project
from tests.support.rows import assert_same_rows
from tests.support.values import awkward_table, nested_table


@pytest.fixture
def topic(kafka):
    return Topic(kafka["KAFKA_BROKERS"])


@pytest.fixture
def index(opensearch):
    return Index(opensearch["OPENSEARCH_URL"])


def follow(project, *sinks, **target):
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "sinks": sinks, **target})


def hold(project, **values):
    """Makes the source hold just these ids, each with its `v`."""
    text = "id,v\n" + "".join(f"{key},{value}\n" for key, value in values.items())
    load(project, "raw.s", text, "--identifier", "id", "--write", "sync")


def sent(result):
    return [(sink["upserted"], sink["deleted"]) for sink in result.json["sinks"]]


def assert_current(project, *destinations):
    __tracebackhide__ = True
    for destination in destinations:
        assert_same_rows(destination.rows(), project.rows("a.t"), type(destination).__name__)


def values_by_key(topic):
    return {key: [row and row["v"] for row in rows] for key, rows in topic.history().items()}


def test_sinks_follow_runs_audits_staging_and_rollback(project, topic, index):
    follow(project, topic.sink(), index.sink(), audits=[{"check": "v >= 0"}])
    hold(project, a=-1)
    assert run(project, expect=3).json["outcome"] == "audit_failed"
    assert not topic.exists() and not index.concrete_names()

    hold(project, a=1, b=1, c=1)
    assert sent(run(project)) == [(3, 0)] * 2
    hold(project, a=1, b=-2, d=2)
    run(project, expect=3)
    hold(project, a=1, b=2, d=2)
    assert "sinks" not in run(project, "--stage").json
    assert_current(project, topic, index)

    assert sent(project.run("publish", "p.yaml", "--json")) == [(2, 1)] * 2
    assert_current(project, topic, index)
    project.run("maintain", "a.t")
    assert sent(run(project)) == [(0, 0)] * 2

    assert f"to kafka:{topic.name}: 2 upserted, 1 deleted" in project.run("rollback", "p.yaml").stdout
    assert_current(project, index)
    assert values_by_key(topic) == {"a": [1], "b": [1, 2, 1], "c": [1, None, 1], "d": [2, None]}


def test_sinks_follow_a_column_that_is_dropped_or_changes_its_type(project, topic, index):
    hold(project, a=1, b=2)
    for select in ["id, v, 1 AS w", "id, v", "id, 'v' || nullif(v, 2) AS v"]:
        follow(project, topic.sink(), index.sink(), sql=f"SELECT {select} FROM s")
        assert sent(run(project)) == [(2, 0)] * 2
        assert_current(project, topic, index)
    assert sent(run(project)) == [(0, 0)] * 2


def as_sent(value):
    """What docs/sinks.md says that a value looks like."""
    match value:
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case date() | time():
            return value.isoformat()
        case UUID():
            return str(value)
        case bytes():
            return base64.b64encode(value).decode()
        case dict():
            return {name: as_sent(member) for name, member in value.items()}
        case list():
            return [as_sent(item) for item in value]
    return value


# PyIceberg reads a NULL list of structs as an empty one.
@pytest.mark.no_cross_check
def test_every_type_and_awkward_key_arrives_intact(project, topic, index):
    keys = ["", " ", 'q"\\', "line\nbreak\t\0", "é😀", "a/b?c", "k" * 512, "k" * 513, *map(str, range(12))]
    rows = awkward_table(random.Random(0)).set_column(0, "id", pa.array(keys))
    nested = pa.concat_tables([nested_table()] * 5).drop_columns("id")
    for name in nested.column_names:
        rows = rows.append_column(name, nested[name])
    project.run("load", "raw.s", project.write("rows.parquet", rows))
    follow(project, topic.sink(partitions=7), index.sink())
    run(project)

    expected = {row["id"]: as_sent(row) for row in rows.to_pylist(maps_as_pydicts="strict")}
    for row in expected.values():
        row["by number"] = row["by number"] and {str(key): value for key, value in row["by number"].items()}
    for message in topic.messages():
        assert message.partition() == java_partition(message.key(), 7)
        row, exact = json.loads(message.value()), json.loads(message.value(), parse_float=str)
        wanted = expected.pop(message.key().decode())
        for name in ("decimal9", "decimal18", "decimal38"):
            digits = wanted.pop(name)
            del row[name]
            assert str(exact[name]) == ("None" if digits is None else f"{digits:f}")
        if isinstance(row["float"], float):
            row["float"] = pa.scalar(row["float"], pa.float32()).as_py()
        assert_same_rows([row], [wanted])
    assert not expected
    assert_same_rows(index.rows(), topic.rows())
    assert {key for key in index.documents() if not key.startswith("sha256:")} == set(keys) - {"", "k" * 513}
    assert len(index.documents({"term": {"id": "a/b?c"}})) == 1
    late = index.documents({"range": {"timestamptz": {"gte": "2024-02-29", "lt": "2024-03-01"}}})
    assert late and all(row["timestamptz"] == "2024-02-29T12:00:00.000001+00:00" for row in late.values())


def test_debezium_envelopes_columns_and_compound_keys(project, topic, index):
    sinks = topic.sink(format="debezium", columns=["id", "v"]), index.sink(columns=["v"], mapping={"v": "keyword"})
    follow(project, *sinks, identifier=["id", "part"])
    for text in ("a,1,1,x\nb,1,1,x\nc,1,1,x\n", "a,1,2,x\nc,1,1,unseen\n"):
        load(project, "raw.s", "id,part,v,other\n" + text, "--identifier", "id", "--write", "sync")
        result = run(project)

    history = topic.history()
    a1, a2, b1, c1 = ({"id": key, "v": v} for key, v in (("a", 1), ("a", 2), ("b", 1), ("c", 1)))
    assert {key: [it and (it["op"], it["before"], it["after"]) for it in history[key]] for key in history} == {
        '{"id":"a","part":1}': [("c", None, a1), ("u", a1, a2)],
        '{"id":"b","part":1}': [("c", None, b1), ("d", b1, None), None],
        '{"id":"c","part":1}': [("c", None, c1)],
    }
    assert history['{"id":"a","part":1}'][-1]["source"]["snapshot_id"] == result.json["targets"][0]["snapshot_id"]
    assert index.documents() == {'["a",1]': {"v": 2}, '["c",1]': {"v": 1}}
    [mapping] = index.call("GET", "/{}/_mapping").values()
    assert mapping["mappings"]["properties"] == {"v": {"type": "keyword"}}


def test_a_sink_on_a_table_with_rows_must_say_where_it_starts(project, topic, index):
    follow(project)
    hold(project, a=1)
    run(project)
    hold(project, a=1, b=2)
    follow(project, topic.sink())
    assert "start: beginning" in run(project, expect=2).stderr
    assert len(project.rows("a.t")) == 1

    follow(project, topic.sink(start="now"), index.sink(start="beginning"))
    run(project)
    assert values_by_key(topic) == {"b": [2]}
    assert_current(project, index)

    load(project, "raw.s", "id,v,seen\nc,3,2026-01-02\n")
    run(project)
    [mapping] = index.call("GET", "/{}/_mapping").values()
    assert mapping["mappings"]["properties"]["seen"] == {"type": "date", "ignore_malformed": True}


def test_a_staging_copy_cannot_write_into_the_sinks(project, tmp_path, topic, index):
    staging = Project(tmp_path / "staging")
    for copy, value in ((project, 1), (staging, 2)):
        follow(copy, topic.sink(), index.sink())
        hold(copy, a=value)
    run(project)
    for flags in ((), ("--resync", "kafka", "--resync", "opensearch")):
        errors = [sink["error"]["message"] for sink in run(staging, *flags, expect=2).json["sinks"]]
        assert len(errors) == 2 and all("follows another table" in error for error in errors)
    assert_current(project, topic, index)


def test_a_copied_project_is_refused_its_originals_sinks_and_a_moved_one_carries_on(project, tmp_path, topic, index):
    follow(project, topic.sink(), index.sink())
    hold(project, a=1)
    run(project)
    project.close()
    vars(project).pop("catalog", None)
    original, project.path = project.path, shutil.copytree(project.path, tmp_path / "copy")
    project.run("relocate")
    hold(project, a=2)
    sinks = run(project, expect=2).json["sinks"]
    assert ["follows another table" in sink["error"]["message"] for sink in sinks] == [True, True]
    shutil.rmtree(original)
    run(project)
    assert_current(project, topic, index)


def test_a_resync_mends_an_expired_range_and_lost_destinations(project, kafka, topic, index):
    both = ("--resync", topic.name, "--resync", f"opensearch:{index.name}")

    def assert_needs_resync(*reasons):
        for sink, reason in zip(run(project, expect=2).json["sinks"], reasons, strict=True):
            assert reason in sink["error"]["message"] and "--resync" in sink["error"]["hint"]

    follow(project, topic.sink(), index.sink())
    for values in ({"a": 1, "b": 1, "c": 1}, {"a": 1, "b": 1}):
        hold(project, **values)
        run(project)
    follow(project)
    hold(project, a=1, d=2)
    run(project)
    for tag in project.catalog.load_table("a.t").metadata.refs.keys() - {"main"}:
        project.catalog.load_table("a.t").manage_snapshots().remove_tag(tag).commit()
    project.run("maintain", "a.t", "--only", "expire", "--expire-older-than", "1ms")
    follow(project, topic.sink(), index.sink())
    assert_needs_resync("has expired", "has expired")
    assert "Did you mean" in run(project, "--resync", f"kafka:{topic.name}x", expect=2).stderr
    [old] = index.concrete_names()
    run(project, *both)
    assert values_by_key(topic) == {"a": [1, 1], "b": [1, None], "c": [1, None], "d": [2]}
    assert_current(project, index)
    [new] = index.concrete_names()
    assert new != old

    follow(project, topic.sink(format="debezium"), index.sink(columns=["v"]))
    assert_needs_resync("is now to get debezium", "is now to get json of [v]")
    follow(project, topic.sink(), index.sink())
    topic.delete()
    index.call("DELETE", f"/{new}")
    assert_needs_resync("was deleted", "was deleted")
    run(project, *both)
    assert_current(project, topic, index)

    Topic(kafka["KAFKA_BROKERS"], f"floeline-position-{topic.name}").delete()
    index.call("DELETE", "/floeline-positions/_doc/{}")
    assert_needs_resync("position is gone", "position is gone")
    hold(project, d=3)
    run(project, *both)
    assert_current(project, topic, index)


def test_a_refused_document_is_reported_until_its_row_is_mended(project, topic, index):
    index.call("PUT", "/{}", {"mappings": {"properties": {"v": {"type": "long"}}}})
    follow(project, index.sink(), topic.sink())
    for values in ({"a": "1", "bad": "many"}, {"a": "2", "bad": "many"}):
        hold(project, **values)
        result = run(project, expect=2)
        assert result.json["outcome"] == "sink_behind"
        assert "key bad: mapper_parsing_exception" in result.stderr and "'many'" in result.stderr
    assert_current(project, topic)
    [status] = project.run("status", "p.yaml", "--json").json["targets"]
    assert [(sink["kind"], sink["pending"], sink["lag_ms"] > 0) for sink in status["sinks"]] == [
        ("opensearch", 2, True),
        ("kafka", 0, False),
    ]

    hold(project, a="3", bad="4")
    run(project)
    assert_current(project, index)

    follow(project, index.sink(on_error="skip"))
    hold(project, a="3", bad="4", worse="lots", c="5")
    result = run(project)
    assert "skipped key worse: mapper_parsing_exception" in result.stderr and result.json["sinks"][0]["skipped"] == 1
    assert index.documents().keys() == {"a", "bad", "c"}
    assert "did not create" in run(project, "--resync", "opensearch", expect=2).stderr


def test_a_record_too_large_for_the_topic_is_named(project, topic):
    topic.create(**{"max.message.bytes": "2000"})
    follow(project, topic.sink())
    hold(project, small="x", big=random.Random(0).randbytes(3000).hex())
    assert "refused the record with the key big" in run(project, expect=2).stderr
    assert not topic.has_open_transaction() and topic.messages() == []
    hold(project, small="x", big="y")
    run(project, "--resync", "kafka")
    assert values_by_key(topic) == {"small": ["x"], "big": ["y"]}


@pytest.mark.filterwarnings("ignore:Merge on read")
def test_a_key_that_another_writer_doubled_is_not_deleted_with_its_double(project, topic):
    follow(project, topic.sink(), write="upsert")
    hold(project, a=1)
    run(project)
    table = project.catalog.load_table("a.t")
    table.append(pa.Table.from_pylist([{"id": "a", "v": 2}], table.schema().as_arrow()))
    run(project)
    project.catalog.load_table("a.t").delete("v = 2")
    run(project)
    assert values_by_key(topic) == {"a": [1, 2, 1]}


def test_kafka_takes_sasl_and_keeps_the_password_to_itself(project, kafka, topic):
    hold(project, a=1)
    project.secrets = {SECRET_KEY, "not-the-password"}
    for password, exit_code in (("not-the-password", 2), (SECRET_KEY, 0)):
        login = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": ACCESS_KEY}
        follow(project, topic.sink(brokers=kafka["KAFKA_SASL_BROKERS"], properties=login | {"sasl.password": password}))
        run(project, expect=exit_code)
    assert_current(project, topic)
    assert SECRET_KEY not in project.catalog.load_table("a.t").metadata.model_dump_json()


def test_following_publishes_and_delivers_while_another_sink_is_down(project, topic, index):
    unavailable = Faults(intercept=lambda _: Reply(503))
    with FaultProxy(index.url, unavailable) as proxy:
        follow(project, index.sink(url=proxy.url), topic.sink())
        hold(project, a=1)
        with project.start("run", "p.yaml", "--follow", "--interval", "50ms") as process:
            try:
                wait_until(lambda: topic.exists() and topic.rows())
                hold(project, a=2)
                wait_until(lambda: topic.rows() == [{"id": "a", "v": 2}])
                assert not index.concrete_names()
                proxy.faults = Faults()
                wait_until(lambda: is_exposed(index) and index.rows() == topic.rows())
                process.send_signal(signal.SIGTERM)
                assert process.wait(HANG_TIMEOUT_S) == 4
            finally:
                process.kill()


def is_exposed(index):
    return any(entry["aliases"] for entry in index.call("GET", "/{}*").values())


def test_the_video_example(project, kafka, opensearch):
    shutil.copytree(CHECKOUT / "examples/video_sinks", project.path, dirs_exist_ok=True)
    project.env |= {"KAFKA_BROKERS": kafka["KAFKA_BROKERS"], "OPENSEARCH_URL": opensearch["OPENSEARCH_URL"]}
    project.run("load", "raw.videos", "videos.csv", "--identifier", "video_id")
    project.run("load", "raw.channels", "channels.csv", "--identifier", "channel_id")
    project.run("run", "video_performance.yaml")
    project.run("load", "raw.channels", "renamed.csv")
    assert sent(project.run("run", "video_performance.yaml", "--json")) == [(2, 0)] * 2

    rows = as_sent(project.rows("analytics.video_performance"))
    index = Index(opensearch["OPENSEARCH_URL"], "videos")
    assert_same_rows(Topic(kafka["KAFKA_BROKERS"], "video-performance").rows(), rows)
    assert_same_rows(index.rows(), rows)
    assert index.documents({"match": {"channel": "live"}}).keys() == {"a1", "a2"}
