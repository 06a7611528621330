"""Avro from a registry's stand-in, and Debezium's envelopes."""

import base64
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

from tests.e2e.steps import assert_holds, counts, run
from tests.servers.topics import framed, registry

UNAVAILABLE = "__debezium_unavailable_value"


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}


def test_avro_values_keep_their_types_as_the_schema_evolves(project, topic):
    place = record("Place", city="string")
    fields = {
        "id": "int",
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        "day": {"type": "int", "logicalType": "date"},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "token": {"type": "string", "logicalType": "uuid"},
        "code": "string",
        "ratio": "float",
        "raw": "bytes",
        "kind": {"type": "enum", "name": "Kind", "symbols": ["A", "B"]},
        "tags": {"type": "array", "items": "long"},
        "counts": {"type": "map", "values": "int"},
        "note": ["null", "double"],
    }
    row = {
        "id": 1,
        "price": Decimal("-0.05"),
        "day": date(1969, 12, 31),
        "at": datetime(2026, 3, 1, 12, 0, 0, 123000, UTC),
        "token": uuid.UUID(int=7),
        "code": "2026-01-01",
        "ratio": float("inf"),
        "raw": b"\x00\xff",
        "kind": "B",
        "tags": [],
        "counts": {'a"': 1},
        "note": None,
    }
    first = record("Item", **fields)
    reference = {"name": "Place", "subject": "place", "version": 1}
    entries = {
        "/schemas/ids/1": {"schema": first},
        "/schemas/ids/2": {"schema": record("Item", id="long", place="Place"), "references": [reference]},
        "/schemas/ids/3": {"schema": "long"},
        "/subjects/place/versions/1": {"schema": place},
    }
    with registry(entries) as url:
        topic.send(framed(1, first, row), framed(1, first, row | {"id": 2}))
        topic.pipeline(project, {"identifier": ["id"]}, format="avro", schema_registry=f"{url}/wrong")
        assert "HTTP 404" in run(project, expect=2).stderr
        topic.pipeline(project, {"identifier": ["id"]}, format="avro", schema_registry=url, on_error="quarantine")
        run(project)
        assert project.rows("a.t")[0] == row | {"counts": [('a"', 1)]}
        assert str(project.catalog.load_table("a.t").schema().find_type("note")) == "double"

        second = framed(2, record("Item", id="long", place=place), {"id": 1 << 40, "place": {"city": "Oslo"}})
        topic.send(second, second[:-1], second + b"!", framed(9, "int", 1), b"{}")
        topic.send(None, key=framed(3, "long", 2))
        assert counts(run(project)) == (1, 0, 1, 4)
    assert [(row["id"], row["place"]) for row in sorted(project.rows("a.t"), key=lambda row: row["id"])] == [
        (1, None),
        (1 << 40, {"city": "Oslo"}),
    ]


def test_a_schema_that_is_late_or_soft_deleted_is_found(project, topic):
    place = record("Place", city="string")
    reference = {"name": "Place", "subject": "place", "version": 1}
    entries = {
        "/schemas/ids/1": {"schema": record("Item", place="Place"), "references": [reference]},
        "/subjects/place/versions/1?deleted=true": {"schema": place},
    }
    with registry(entries, late=["/schemas/ids/1"]) as url:
        topic.send(framed(1, record("Item", place=place), {"place": {"city": "Oslo"}}))
        topic.pipeline(project, format="avro", schema_registry=url)
        run(project)
    assert project.rows("a.t") == [{"place": {"city": "Oslo"}}]


def test_a_tombstone_deletes_by_a_key_that_is_a_json_string(project, topic):
    topic.pipeline(project, {"identifier": ["id"]})
    topic.send({"id": "k1"}, {"id": 'a"é'}, {"id": "007"}, {"id": "kept"})
    run(project)
    for key in ('"k1"', r'"a\"\u00e9"', '"007"'):
        topic.send(None, key=key)
    run(project)
    assert project.rows("a.t") == [{"id": "kept"}]


def base64_of(number):
    return base64.b64encode(number.to_bytes(3, signed=True)).decode()


def connect_envelope(fields, op, row):
    value = {"type": "struct", "fields": [{"field": name} | schema for name, schema in fields.items()]}
    schema = {"type": "struct", "fields": [value | {"field": "before"}, value | {"field": "after"}]}
    return {"schema": schema, "payload": envelope(op, row)}


def envelope(op, row):
    return {"op": op, "before": None, "after": None, "source": {"lsn": 7}} | {"before" if op == "d" else "after": row}


def test_debezium_encodings_deletes_and_tombstones(project, topic):
    decimal = {"scale": "2", "connect.decimal.precision": "8"}
    variable = [{"field": "scale", "type": "int32"}, {"field": "value", "type": "bytes"}]
    cases = {
        "id": ({"type": "int32"}, 1, 1),
        "price": (
            {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": decimal},
            base64_of(-12345),
            Decimal("-123.45"),
        ),
        "free": (
            {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "fields": variable},
            {"scale": 4, "value": base64_of(120)},
            "0.0120",
        ),
        "day": ({"type": "int32", "name": "io.debezium.time.Date"}, 20000, date(2024, 10, 4)),
        "clock": ({"type": "int64", "name": "io.debezium.time.MicroTime"}, 3_600_000_001, time(1, 0, 0, 1)),
        "ms": ({"type": "int64", "name": "io.debezium.time.Timestamp"}, -1, datetime(1969, 12, 31, 23, 59, 59, 999000)),
        "us": ({"type": "int64", "name": "io.debezium.time.MicroTimestamp"}, 5, datetime(1970, 1, 1, 0, 0, 0, 5)),
        "end": ({"type": "int32", "name": "io.debezium.time.Date"}, -2147472692, date.max),
        "ns": ({"type": "int64", "name": "io.debezium.time.NanoTimestamp"}, 5000, datetime(1970, 1, 1, 0, 0, 0, 5)),
        "zoned": (
            {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
            "2026-01-01T02:00:00+02:00",
            datetime(2026, 1, 1, tzinfo=UTC),
        ),
        "raw": ({"type": "bytes"}, "AP8=", b"\x00\xff"),
    }
    fields, sent, expected = ({name: case[part] for name, case in cases.items()} for part in range(3))
    for id in (1, 2, 3):
        topic.send(connect_envelope(fields, "r", sent | {"id": id}))
    topic.send(connect_envelope(fields, "d", {"id": 2}), None, key={"id": 2})
    # All that compaction leaves of a delete.
    topic.send(None, key={"schema": {"type": "struct", "fields": []}, "payload": {"id": 3}})
    log = {"table": "a.log", "sql": "SELECT id, _change_type, _lsn FROM s"}
    topic.pipeline(project, {"identifier": ["id"]}, log, format="debezium")
    run(project)
    assert project.rows("a.t") == [expected]
    assert_holds(project, "a.log", "id _change_type _lsn", [*((id, "INSERT", 7) for id in (1, 2, 3)), (2, "DELETE", 7)])
    topic.send(envelope("t", None))
    assert "truncated" in run(project, expect=2).stderr


def test_debezium_in_avro(project, topic):
    micros = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    schema = record(
        "Envelope", before=["null", record("Value", id="int", at=micros)], after=["null", "Value"], op="string"
    )
    with registry({"/schemas/ids/1": {"schema": schema}}) as url:
        topic.send(framed(1, schema, envelope("c", {"id": 1, "at": 5})))
        topic.pipeline(project, {"identifier": ["id"]}, format="debezium", schema_registry=url)
        run(project)
    assert project.rows("a.t") == [{"id": 1, "at": datetime(1970, 1, 1, 0, 0, 0, 5)}]


def test_an_unchanged_toast_value_stays_and_a_null_replaces(project, topic):
    whole = {"id": 1, "n": 1, "body": "long", "tags": ["a"], "numbers": [1], "raw": "eHk=", "note": "x"}
    unchanged = {"body": UNAVAILABLE, "tags": [UNAVAILABLE], "numbers": list(UNAVAILABLE.encode())}
    unchanged["raw"] = base64.b64encode(UNAVAILABLE.encode()).decode()
    topic.pipeline(project, {"identifier": ["id"]}, format="debezium")
    topic.send(envelope("c", whole))
    run(project)
    topic.send(envelope("c", whole | {"id": 2}))
    topic.send(*(envelope("u", whole | unchanged | {"id": id, "n": 2, "note": None}) for id in (1, 2)))
    computing = {"identifier": ["id"], "sql": "SELECT *, length(body) AS size FROM s"}
    topic.pipeline(project, computing, format="debezium")
    assert "computes from body" in run(project, expect=2).stderr
    topic.pipeline(project, {"identifier": ["id"]}, format="debezium")
    run(project)
    assert sorted(project.rows("a.t"), key=lambda row: row["id"]) == [
        whole | {"id": id, "n": 2, "note": None} for id in (1, 2)
    ]
