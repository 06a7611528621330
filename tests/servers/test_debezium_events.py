"""Debezium's records in orders that are hard to get from the real connector."""

from datetime import time

import pytest

from tests.e2e.steps import assert_holds, counts, run
from tests.servers.change_events import UNAVAILABLE, ChangeLog
from tests.servers.test_ingest_formats import connect_envelope

BY_ID = {"identifier": ["id"]}


@pytest.fixture
def log(project, topic):
    topic.pipeline(project, BY_ID, format="debezium")
    return ChangeLog(topic)


def test_a_key_change_waits_for_its_other_half_and_keeps_toast_values(project, log):
    log.send(log.insert({"id": 1, "body": "one"}), log.insert({"id": 2, "body": "two"}))
    run(project)
    removal, creation = log.change_key(1, {"id": 11, "body": UNAVAILABLE})
    log.send(removal)
    assert "other half" in run(project).stderr
    assert_holds(project, "a.t", "id body", [(1, "one"), (2, "two")])
    log.send(creation, partition=1)
    run(project)
    assert_holds(project, "a.t", "id body", [(11, "one"), (2, "two")])

    # The create comes first this time, and its value is in a record that is still to come.
    update = log.update({"id": 2, "body": "new"})
    removal, creation = log.change_key(2, {"id": 12, "body": UNAVAILABLE})
    log.send(creation, *log.change_key(12, {"id": 13, "body": UNAVAILABLE}), partition=1)
    run(project)
    log.send(update, removal, log.insert({"id": 2, "body": "another"}))
    run(project)
    assert_holds(project, "a.t", "id body", [(11, "one"), (13, "new"), (2, "another")])


def test_a_key_change_keeps_toast_values_under_a_renamed_identifier(project, topic, log):
    query = {"identifier": ["k"], "sql": "SELECT id AS k, body, _change_type FROM s"}
    topic.pipeline(project, query, format="debezium")
    log.send(log.insert({"id": 1, "body": "one"}))
    run(project)
    log.send(*log.change_key(1, {"id": 2, "body": UNAVAILABLE}))
    run(project)
    assert project.rows("a.t") == [{"k": 2, "body": "one"}]


@pytest.mark.parametrize("sequence", [{}, {"sequence_by": "_lsn"}, {"sequence_by": "v"}])
def test_a_filter_loses_neither_a_toast_value_nor_a_delete(project, topic, log, sequence):
    query = {"sql": "SELECT id, v, body, _lsn, _change_type FROM s WHERE v > 0"}
    topic.pipeline(project, BY_ID | query | sequence, format="debezium")
    log.send(log.insert({"id": 1, "v": 1, "body": "old"}))
    run(project)
    log.send(log.update({"id": 1, "v": 0, "body": "new"}), log.update({"id": 1, "v": 2, "body": UNAVAILABLE}))
    log.send(log.insert({"id": 2, "v": 1}, lsn=99999), log.delete({"id": 2, "v": 0})[:1])
    run(project)
    assert_holds(project, "a.t", "id body", [(1, "new")])


def test_what_a_restarted_connector_sends_again_changes_nothing(project, log):
    log.send(log.insert({"id": 1, "body": "one"}), log.insert({"id": 3, "body": "three"}))
    changes = [
        log.update({"id": 3, "body": UNAVAILABLE}),
        log.delete({"id": 3}),
        *log.change_key(1, {"id": 2, "body": UNAVAILABLE}),
        log.insert({"id": 1, "body": "another"}),
        log.insert({"id": 4, "body": "four"}),
    ]
    log.send(*changes)
    run(project)
    for event in (event for change in changes[:-1] for event in change):
        log.send([event])
        assert counts(run(project)) == (0, 0, 0, 0)
    # A restored database counts its positions from an earlier one.
    log.lsn -= 300
    log.send(log.update({"id": 4, "body": "restored"}))
    run(project)
    assert_holds(project, "a.t", "id body", [(1, "another"), (2, "one"), (4, "restored")])


def test_a_toast_value_that_the_table_lacks_is_never_made_up(project, topic, log):
    log.send(log.insert({"id": 1, "body": "one"}), log.update({"id": 2, "body": UNAVAILABLE}))
    assert "the row with id = 2: column body" in run(project, expect=2).stderr
    topic.pipeline(project, BY_ID, format="debezium", on_error="quarantine")
    assert counts(run(project)) == (1, 0, 0, 1)
    log.send(log.read({"id": 2, "body": "two"}, lsn=None))
    run(project)
    assert_holds(project, "a.t", "id body", [(1, "one"), (2, "two")])


@pytest.mark.parametrize("changes_key", [False, True])
def test_a_null_that_may_stand_for_a_toast_value_stops_the_run(project, log, changes_key):
    log.send(log.insert({"id": 1, "v": [0.5] * 500}), log.insert({"id": 2, "v": [0.5]}))
    log.send(log.update({"id": 2, "v": None}))
    run(project)
    assert_holds(project, "a.t", "id v", [(1, [0.5] * 500), (2, None)])
    log.send(*log.change_key(1, {"id": 3, "v": None}) if changes_key else [log.update({"id": 1, "v": None})])
    assert "column v: it was large and is now NULL" in run(project, expect=2).stderr


def test_an_array_of_addresses_is_not_taken_for_one_of_text(project, log):
    log.send(log.insert({"id": 1, "v": ["10.0.0.1"] * 500}), log.update({"id": 1, "v": None}))
    assert "column v: it was large and is now NULL" in run(project, expect=2).stderr


def test_a_query_cannot_compute_from_a_null_that_may_stand_for_a_toast_value(project, topic, log):
    topic.pipeline(
        project, {"identifier": ["id"], "sql": "SELECT id, len(v) AS n, _change_type FROM s"}, format="debezium"
    )
    log.send(log.insert({"id": 1, "v": [0.5] * 500}), log.update({"id": 1, "v": None}))
    assert "The query computes from v" in run(project, expect=2).stderr


def test_a_truncation_parts_the_records_of_every_partition(project, log):
    log.send(log.insert({"id": 1}))
    log.send(log.insert({"id": 2}), partition=1)
    earlier, snapshot, truncation = log.insert({"id": 3}), log.read({"id": 4}, lsn=None), log.truncate()
    log.send(log.insert({"id": 5}), partition=1)
    run(project)
    later = log.insert({"id": 1})
    log.send(earlier, snapshot, truncation, later)
    run(project)
    assert_holds(project, "a.t", "id", [(1,), (5,)])
    log.send(earlier, later)
    log.send(truncation, partition=1)
    run(project)
    assert_holds(project, "a.t", "id", [(1,), (5,)])

    late, truncation = log.insert({"id": 6}), log.truncate()
    log.send(truncation)
    run(project)
    log.send(late, partition=1)
    run(project)
    assert project.rows("a.t") == []


def test_a_truncation_can_be_staged_and_rolled_back(project, log):
    log.send(log.insert({"id": 1}))
    run(project)
    log.send(log.truncate(), log.insert({"id": 2}))
    run(project, "--stage")
    assert_holds(project, "a.t", "id", [(1,)])
    project.run("publish", "p.yaml")
    assert project.rows("a.t") == []
    project.run("rollback", "p.yaml")
    assert_holds(project, "a.t", "id", [(1,)])
    run(project, "--resume")
    assert_holds(project, "a.t", "id", [(2,)])


def test_a_truncation_of_one_of_several_tables_is_refused(project, log):
    log.send(log.insert({"id": 1}), log.insert({"id": 2}, table="other"), log.truncate())
    assert "the topic holds several tables" in run(project, expect=2).stderr


@pytest.mark.parametrize(
    "target",
    [{"sequence_by": "_lsn"}, {"sequence_by": "at", "sql": "SELECT id, n, s._lsn AS at, _change_type FROM s"}],
)
def test_offsets_outrank_an_lsn(project, topic, log, target):
    topic.pipeline(project, BY_ID | target, format="debezium")
    log.send(*(log.read({"id": id, "n": 0}, lsn=23337152) for id in (1, 2, 3)))
    run(project)
    log.send(log.update({"id": 1, "n": 1}, lsn=23336768), log.read({"id": 2, "n": 2}, lsn=None))
    log.send(log.delete({"id": 3})[1:])
    run(project)
    assert_holds(project, "a.t", "id n", [(1, 1), (2, 2)])


def test_an_lsn_in_a_stored_tombstone_holds_back_no_row(project, topic, log):
    project.write("rows.csv", "id,_lsn,_change_type\n1,99999,INSERT\n2,99999,DELETE\n")
    project.run("load", "a.t", "rows.csv", "--identifier=id", "--sequence-by=_lsn")
    topic.pipeline(project, BY_ID | {"sequence_by": "_lsn"}, format="debezium")
    log.send(log.update({"id": 1}), log.insert({"id": 2}))
    run(project, "--adopt", "s=earliest")
    assert_holds(project, "a.t", "id _lsn", [(1, 1100), (2, 1200)])


@pytest.mark.parametrize("on_update", ["replace", "patch"])
def test_a_delete_needs_no_sequence_value(project, topic, log, on_update):
    topic.pipeline(project, BY_ID | {"sequence_by": "v", "on_update": on_update}, format="debezium")
    log.send(*(log.insert({"id": id, "v": 5}) for id in range(1, 6)))
    run(project)
    log.send(log.delete({"id": 1, "v": 0})[:1], log.delete({"id": 2, "v": None})[:1], log.delete({"id": 3})[1:])
    log.send(log.delete({"id": 4, "v": 5}), log.insert({"id": 4, "v": 3}), log.update({"id": 5, "v": 4}))
    run(project)
    assert_holds(project, "a.t", "id v", [(4, 3), (5, 5)])


def test_an_identifier_outside_the_key_follows_the_row_before(project, topic, log):
    topic.pipeline(project, {"identifier": ["mail"]}, format="debezium")
    log.send(log.insert({"id": 1, "mail": "a"}))
    log.send(log.insert({"id": 2, "mail": "b"}), partition=1)
    run(project)
    # Whichever partition is fetched first, it holds an event that must wait for the other.
    for id, old, new in [(1, "a", "c"), (2, "b", "a"), (1, "c", "b")]:
        log.send(log.update({"id": id, "mail": new}, {"id": id, "mail": old}), partition=id - 1)
    run(project)
    assert_holds(project, "a.t", "id mail", [(1, "b"), (2, "a")])
    log.send(log.delete({"id": 1, "mail": "b"}))
    run(project)
    assert_holds(project, "a.t", "id mail", [(2, "a")])
    log.send(log.update({"id": 2, "mail": "d"}), partition=1)
    assert "REPLICA IDENTITY FULL" in run(project, expect=2).stderr


def test_times_that_iceberg_cannot_hold_are_text(project, topic):
    fields = {
        "span": {"type": "int64", "name": "io.debezium.time.MicroTime"},
        "fine": {"type": "int64", "name": "io.debezium.time.NanoTime"},
        "plain": {"type": "int64", "name": "io.debezium.time.MicroTime"},
    }
    for span in (3_020_399_000_000, -1_500_000):
        record = connect_envelope(fields, "c", {"span": span, "fine": 3_600_123_456_700, "plain": 10_000_000})
        record["payload"]["source"]["connector"] = "mysql"
        topic.send(record)
    topic.pipeline(project, format="debezium", columns={"plain": "time"})
    run(project)
    expected = [(span, "01:00:00.1234567", time(0, 0, 10)) for span in ("838:59:59", "-00:00:01.5")]
    assert_holds(project, "a.t", "span fine plain", expected)
