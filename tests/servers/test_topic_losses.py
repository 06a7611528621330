"""Records that the brokers have compacted, lost or damaged."""

from tests.e2e.steps import assert_holds, run
from tests.servers.change_events import UNAVAILABLE, ChangeLog


def segment_of(kafka, topic):
    return kafka.processes["kafka"].folder / "data" / f"{topic.name}-0" / f"{0:020}.log"


def test_a_pause_that_may_have_lost_tombstones_stops_an_upsert(project, topic):
    topic.configure({"cleanup.policy": "compact", "delete.retention.ms": 1})
    topic.pipeline(project, {"identifier": ["id"]})
    for id in (1, 2):
        topic.send({"id": id}, key={"id": id})
        run(project)
    topic.send(None, key={"id": 1})
    topic.compact_away(2)
    assert "delete.retention.ms" in run(project, expect=2).stderr
    run(project, "--adopt", "s=earliest")


def test_a_compacted_update_is_not_given_an_outdated_toast_value(project, topic):
    log = ChangeLog(topic)
    topic.pipeline(project, {"identifier": ["id"]}, format="debezium")
    log.send(log.insert({"id": 1, "body": "old"}))
    run(project)
    log.send(log.update({"id": 1, "body": "new"}), log.update({"id": 1, "body": UNAVAILABLE}))
    topic.compact_away(1, filler=log.insert({"id": 0, "body": ""})[0].value)
    assert "compaction may have taken" in run(project, expect=2).stderr


def test_a_log_that_was_cut_short_and_has_grown_again_is_noticed(project, kafka, topic):
    topic.pipeline(project)
    topic.send({"n": 0})
    kept_bytes = segment_of(kafka, topic).stat().st_size
    topic.send({"n": 1}, {"n": 2})
    topic.send({"n": 10}, partition=1)
    run(project)
    with kafka.down("kafka"), segment_of(kafka, topic).open("r+b") as segment:
        segment.truncate(kept_bytes)
    topic.producer = topic.new_producer()
    topic.send({"n": 3}, {"n": 4}, {"n": 5})
    topic.send({"n": 11}, partition=1)
    assert "lost the records from 1 on" in run(project, expect=2).stderr
    run(project, "--adopt", "s=earliest")
    assert_holds(project, "a.t", "n", [(n,) for n in (0, 1, 2, 3, 4, 5, 10, 11)])


def test_a_record_that_was_damaged_on_disk_is_not_read(project, kafka, topic):
    topic.pipeline(project)
    topic.send({"n": 1234567})
    with segment_of(kafka, topic).open("r+b") as segment:
        segment.seek(segment.read().index(b"1234567"))
        segment.write(b"9")
    assert "CRC" in run(project, expect=4).stderr
