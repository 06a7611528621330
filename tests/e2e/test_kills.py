"""Racing runs are killed at random moments while PyIceberg reads main. FLOELINE_KILLS sets how many."""

import os
import random
import threading
import time
from collections import Counter

from scripts.warehouse import open_catalog
from tests.e2e.steps import load, run, write_pipeline
from tests.support.project import HANG_TIMEOUT_S

KILLS = int(os.environ.get("FLOELINE_KILLS", "8"))
KEYS = 40
AUDITS = [{"check": "n >= 0"}]


def rows_of(table):
    return Counter((row["id"], row["n"]) for row in table.scan().to_arrow().to_pylist())


class Watcher(threading.Thread):
    """Keeps each state in which it finds main."""

    def __init__(self, warehouse):
        super().__init__()
        self.warehouse, self.seen, self.failure, self.is_done = warehouse, {}, None, threading.Event()

    def run(self):
        try:
            catalog = open_catalog(self.warehouse)
            while not self.is_done.wait(0.02):
                for name in ("a.copy", "a.log"):
                    table = catalog.load_table(name)
                    if (key := (name, table.metadata.current_snapshot_id)) not in self.seen:
                        self.seen[key] = rows_of(table)
        except Exception as error:
            self.failure = error


def test_no_row_is_lost_doubled_or_unaudited(project):
    chance = random.Random(0)
    sources = {"s": {"table": "raw.s"}, "events": {"table": "raw.events"}}
    copy = {"table": "a.copy", "sql": "FROM s", "identifier": ["id"], "audits": AUDITS}
    write_pipeline(project, copy, {"table": "a.log", "sql": "FROM events", "write": "append"}, sources=sources)
    source, events, valid = {}, Counter(), {"a.copy": [], "a.log": []}

    def change_sources(number, is_bad):
        rows = {chance.randrange(KEYS): number for _ in range(5)} | {KEYS: -1 if is_bad else number}
        text = "id,n\n" + "".join(f"{key},{n}\n" for key, n in rows.items())
        source.update(rows)
        events[number, number] += 1
        valid["a.copy"] += [] if is_bad else [Counter(source.items())]
        valid["a.log"].append(events.copy())
        load(project, "raw.s", text, "--identifier", "id")
        load(project, "raw.events", f"id,n\n{number},{number}\n")

    change_sources(0, is_bad=False)
    typical_s = project.seconds_to_run("run", "p.yaml")
    watcher = Watcher(project.warehouse)
    watcher.start()
    kills = rounds = 0
    try:
        while kills < KILLS:
            rounds += 1
            change_sources(rounds, is_bad=chance.random() < 0.2)
            racers = [project.start("run", "p.yaml") for _ in range(3)]
            for racer in racers[: chance.randint(2, 3)]:
                time.sleep(chance.random() * typical_s * 1.5)
                racer.kill()
            for racer in racers:
                _, stderr = racer.communicate(timeout=HANG_TIMEOUT_S)
                assert racer.returncode in (0, 3, -9), stderr
                kills += racer.returncode == -9
        change_sources(rounds + 1, is_bad=False)
        run(project)
    finally:
        watcher.is_done.set()
        watcher.join()

    assert watcher.failure is None and watcher.seen
    for (name, snapshot), rows in watcher.seen.items():
        assert rows in valid[name], f"{name} at {snapshot}"
    for name, states in valid.items():
        table = project.catalog.load_table(name)
        assert rows_of(table) == states[-1] and list(table.metadata.refs) == ["main"]
    print(f"{kills} kills in {rounds} rounds; PyIceberg saw {len(watcher.seen)} states of main")
