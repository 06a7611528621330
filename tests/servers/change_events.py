"""Records as Debezium's connector for PostgreSQL sends them, in whatever order a test needs."""

import json
import time
from dataclasses import dataclass, field

UNAVAILABLE = "__debezium_unavailable_value"


@dataclass
class Event:
    key: dict | None
    value: dict | None
    headers: list = field(default_factory=list)


class ChangeLog:
    """Each change is a transaction of its own. Each method gives a list of records."""

    def __init__(self, topic):
        self.topic = topic
        self.lsn = 1000
        self.now_us = time.time_ns() // 1000

    def _envelope(self, op, before=None, after=None, **source):
        self.lsn += 100
        self.now_us += 1000
        source = {"connector": "postgresql", "name": "db", "table": "t", "lsn": self.lsn, "ts_us": self.now_us} | source
        source["sequence"] = json.dumps([str(self.lsn - 50), str(source["lsn"] or self.lsn)], separators=(",", ":"))
        return {"before": before, "after": after, "source": source, "op": op, "ts_us": self.now_us}

    def read(self, row, **source):
        return [Event({"id": row["id"]}, self._envelope("r", after=row, **source))]

    def insert(self, row, **source):
        return [Event({"id": row["id"]}, self._envelope("c", after=row, **source))]

    def update(self, row, before=None, **source):
        return [Event({"id": row["id"]}, self._envelope("u", before, row, **source))]

    def delete(self, before):
        key = {"id": before["id"]}
        return [Event(key, self._envelope("d", before)), Event(key, None)]

    def change_key(self, old_id, row):
        """The records of the old key, and those of the new."""
        old, new = {"id": old_id}, {"id": row["id"]}
        removal = self._envelope("d", old)
        creation = removal | {"op": "c", "before": None, "after": row}
        return (
            [Event(old, removal, [("__debezium.newkey", json.dumps(new))]), Event(old, None)],
            [Event(new, creation, [("__debezium.oldkey", json.dumps(old))])],
        )

    def truncate(self):
        return [Event(None, self._envelope("t"))]

    def send(self, *changes, partition=0):
        for change in changes:
            for event in change:
                self.topic.send(event.value, key=event.key, partition=partition, headers=event.headers)
