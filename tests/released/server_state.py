"""Exports what a release left in Kafka and OpenSearch, and puts it back into other servers.

A server chooses the ids of its cluster, its topics and its indexes. Where the stored state names such an id, it is
replaced by the new one. Nothing else is changed.
"""

import json
import socket
import struct

from confluent_kafka import Consumer, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ConfigSource

from tests.servers.topics import PATIENCE_S, Topic
from tests.support import destinations

KAFKA_FILE, OPENSEARCH_FILE = "kafka.json", "opensearch.json"
POSITIONS = "floeline-positions"
START_NOTE = "floeline-start"
SERVERS_OWN_SETTINGS = ("index.uuid", "index.creation_date", "index.provided_name", "index.version.created")


def client_settings(kafka):
    return {"bootstrap.servers": kafka["KAFKA_BROKERS"], "log_level": 0, "enable.metrics.push": False}


def describe_topic(admin, name):
    return admin.describe_topics(TopicCollection([name]))[name].result()


def own_settings(admin, name):
    resource = ConfigResource("topic", name)
    entries = admin.describe_configs([resource])[resource].result().values()
    return {entry.name: entry.value for entry in entries if entry.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value}


def with_new_ids(text, new_ids):
    for old, new in new_ids.items():
        text = text.replace(old, new)
    return text


def export_kafka(project, kafka, names, groups=()):
    """The `groups` are those that remember where a source with `start: latest` begins."""
    admin = AdminClient(client_settings(kafka))
    topics, offsets = {}, {}
    for name in names:
        described = describe_topic(admin, name)
        records = [
            {
                "partition": message.partition(),
                "timestamp": message.timestamp()[1],
                "key": message.key() and message.key().decode(),
                "value": message.value() and message.value().decode(),
            }
            for message in destinations.Topic(kafka["KAFKA_BROKERS"], name).messages()
        ]
        topics[name] = {
            "id": str(described.topic_id),
            "partitions": len(described.partitions),
            "settings": own_settings(admin, name),
            "records": records,
        }
    partitions = [TopicPartition(name, number) for name in names for number in range(topics[name]["partitions"])]
    for group in groups:
        with Consumer(client_settings(kafka) | {"group.id": group}) as consumer:
            committed = [found for found in consumer.committed(partitions, PATIENCE_S) if found.offset >= 0]
        # The Python client reads past the end of an offset's metadata, so it may add stray characters.
        assert committed and all(found.metadata.startswith(START_NOTE) for found in committed)
        offsets[group] = [[found.topic, found.partition, found.offset, START_NOTE] for found in committed]
    state = {"cluster_id": admin.list_topics(timeout=PATIENCE_S).cluster_id, "topics": topics, "groups": offsets}
    project.write(KAFKA_FILE, json.dumps(state, indent=1))


def commit_offset(kafka, group, topic, partition, offset, metadata):
    """The Python client adds a zero byte to the metadata, so this sends Kafka's OffsetCommit, version 2, itself."""

    def text(value):
        return struct.pack(">h", len(value)) + value.encode()

    # This waits until the broker is ready to keep groups.
    with Consumer(client_settings(kafka) | {"group.id": group}) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, partition, offset)], asynchronous=False)
    header = struct.pack(">hhi", 8, 2, 0) + text("")
    # No generation, member or retention; one topic with one partition.
    request = header + text(group) + struct.pack(">i", -1) + text("") + struct.pack(">qi", -1, 1) + text(topic)
    request += struct.pack(">iiq", 1, partition, offset) + text(metadata)
    with socket.create_connection(tuple(kafka["KAFKA_BROKERS"].split(":")), PATIENCE_S) as broker:
        broker.sendall(struct.pack(">i", len(request)) + request)
        with broker.makefile("rb") as reply:
            error_code = reply.read(int.from_bytes(reply.read(4)))[-2:]
    assert error_code == b"\0\0"


def restore_kafka(project, kafka):
    """Gives the topics by name. A source's records get their old offsets, since they were sent with no transaction."""
    project.env["KAFKA_BROKERS"] = kafka["KAFKA_BROKERS"]
    text = (project.path / KAFKA_FILE).read_text()
    state, admin = json.loads(text), AdminClient(client_settings(kafka))
    topics, new_ids = {}, {state["cluster_id"]: admin.list_topics(timeout=PATIENCE_S).cluster_id}
    for name, stored in state["topics"].items():
        topics[name] = Topic(kafka, stored["partitions"], name)
        # The records keep their times, which are older than a broker's default retention.
        topics[name].configure(stored["settings"] | {"retention.ms": -1})
        new_ids[stored["id"]] = str(describe_topic(admin, name).topic_id)

    state = json.loads(with_new_ids(text, new_ids))
    for name, topic in topics.items():
        for record in state["topics"][name]["records"]:
            topic.producer.produce(name, **record)
        assert topic.producer.flush(PATIENCE_S) == 0
    for group, offsets in state["groups"].items():
        for offset in offsets:
            commit_offset(kafka, group, *offset)
    for file in project.warehouse.rglob("*.metadata.json"):
        file.write_text(with_new_ids(file.read_text(), new_ids))
    return topics


def describe_index(index):
    """The name behind an alias, and that index's aliases, mappings and settings."""
    [described] = index.call("GET", "/{}?flat_settings=true").items()
    return described


def export_opensearch(project, opensearch, names):
    indexes = {}
    for index in (destinations.Index(opensearch["OPENSEARCH_URL"], name) for name in (*names, POSITIONS)):
        name, definition = describe_index(index)
        own = {key: definition["settings"].pop(key) for key in SERVERS_OWN_SETTINGS}
        index.call("POST", "/{}/_refresh")
        hits = index.call("POST", "/{}/_search", {"size": 10_000, "version": True})["hits"]["hits"]
        documents = [[hit["_id"], hit["_version"], hit["_source"]] for hit in hits]
        indexes[name] = {"uuid": own["index.uuid"], "definition": definition, "documents": documents}
    project.write(OPENSEARCH_FILE, json.dumps(indexes, indent=1))


def restore_opensearch(project, opensearch):
    url = project.env["OPENSEARCH_URL"] = opensearch["OPENSEARCH_URL"]
    text, new_ids = (project.path / OPENSEARCH_FILE).read_text(), {}
    for name, stored in json.loads(text).items():
        index = destinations.Index(url, name)
        # All tests share the index of positions.
        if name != POSITIONS or not index.concrete_names():
            index.call("PUT", "/{}", stored["definition"])
        new_ids[stored["uuid"]] = describe_index(index)[1]["settings"]["index.uuid"]
    for name, stored in json.loads(with_new_ids(text, new_ids)).items():
        index = destinations.Index(url, name)
        for key, version, source in stored["documents"]:
            index.call("PUT", f"/{{}}/_doc/{key}?version={version}&version_type=external", source)
        index.call("POST", "/{}/_refresh")
