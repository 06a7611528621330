"""Racing runs are killed while they deliver, and each server is killed too. FLOELINE_KILLS sets how many runs."""

import json
import os
import random
import time
from collections import Counter
from itertools import groupby

from tests.e2e.steps import load, main_snapshot, run, write_pipeline
from tests.support.destinations import Index, Topic
from tests.support.project import HANG_TIMEOUT_S
from tests.support.rows import assert_same_rows

KILLS = int(os.environ.get("FLOELINE_KILLS", "3"))
# A restart takes longer than all the rest of a short run.
RESTARTS = "FLOELINE_KILLS" in os.environ
KEYS = 300


def test_each_change_is_seen_once(project, kafka, opensearch):
    chance = random.Random(0)
    topic, index = Topic(kafka["KAFKA_BROKERS"]), Index(opensearch["OPENSEARCH_URL"])
    sinks = [
        topic.sink(format="debezium", chunk_rows=20, properties={"socket.timeout.ms": 3000}),
        index.sink(chunk_rows=20),
    ]
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "audits": [{"check": "n >= 0"}], "sinks": sinks})

    def change_source(is_bad=False):
        # Of so few values, many a row changes back.
        rows = {key: chance.randrange(3) for key in range(KEYS) if chance.random() < 0.8} | {KEYS: -1 if is_bad else 0}
        text = "id,n\n" + "".join(f"{key},{n}\n" for key, n in rows.items())
        load(project, "raw.s", text, "--identifier", "id", "--write", "sync")

    def finish(process):
        _, stderr = process.communicate(timeout=HANG_TIMEOUT_S)
        assert process.returncode in (0, 3, 4, -9), stderr
        return process.returncode

    def restart(servers, name, other):
        """Kills the server under a run. The table and the other sink must go on without it."""
        change_source()
        process = project.start("run", "p.yaml")
        time.sleep(typical_s * 0.6)
        with servers.down(name):
            process.kill()
            finish(process)
            change_source()
            before, result = main_snapshot(project, "a.t"), run(project, expect=4).json
            assert result["outcome"] == "sink_behind" and main_snapshot(project, "a.t") != before
            assert [sink["sink"] for sink in result["sinks"] if sink["current"]] == [other]

    for _ in range(2):
        change_source()
        typical_s = project.seconds_to_run("run", "p.yaml")
    restarts = [(kafka, "kafka", f"opensearch:{index.name}"), (opensearch, "opensearch", f"kafka:{topic.name}")]
    endings, left_midway = Counter(), Counter()
    while endings[-9] < KILLS:
        change_source(is_bad=chance.random() < 0.15)
        racers = [project.start("run", "p.yaml") for _ in range(chance.randint(1, 3))]
        for racer in racers[: chance.randint(len(racers) - 1, len(racers)) or 1]:
            time.sleep(chance.random() * typical_s)
            racer.kill()
        endings.update(map(finish, racers))
        left_midway["topic"] += topic.has_open_transaction()
        left_midway["index"] += "moving-to" in index.call("GET", "/floeline-positions/_doc/{}")["_source"]
        if RESTARTS and restarts and endings[-9] >= KILLS / (len(restarts) + 1):
            restart(*restarts.pop())
    change_source()
    assert [finish(racer) for racer in [project.start("run", "p.yaml") for _ in range(3)]] == [0, 0, 0]

    # The records of each range must be exactly the difference that PyIceberg finds between its two snapshots.
    positions = [
        json.loads(it.value()) for it in Topic(kafka["KAFKA_BROKERS"], f"floeline-position-{topic.name}").messages()
    ]
    ends = [end for end, _ in groupby(it["snapshot-id"] for it in positions if it["snapshot-id"])]
    published = [str(entry.snapshot_id) for entry in project.catalog.load_table("a.t").history()]
    assert ends == [snapshot for snapshot in published if snapshot in ends] and ends[-1] == published[-1]
    expected, state = {}, {}
    for end in ends:
        rows = {row["id"]: row for row in project.rows("a.t", int(end))}
        for key in (key for key in rows.keys() | state.keys() if rows.get(key) != state.get(key)):
            changes = expected.setdefault(f'{{"id":{key}}}', [])
            changes += [(end, state.get(key), rows.get(key))] + ([] if key in rows else [None])
        state = rows
    history = topic.history()
    seen = {
        key: [it and (it["source"]["snapshot_id"], it["before"], it["after"]) for it in history[key]] for key in history
    }
    assert seen == expected
    assert_same_rows([row["after"] for row in topic.rows()], project.rows("a.t"))
    assert_same_rows(index.rows(), project.rows("a.t"))
    records = sum(map(len, seen.values()))
    print(f"exit codes {dict(endings)}; rounds that ended in mid-delivery {dict(left_midway)}")
    print(f"{len(published)} snapshots in {len(ends)} ranges and {records} records")
