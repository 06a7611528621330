"""Each peer's merge as a job that starts from the saved table, and whose rows are checked."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from bench import datasets, verify
from bench.contest import Contest
from bench.measure import CORES, Job, Sample, UnfinishedError, checked
from bench.peers import DELTA, DUCKDB, DUCKDB_FILES, PYICEBERG, SPARK
from bench.peers.process import run_peer
from bench.peers.spark import merge_into
from bench.project import VIDEOS, Project
from bench.stored_rows import Positions, local, read_position_deletes
from bench.workload import Workload
from scripts.spark_rig import SparkError


@dataclass(frozen=True)
class Merge:
    """Changes to upsert into the workload's base, which the project has loaded and saved."""

    project: Project
    workload: Workload
    changes: Path

    @property
    def expected(self) -> verify.Fingerprint:
        return datasets.merged(self.workload, self.changes)


def _require_files(contest: Contest, merge: Merge, engine: str, files: list[Path], deleted: Positions) -> None:
    rows = contest.stored.of_files(files, pq.read_schema(merge.changes).names, deleted)
    verify.require_same(rows, merge.expected, f"{engine} leaves the rows that DuckDB's query gives")


def _spark(contest: Contest, merge: Merge) -> Job:
    def job() -> Sample:
        spark = contest.spark
        merge.project.restore()
        try:
            return merge_into(spark, merge.project, merge.changes)
        except SparkError as failure:
            print(f"  {failure}", file=sys.stderr)
            raise UnfinishedError("failed") from failure

    return contest.leaving(job, SPARK, merge.project, merge.expected)


def _pyiceberg(contest: Contest, merge: Merge) -> Job:
    project = merge.project

    def job() -> Sample:
        project.restore()
        arguments = {"warehouse": project.warehouse, "table": VIDEOS, "changes": merge.changes}
        return run_peer("with_pyiceberg.merge", contest.limit_s, project.path, **arguments)

    return contest.leaving(job, PYICEBERG, project, merge.expected)


def duckdb_job(
    project: Project, changes: Path, catalog: RestCatalog, limit_s: float, check: Callable[[Table], None]
) -> Job:
    catalog.create_namespace_if_not_exists(catalog.namespace_from(VIDEOS))
    arguments = {"catalog": catalog.uri, "table": VIDEOS, "changes": changes, "threads": CORES}
    run = checked(
        lambda: run_peer("with_duckdb.merge", limit_s, project.path, **arguments),
        lambda: check(catalog.load_table(VIDEOS)),
    )

    def job() -> Sample:
        project.restore()
        catalog.register_table(VIDEOS, project.table().metadata_location)
        try:
            return run()
        finally:
            # Now, because dropping reads the newest metadata file, which the next restore removes.
            catalog.drop_table(VIDEOS)

    return job


def _duckdb(contest: Contest, merge: Merge) -> Job:
    def check(table: Table) -> None:
        rows = contest.stored.of_table(table)
        verify.require_same(rows, merge.expected, f"{DUCKDB} leaves the rows that DuckDB's query gives")

    return duckdb_job(merge.project, merge.changes, contest.rest_catalog, contest.limit_s, check)


def _duckdb_files(contest: Contest, merge: Merge) -> Job:
    project = merge.project
    base = [local(task.file.file_path) for task in project.table().scan().plan_files()]
    deletes, data = project.warehouse / "duckdb-deletes.parquet", project.warehouse / "duckdb-data"

    def job() -> Sample:
        project.restore()
        arguments = {"data_files": base, "changes": merge.changes, "deletes": deletes, "data": data, "threads": CORES}
        return run_peer("with_duckdb_files.merge", contest.limit_s, project.path, **arguments)

    def check() -> None:
        _require_files(
            contest, merge, DUCKDB_FILES, [*base, *data.rglob("*.parquet")], read_position_deletes([deletes])
        )

    return checked(job, check)


def _live_delta_files(table: Path) -> list[Path]:
    live: set[str] = set()
    for commit in sorted(table.glob("_delta_log/*.json")):
        for action in map(json.loads, commit.read_text().splitlines()):
            if "add" in action:
                live.add(action["add"]["path"])
            elif "remove" in action:
                live.remove(action["remove"]["path"])
    return [table / unquote(path) for path in live]


def _delta(contest: Contest, merge: Merge) -> Job:
    project = contest.delta_project
    table = project.warehouse

    def job() -> Sample:
        if not table.exists():
            run_peer("with_delta.create", math.inf, project.path, table=table, base=merge.workload.base)
            project.save()
        project.restore()
        return run_peer("with_delta.merge", contest.limit_s, project.path, table=table, changes=merge.changes)

    return checked(job, lambda: _require_files(contest, merge, DELTA, _live_delta_files(table), {}))


MERGE_JOBS: dict[str, Callable[[Contest, Merge], Job]] = {
    DUCKDB: _duckdb,
    DUCKDB_FILES: _duckdb_files,
    SPARK: _spark,
    DELTA: _delta,
    PYICEBERG: _pyiceberg,
}
