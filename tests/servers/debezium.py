"""A table of the real PostgreSQL, and the real connector that follows it."""

import json
import urllib.request
import uuid
from urllib.parse import urlsplit

import psycopg2
import psycopg2.extras

from tests.servers.topics import PATIENCE_S, Topic, eventually


class SourceTable:
    """The table `t`, in a database of its own."""

    def __init__(self, servers, definition):
        self.servers = servers
        self.name = f"db{uuid.uuid4().hex[:8]}"
        self._connect(servers["POSTGRES_URI"])
        self.execute(f"CREATE DATABASE {self.name}")
        self.connection.close()
        self._connect(f"{servers['POSTGRES_URI'].rpartition('/')[0]}/{self.name}")
        psycopg2.extras.register_uuid(conn_or_curs=self.connection)
        self.execute("CREATE TABLE signals (id text PRIMARY KEY, type text, data text)")
        self.execute(definition)
        self.topic = Topic(servers, partitions=3, name=f"{self.name}.public.t")

    def _connect(self, uri):
        self.connection = psycopg2.connect(uri)
        self.connection.autocommit = True

    def execute(self, statement, *values):
        with self.connection.cursor(cursor_factory=psycopg2.extras.RealDictCursor) as cursor:
            cursor.execute(statement, values or None)
            return [dict(row) for row in cursor] if cursor.description else None

    def _ask(self, method, path, body=None):
        url = f"{self.servers['CONNECT_URL']}/connectors/{self.name}/{path}"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE_S) as reply:
            return json.load(reply)

    def assert_connector_runs(self):
        for task in self._ask("GET", "status")["tasks"]:
            assert task["state"] != "FAILED", task["trace"]

    def start_connector(self):
        settings = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": urlsplit(self.servers["POSTGRES_URI"]).port,
            "database.user": "floeline",
            "database.dbname": self.name,
            # The driver's binary form of a time, which it takes to after a few chunks, ends at milliseconds.
            "database.binaryTransfer": "false",
            "topic.prefix": self.name,
            "slot.name": self.name,
            "plugin.name": "pgoutput",
            "signal.data.collection": "public.signals",
            "incremental.snapshot.chunk.size": 50,
            "poll.interval.ms": 20,
            "skipped.operations": "none",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter.replace.null.with.default": "false",
        }
        self._ask("PUT", "config", json.dumps(settings).encode())
        streaming = (
            "SELECT 1 FROM pg_replication_slots WHERE slot_name = %s AND active AND confirmed_flush_lsn IS NOT NULL"
        )
        eventually(lambda: self.execute(streaming, self.name))

    def kill_connector(self):
        """It sends again what followed its last stored offset. A standalone worker forgets its connectors."""
        # Before it has stored one, it would take a new snapshot instead, and never send the deletes in between.
        eventually(lambda: any(not each["offset"].get("snapshot") for each in self._ask("GET", "offsets")["offsets"]))
        with self.servers.down("debezium"):
            pass
        self.start_connector()

    def take_incremental_snapshot(self):
        signal = json.dumps({"data-collections": ["public.t"]})
        self.execute("INSERT INTO signals VALUES (%s, 'execute-snapshot', %s)", uuid.uuid4().hex, signal)
