"""A seeded workload on PostgreSQL goes through the real Debezium and Kafka, and the tables then equal PostgreSQL's.

FLOELINE_CDC_STATEMENTS sets its length, and FLOELINE_CDC_SEED its seed.
"""

import json
import os
import random
import signal
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

from tests.e2e.steps import run
from tests.servers.debezium import SourceTable
from tests.servers.topics import eventually, following

STATEMENTS = int(os.environ.get("FLOELINE_CDC_STATEMENTS", "400"))
SEED = int(os.environ.get("FLOELINE_CDC_SEED", "0"))
ROUNDS = max(4, STATEMENTS // 2500 * 4)
KEYS = STATEMENTS // 3
# Enough to reach every partition, after all else.
LAST_KEYS = 12


def words(chance, length=8):
    return "".join(chance.choices("abc \"'\\\né☃0", k=chance.randrange(length // 2, length)))


def moment(chance):
    return datetime(1900, 1, 1) + timedelta(microseconds=chance.randrange(200 * 365 * 86_400_000_000))


def or_infinite(make):
    return lambda chance: chance.choice(["infinity", "-infinity"]) if chance.random() < 0.1 else make(chance)


def some(make):
    """Mostly enough of them for TOAST."""
    return lambda chance: [make(chance) for _ in range(chance.choice([0, 2, 600, 600]))]


def token(chance):
    return UUID(int=chance.getrandbits(128))


# Each column's type, and how to make a value.
SMALL = {
    "small": ("smallint NOT NULL", lambda chance: chance.randrange(-32768, 32768)),
    "whole": ("integer DEFAULT 5", lambda chance: chance.getrandbits(31)),
    "big": ("bigint", lambda chance: chance.getrandbits(64) - 2**63),
    "single": ("real", lambda chance: chance.randrange(-999, 999) / 8),
    "double": ("float8 NOT NULL", lambda chance: chance.choice([chance.random(), 1e300, float("inf")])),
    "price": ("numeric(12, 2) NOT NULL", lambda chance: Decimal(chance.randrange(-(10**11), 10**11)) / 100),
    "exact": ("numeric", lambda chance: Decimal(chance.getrandbits(80)).scaleb(-chance.randrange(9))),
    "flag": ("boolean NOT NULL", lambda chance: chance.random() < 0.5),
    "name": ("varchar(20) NOT NULL", words),
    "code": ("char(10)", words),
    "token": ("uuid NOT NULL", token),
    "day": ("date NOT NULL", or_infinite(lambda chance: moment(chance).date())),
    "clock": ("time NOT NULL", lambda chance: moment(chance).time()),
    "local": ("timestamp NOT NULL", or_infinite(moment)),
    "coarse": ("timestamp(3)", or_infinite(moment)),
    "zoned": ("timestamptz NOT NULL", or_infinite(moment)),
    "span": ("interval", lambda chance: timedelta(seconds=chance.randrange(10**7))),
    "mood": ("mood NOT NULL", lambda chance: chance.choice(["glad", "sad"])),
    "address": ("inet", lambda chance: f"10.0.0.{chance.randrange(256)}/24"),
    "range": ("int4range", lambda chance: f"[1,{chance.randrange(2, 99)})"),
    "ratios": ("float8[]", lambda chance: [chance.random(), None]),
}
LARGE = {
    "body": ("text", lambda chance: words(chance, 6000)),
    "raw": ("bytea", lambda chance: chance.randbytes(chance.choice([0, 3000]))),
    "document": ("jsonb", lambda chance: json.dumps({"a": words(chance, 5000)})),
    "spelling": ("json", lambda chance: json.dumps([words(chance, 3000)])),
    "markup": ("xml", lambda chance: f"<a>{chance.randbytes(1500).hex()}</a>"),
    "pairs": ("hstore", lambda chance: f"a=>{chance.randbytes(1500).hex()}"),
    "tags": ("text[] NOT NULL", some(words)),
    "numbers": ("integer[]", some(lambda chance: chance.getrandbits(31))),
    "longs": ("bigint[]", some(lambda chance: chance.getrandbits(63))),
    "days": ("date[]", some(lambda chance: moment(chance).date())),
    "tokens": ("uuid[]", some(token)),
}
# The columns that Debezium sends in another form than psycopg2 gives.
AS_SENT = {
    "exact": "trim_scale(exact)::text",
    "span": "(extract(epoch FROM span) * 1000000)::bigint",
    "range": "range::text",
    "document": "document::text",
    "spelling": "spelling::text",
    "pairs": "replace(hstore_to_json(pairs)::text, ' ', '')",
}


class Workload:
    def __init__(self, servers):
        self.chance = random.Random(SEED)
        self.columns = SMALL | LARGE
        self.source = SourceTable(
            servers,
            "CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('glad', 'sad');"
            "CREATE TABLE t (id integer PRIMARY KEY, updated_at timestamptz NOT NULL, "
            + ", ".join(f"{name} {type}" for name, (type, _) in self.columns.items())
            + ");"
            + "".join(f"ALTER TABLE t ALTER {name} SET STORAGE EXTERNAL;" for name in LARGE),
        )

    def value(self, name):
        type, make = self.columns[name]
        is_null = "NOT NULL" not in type and self.chance.random() < (0.7 if name in LARGE else 0.2)
        return None if is_null else make(self.chance)

    def marker(self, name):
        return f"%s::{self.columns[name][0].removesuffix(' NOT NULL').removesuffix(' DEFAULT 5')}"

    def insert(self, id):
        names, markers = ", ".join(self.columns), ", ".join(map(self.marker, self.columns))
        statement = f"INSERT INTO t (id, updated_at, {names}) VALUES (%s, now(), {markers}) ON CONFLICT DO NOTHING"
        self.source.execute(statement, id, *map(self.value, self.columns))

    def change_something(self):
        id, other, kind = self.chance.randrange(KEYS), self.chance.randrange(KEYS), self.chance.random()
        if kind < 0.3:
            self.insert(id)
        elif kind < 0.7:
            name = self.chance.choice(list(self.columns))
            statement = f"UPDATE t SET updated_at = now(), {name} = {self.marker(name)} WHERE id BETWEEN %s AND %s"
            self.source.execute(statement, self.value(name), id, id + self.chance.randrange(3))
        elif kind < 0.9:
            statement = "UPDATE t SET id = %s WHERE id = %s AND NOT EXISTS (SELECT FROM t WHERE id = %s)"
            self.source.execute(statement, other, id, other)
        else:
            self.source.execute("DELETE FROM t WHERE id = %s", id)

    def change_schema(self):
        self.source.execute("ALTER TABLE t ADD added text, ALTER whole TYPE bigint, DROP code")
        self.columns = self.columns | {"added": ("text", words), "whole": ("bigint", SMALL["big"][1])}
        del self.columns["code"]

    def rows(self):
        selected = ", ".join(f"{AS_SENT.get(name, name)} AS {name}" for name in self.columns)
        rows = self.source.execute(f"SELECT id, updated_at, {selected} FROM t")
        return {row["id"]: row | {"raw": None if row["raw"] is None else bytes(row["raw"])} for row in rows}


def test_the_tables_equal_postgres_after_a_workload_with_kills(project, debezium):
    workload = Workload(debezium)
    source = workload.source
    for id in range(0, KEYS, 2):
        workload.insert(id)
    source.start_connector()
    sequences = {"a.t": {}, "a.by_lsn": {"sequence_by": "_lsn"}, "a.by_time": {"sequence_by": "updated_at"}}
    targets = [{"table": table, "identifier": ["id"]} | keys for table, keys in sequences.items()]
    source.topic.pipeline(project, *targets, format="debezium", commit_every="200ms", commit_bytes="8MB")

    def assert_tables_equal_postgres():
        def has_last_keys():
            source.assert_connector_runs()
            run(project)
            return sum(row["id"] < 0 for row in project.rows("a.t")) == len(last_keys)

        for _ in range(LAST_KEYS):
            last_keys.append(-1 - len(last_keys))
            workload.insert(last_keys[-1])
        eventually(has_last_keys, patience_s=60 + STATEMENTS / 20)
        expected = workload.rows()
        for table in sequences:
            rows = project.rows(table)
            assert sorted(row["id"] for row in rows) == sorted(expected), table
            for row in rows:
                assert {name: row[name] for name in expected[row["id"]]} == expected[row["id"]], table

    last_keys = []
    # The incremental snapshot comes last. Debezium allows no change of schema during one, and has been seen to leave
    # events out of the topic when it is killed during one.
    upsets = [
        lambda: workload.change_schema() if "code" in workload.columns else None,
        lambda: source.execute(
            "BEGIN; CREATE TEMP TABLE kept ON COMMIT DROP AS SELECT * FROM t WHERE id % 3 > 0;"
            "TRUNCATE t; INSERT INTO t SELECT * FROM kept; COMMIT"
        ),
        source.kill_connector,
        source.take_incremental_snapshot,
    ]
    with (project.home / "log").open("w") as log:
        for round in range(ROUNDS):
            with following(project, log=log) as follower:
                for statement in range(STATEMENTS // ROUNDS):
                    workload.change_something()
                    if statement == STATEMENTS // ROUNDS // 2:
                        eventually(lambda: "a.t" in project.tables())
                        upsets[round % 4]()
                follower.kill()
                assert follower.wait() == -signal.SIGKILL, (project.home / "log").read_text()[-2000:]
            # Before the snapshot too, which would mend the rows that a kill had left wrong.
            if round % 4 >= 2:
                assert_tables_equal_postgres()
    print(f"{STATEMENTS} statements, {sum(source.topic.ends())} records, {len(workload.rows())} rows")
