"""What a release stored about topics and sinks carries on, and its examples for them work with today's program."""

import json
import os
import subprocess
import sys

import pytest

from tests.e2e.steps import assert_holds, load
from tests.released.archive import open_in_place, unpack
from tests.released.server_state import restore_kafka, restore_opensearch
from tests.servers.change_events import UNAVAILABLE, ChangeLog
from tests.support.destinations import Index, Topic, fresh_name
from tests.support.pipelines import tuples
from tests.support.project import BINARY
from tests.support.rows import assert_same_rows

pytestmark = [pytest.mark.embedded_only, pytest.mark.local_only]


def test_topics_are_read_on_from_their_offsets(project, monkeypatch, kafka):
    open_in_place(project, monkeypatch, "topics")
    topics = restore_kafka(project, kafka)
    # No record since the offset has the column `note`, so the query binds only by what the offset remembers.
    topics["released-events"].send({"n": 5})
    # Both are older than what the side tables hold: the first only for the column a, the second for the whole row.
    topics["released-patches"].send({"id": 1, "v": 3, "a": "mid", "b": "mid"}, {"id": 2, "v": 3, "a": "deleted"})
    log = ChangeLog(topics["released-changes"])
    # Past the positions of the restored records.
    log.lsn = 10_000
    log.send(log.update({"id": 1, "body": UNAVAILABLE}), log.insert({"id": 2, "body": "again"}))
    project.run("run", "pipelines")

    assert_holds(project, "out.events", "n letters", [(1, 3), *((n, None) for n in (2, 3, 4, 5))])
    assert_holds(project, "out.events_quarantine", "source line", [("released-events/0", 1)])
    # It had no table yet, so only its consumer group knew where it starts.
    assert_holds(project, "out.latest", "n", [(4,), (5,)])
    assert_holds(project, "out.patched", "id v a b", [(1, 5, "new", "mid"), (3, 1, "unread", None)])
    for table in ("out.mirrored", "out.by_lsn"):
        assert_holds(project, table, "id body", [(1, "one"), (2, "again"), (3, "unread")])
    inserts = [(id, "INSERT") for id in (1, 2, 3, 2)]
    assert_same_rows(tuples(project, "out.logged"), [*inserts, (2, "DELETE"), (3, "UPDATE_AFTER"), (1, "UPDATE_AFTER")])


def test_sinks_go_on_from_their_positions(project, monkeypatch, kafka, opensearch):
    def run(name):
        sinks = project.run("run", f"pipelines/{name}.yaml", "--json").json["sinks"]
        return [(sink["upserted"], sink["deleted"]) for sink in sinks]

    def topic(name):
        return Topic(kafka["KAFKA_BROKERS"], f"released-{name}")

    open_in_place(project, monkeypatch, "sinks")
    topics = restore_kafka(project, kafka)
    restore_opensearch(project, opensearch)
    [large] = [v for id, v in tuples(project, "raw.s") if id == "a"]
    assert run("current") == [(0, 0)] * 3
    # Of five updates and a delete, the topic had got four updates and the index two.
    topics["released-stopped"].configure({"max.message.bytes": 1 << 20})
    assert run("stopped") == [(1, 1), (3, 1)]

    load(project, "raw.s", "id,v\nb,third\ng,third\n")
    assert run("current") + run("stopped") == [(2, 0)] * 5
    expected = {key: ["first", "second"] for key in "cde"}
    expected |= {"a": ["first", large], "b": ["first", "second", "third"], "f": ["first", None], "g": ["third"]}
    for name in ("current", "stopped"):
        assert {key: [row and row["v"] for row in rows] for key, rows in topic(name).history().items()} == expected
        assert_same_rows(Index(opensearch["OPENSEARCH_URL"], f"released-{name}").rows(), project.rows(f"out.{name}"))
    envelopes = topic("envelopes").history()
    operations = {json.loads(key)["id"]: "".join(it["op"] for it in envelopes[key] if it) for key in envelopes}
    assert operations == dict.fromkeys("acde", "cu") | {"b": "cuu", "f": "cd", "g": "c"}


def unpack_example(tmp_path, name, new_names):
    """Today's examples are tested on the same servers, so this one gets other names for its topic and its index."""
    unpack("manual", tmp_path / "manual")
    example = tmp_path / "manual/examples" / name
    for file in example.iterdir():
        for old, new in new_names.items():
            file.write_text(file.read_text().replace(old, new))
    return example


def test_the_email_example(project, tmp_path, kafka):
    example = unpack_example(tmp_path, "emails", {"email-events": fresh_name()})
    variables = {"KAFKA_BROKERS": kafka["KAFKA_BROKERS"]}
    assert "1 passed" in project.run("test", example / "email_events.yaml", env=variables).stderr
    subprocess.run([sys.executable, example / "send_events.py", "200"], env=os.environ | variables, check=True)
    project.run("run", example / "email_events.yaml", env=variables)
    rows = project.rows("mail.events")
    assert len(rows) == 200 and all(row["subject"] for row in rows) and any(row["verdict"] for row in rows)


def test_the_tour_of_sinks(project, tmp_path, kafka, opensearch):
    topic, index = Topic(kafka["KAFKA_BROKERS"]), Index(opensearch["OPENSEARCH_URL"])
    names = {"video-performance": topic.name, "index: videos": f"index: {index.name}", "/videos/": f"/{index.name}/"}
    example = unpack_example(tmp_path, "video_sinks", names)
    env = project.env | kafka | opensearch | {"FLOELINE_BINARY": str(BINARY)}
    tour = subprocess.run([example / "tour.sh"], env=env, capture_output=True, text=True)
    assert tour.returncode == 0, tour.stdout + tour.stderr

    assert tour.stdout.partition("A search for its new name")[2].count('"Glacier Live"') == 2
    renamed = ["Glacier Cam", "Glacier Live"]
    channels = {key: [row["channel"] for row in rows] for key, rows in topic.history().items()}
    assert channels == {"a1": renamed, "a2": renamed, "b1": ["Polar Routes"]}
    assert_same_rows(index.rows(), topic.rows())
