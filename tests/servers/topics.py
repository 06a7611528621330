"""A fresh topic on the real broker, and a schema registry's stand-in."""

import io
import json
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, NewTopic

from tests.e2e.steps import write_pipeline

PATIENCE_S = 60


def eventually(check, patience_s=PATIENCE_S):
    """Gives the first true result."""
    deadline = time.monotonic() + patience_s
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Topic:
    def __init__(self, servers, partitions=2, name=None):
        self.name = name or f"t-{uuid.uuid4().hex[:8]}"
        self.settings = {"bootstrap.servers": servers["KAFKA_BROKERS"], "log_level": 0, "enable.metrics.push": False}
        self.admin = AdminClient(self.settings)
        self.create(partitions)

    def create(self, partitions):
        self.admin.create_topics([NewTopic(self.name, partitions)])[self.name].result()
        self._await(partitions)

    def _await(self, partitions):
        def is_ready():
            found = self.admin.list_topics(timeout=PATIENCE_S).topics.get(self.name)
            return found and sum(partition.leader >= 0 for partition in found.partitions.values()) == partitions

        eventually(is_ready)
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        quick = {"linger.ms": 0, "retry.backoff.ms": 10, "message.max.bytes": 1 << 28, "enable.idempotence": True}
        return Producer(self.settings | quick | settings)

    def grow(self, partitions):
        self.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self._await(partitions)

    def recreate(self):
        self.admin.delete_topics([self.name])[self.name].result()
        eventually(lambda: self.name not in self.admin.list_topics(timeout=PATIENCE_S).topics)
        self.create(2)

    def drop_before(self, offset, partition=0):
        for future in self.admin.delete_records([TopicPartition(self.name, partition, offset)]).values():
            future.result()

    def configure(self, settings):
        change = AlterConfigOpType.SET
        entries = [ConfigEntry(name, str(value), incremental_operation=change) for name, value in settings.items()]
        resource = ConfigResource("topic", self.name, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def compact_away(self, offset, filler=None):
        """Has the cleaner take that record of the first partition. It sends records with the id 0 to close segments."""
        self.configure({"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
        consumer = Consumer(self.settings | {"group.id": "looking", "fetch.wait.max.ms": 10})

        def is_gone():
            self.send(filler or {"id": 0}, key={"id": 0})
            consumer.assign([TopicPartition(self.name, 0, offset)])
            return consumer.poll(PATIENCE_S).offset() > offset

        eventually(is_gone)
        consumer.close()

    def ends(self):
        count = len(self.admin.list_topics(self.name, timeout=PATIENCE_S).topics[self.name].partitions)
        consumer = Consumer(self.settings | {"group.id": "looking"})
        ends = [consumer.get_watermark_offsets(TopicPartition(self.name, index))[1] for index in range(count)]
        consumer.close()
        return ends

    def send(self, *values, key=None, partition=0, producer=None, headers=None):
        """Dicts go as JSON, and None as a tombstone."""
        producer = self.producer if producer is None else producer
        failures = []
        for value in values:
            value, key = (json.dumps(part) if isinstance(part, dict) else part for part in (value, key))
            producer.produce(
                self.name, value, key, partition=partition, headers=headers, on_delivery=lambda e, _: failures.append(e)
            )
        assert producer.flush(PATIENCE_S) == 0
        if failure := next(filter(None, failures), None):
            raise KafkaException(failure)

    def group_offsets(self, group="floeline-p"):
        consumer = Consumer(self.settings | {"group.id": group})
        found = consumer.committed([TopicPartition(self.name, partition) for partition in (0, 1)], PATIENCE_S)
        consumer.close()
        return [partition.offset for partition in found]

    def pipeline(self, project, *targets, others=None, **options):
        """Writes p.yaml, with this topic as the source `s`. A target's table is a.t unless it says otherwise."""
        kafka = {"brokers": self.settings["bootstrap.servers"], "topic": self.name} | options
        targets = ({"table": "a.t"} | target for target in targets or [{}])
        write_pipeline(project, *targets, sources={"s": {"kafka": kafka}} | (others or {}))


@contextmanager
def following(project, *args, log=subprocess.PIPE):
    with project.start("run", "p.yaml", "--follow", *args, stderr=log) as follower:
        try:
            yield follower
        finally:
            follower.kill()


@contextmanager
def registry(entries, late=()):
    """Serves `entries`, by path, as Confluent's registry would. Gives its URL. The `late` ones are missed once."""
    late = set(late)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            entry = None if self.path in late else entries.get(self.path)
            late.discard(self.path)
            missing = {"error_code": 40403 if self.path.startswith("/schemas/") else 404}
            body = json.dumps(entry | {"schema": json.dumps(entry["schema"])} if entry else missing).encode()
            self.send_response(200 if entry else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def framed(schema_id, schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, fastavro.parse_schema(schema), value)
    return b"\0" + schema_id.to_bytes(4) + out.getvalue()
