"""A follower with default settings makes many commits, on a real broker, MinIO and the REST catalog."""

import json
import statistics
import sys
import time
from dataclasses import dataclass

from confluent_kafka import Producer
from pyiceberg.catalog.rest import RestCatalog

from bench.arguments import FULL_ROWS
from bench.latency import KEYS
from bench.project import Project, resident_bytes, temporary_project
from bench.workload import Workload
from scripts.servers import running

COMMITS = 20_000
IDENTIFIERS = 10_000
EVENTS_IN_BATCH = 20
PARTS = 10
TABLE = "mail.events"


@dataclass(frozen=True)
class Commit:
    milliseconds: int
    resident_bytes: int


def print_part(done: int, part: list[Commit]) -> None:
    milliseconds = statistics.median(commit.milliseconds for commit in part)
    megabytes = statistics.median(commit.resident_bytes for commit in part) / 1e6
    print(f"  up to {done:6,}: the median commit takes {milliseconds:.0f} ms, in a process of {megabytes:.0f} MB")


def follow(project: Project, file: str, brokers: str, count: int) -> dict[int, int]:
    """Each commit is answered with more events. Gives the rows that they add up to."""
    producer = Producer({"bootstrap.servers": brokers})
    commits: list[Commit] = []
    rows: dict[int, int] = {}

    def send_batch() -> None:
        for number in range(len(commits) * EVENTS_IN_BATCH, (len(commits) + 1) * EVENTS_IN_BATCH):
            identifier = number * 7919 % IDENTIFIERS
            rows[identifier] = number
            producer.produce("events", json.dumps({"id": identifier, "n": number}), partition=0)
        producer.flush()

    send_batch()
    with project.following(file) as follower:
        for result in map(json.loads, follower.stdout or []):
            if result["outcome"] == "published":
                commits.append(Commit(result["duration_ms"], resident_bytes(follower.pid)))
                if len(commits) % (count // PARTS) == 0:
                    print_part(len(commits), commits[-(count // PARTS) :])
                if len(commits) == count:
                    break
                send_batch()
    warnings = [line for line in project.follower_log.read_text().splitlines() if "warning:" in line]
    if len(commits) < count or len(warnings) > 1:
        sys.exit(f"bench: the follower stopped or warned:\n{'\n'.join(warnings[:5])}")
    return rows


def run(workload: Workload, _repetitions: int) -> None:
    count = max(PARTS, COMMITS * workload.rows // FULL_ROWS)
    print(f"\nendurance: {count:,} commits of {EVENTS_IN_BATCH} upserts, one straight after another", flush=True)
    with (
        temporary_project() as project,
        running("s3", "rest", "kafka", parent_folder=project.path, runs_long=True) as servers,
    ):
        lake = {"type": "rest", "uri": servers["ICEBERG_REST_URI"], "s3.endpoint": servers["S3_ENDPOINT"]} | KEYS
        (project.path / "floeline.yaml").write_text(json.dumps({"catalog": {"default": lake}}))
        topic = {"brokers": servers["KAFKA_BROKERS"], "topic": "events", "commit_every": "10ms"}
        # Questions to the broker queue behind an idle fetch, whose usual 100 ms would hide a commit's own time.
        source = {"kafka": topic | {"properties": {"fetch.wait.max.ms": "5"}}}
        file = project.write_pipeline("follower", {"events": source}, {"table": TABLE, "identifier": ["id"]})
        start = time.monotonic()
        rows = follow(project, file, servers["KAFKA_BROKERS"], count)
        print(f"  {time.monotonic() - start:,.0f} s in all")
        # A batch of events may have been split between two commits.
        project.run("run", file)
        table = RestCatalog("default", **lake).load_table(TABLE)
        if sorted((row["id"], row["n"]) for row in table.scan().to_arrow().to_pylist()) != sorted(rows.items()):
            sys.exit("bench: PyIceberg does not read the rows that were sent")
        metadata_bytes = len(table.io.new_input(table.metadata_location))
    print(f"  at the end, {len(table.snapshots()):,} snapshots in {metadata_bytes / 1e6:.1f} MB of metadata")
