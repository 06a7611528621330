"""What 1,000 random updates cost as the table grows, and what the index that finds their rows costs to keep."""

import json
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from bench import datasets, verify
from bench.latency import KEYS
from bench.measure import Job, checked, compare
from bench.peers import DUCKDB
from bench.peers.indexed_formats import HUDI, PAIMON
from bench.peers.jobs import duckdb_job
from bench.project import VIDEOS, Project, temporary_project
from bench.stored_rows import local, read_position_deletes
from bench.workload import Workload, connect
from scripts.servers import running
from scripts.servers.fault_proxy import FaultProxy

PEER_LIMIT_S = 300
# A job of a tenth of a second needs many runs.
RUNS_PER_REPETITION = 5


def _sizes(workload: Workload) -> list[Workload]:
    return [Workload.cached(workload.rows // datasets.SCALE), workload, Workload.cached(workload.rows * datasets.SCALE)]


def _load_and_maintain(project: Project, workload: Workload) -> None:
    load_s = project.load_videos(workload).seconds
    maintain_s = project.run("maintain", VIDEOS).seconds
    project.run("doctor", VIDEOS, "--json")
    index_bytes = sum(index["bytes"] for index in project.last_json()["indexes"])
    print(
        f"  {workload.rows:,} rows: load {load_s:.1f} s, maintain {maintain_s:.1f} s, "
        f"index {index_bytes / workload.rows:.2f} bytes a row"
    )


def _require_replaced(table: Table, base: set[Path], updates: Path, engine: str) -> None:
    """Reads only the keys of the rows that are deleted, and the files that are new."""
    tasks = list(table.scan().plan_files())
    deleted = read_position_deletes({local(file.file_path) for task in tasks for file in task.delete_files})
    removed = pa.concat_tables(
        pq.ParquetFile(file).read(["video_id"]).take(np.concatenate(positions)) for file, positions in deleted.items()
    )
    added = [file for task in tasks if (file := local(task.file.file_path)) not in base]
    with connect() as database:
        rows = database.read_parquet(list(map(str, added)), hive_partitioning=False).to_arrow_table()
    wanted = pq.read_table(updates)
    if sorted(map(str, removed["video_id"])) != sorted(map(str, wanted["video_id"])) or (
        rows.sort_by("video_id").to_pylist() != wanted.sort_by("video_id").to_pylist()
    ):
        sys.exit(f"bench: {engine} did not replace exactly the updated rows")
    print(f"  checked: {engine} deletes the {len(removed):,} rows with those ids, and adds the updates")


def _data_files(project: Project) -> set[Path]:
    return {local(task.file.file_path) for task in project.table().scan().plan_files()}


def _our_job(project: Project, workload: Workload) -> Job:
    updates = datasets.few_updates(workload)
    _load_and_maintain(project, workload)
    project.save()
    base = _data_files(project)
    job = partial(project.run_from_saved, "load", VIDEOS, updates, "--json")
    return checked(job, lambda: _require_replaced(project.table(), base, updates, "Floeline"))


def _duckdb_job(project: Project, updates: Path, catalog: RestCatalog) -> Job:
    project.restore()
    check = partial(_require_replaced, base=_data_files(project), updates=updates, engine=DUCKDB)
    return duckdb_job(project, updates, catalog, PEER_LIMIT_S, check)


def _print_growth(what: str, values: Iterable[float]) -> None:
    small, middle, large = values
    print(f"  => each tenfold table takes {middle / small:.2f} and {large / middle:.2f} times the {what}")


def at_three_sizes(workload: Workload, repetitions: int) -> None:
    print(f"\nupdates: {datasets.FEW_CHANGES:,} random updates at three sizes")
    sizes = _sizes(workload)
    with ExitStack() as stack:
        projects = [stack.enter_context(temporary_project()) for _ in sizes]
        jobs = {f"{size.rows:,} rows": _our_job(project, size) for project, size in zip(projects, sizes, strict=True)}
        ours = compare(jobs, repetitions * RUNS_PER_REPETITION)
        _print_growth("time", (series.seconds for series in ours))
        catalog = RestCatalog("default", uri=stack.enter_context(running("rest"))["ICEBERG_REST_URI"])
        peer = _duckdb_job(projects[-1], datasets.few_updates(sizes[-1]), catalog)
        [duckdb] = compare({f"{DUCKDB}, the largest": peer}, repetitions)
    if not duckdb.failure:
        print(f"  => {duckdb.seconds / ours[-1].seconds:.1f} times as fast as {DUCKDB}")


def _fetched_on_object_store(workload: Workload) -> int:
    with (
        temporary_project() as project,
        running("s3", "rest", parent_folder=project.path) as servers,
        FaultProxy(servers["S3_ENDPOINT"]) as store,
    ):
        direct = {"type": "rest", "uri": servers["ICEBERG_REST_URI"], "s3.endpoint": servers["S3_ENDPOINT"]} | KEYS
        catalogs = {"default": direct, "proxied": direct | {"s3.endpoint": store.url}}
        (project.path / "floeline.yaml").write_text(json.dumps({"catalog": catalogs}))
        _load_and_maintain(project, workload)
        project.run("load", VIDEOS, datasets.few_updates(workload), "--catalog=proxied", "--json")
    if (updated := project.last_json()["targets"][0]["updated"]) != datasets.FEW_CHANGES:
        sys.exit(f"bench: {updated} rows were updated")
    gets = [request for request in store.requests if request.method == "GET"]
    fetched = sum(request.reply_bytes for request in gets)
    print(f"  {fetched / 1e6:.1f} MB in {len(gets):,} GET requests, and {len(store.requests) - len(gets)} others")
    return fetched


def on_object_store(workload: Workload, _repetitions: int) -> None:
    print(f"\nupdates-on-s3: what {datasets.FEW_CHANGES:,} random updates fetch from MinIO")
    _print_growth("bytes", [_fetched_on_object_store(size) for size in _sizes(workload)])


def against_indexed_formats(workload: Workload, repetitions: int) -> None:
    print(f"\nindexed-formats: {datasets.FEW_CHANGES:,} random updates to {workload.rows:,} rows")
    updates = datasets.few_updates(workload)
    with temporary_project() as project:
        ours = _our_job(project, workload)
        for peer in (PAIMON, HUDI):
            with temporary_project() as theirs, peer.start(theirs.path) as spark:
                print(f"  {peer.name}: load {peer.load(spark, workload).seconds:.0f} s", flush=True)
                jobs: dict[str, Job] = {"Floeline": ours, peer.name: partial(peer.upsert, spark, updates)}
                mine, other = compare(jobs, repetitions)
                peer.check(spark, workload, updates, theirs.path)
            print(f"  => {other.seconds / mine.seconds:.1f} times as fast as {peer.name}")


def upkeep(workload: Workload, repetitions: int) -> None:
    print(f"\nindex-upkeep: the large merge into {workload.rows:,} rows, with the index and without")
    with temporary_project() as indexed, temporary_project() as plain:
        jobs = {}
        for project, enabled in ((indexed, "true"), (plain, "false")):
            load = project.load_videos(workload, f"--property=floeline.index.enabled={enabled}")
            print(f"  with floeline.index.enabled={enabled}, the load takes {load.seconds:.1f} s")
            project.save()
            jobs[f"index: {enabled}"] = partial(project.run_from_saved, "load", VIDEOS, workload.changes)
        with_index, without = compare(jobs, repetitions)
        verify.require_same(
            verify.of_table(indexed.warehouse, VIDEOS),
            datasets.merged(workload, workload.changes),
            "PyIceberg reads the rows that DuckDB's merge gives",
        )
    print(f"  => {with_index.seconds / without.seconds:.2f} times as long with the index")
