"""The table of results, by workload and engine."""

import os
import subprocess
from importlib.metadata import distributions
from pathlib import Path

import pyarrow as pa

from bench.contest import FLOELINE, FLOOR, Result
from bench.measure import CORES, Series
from bench.peers import DELTA, DUCKDB, DUCKDB_FILES, PYICEBERG, SPARK
from bench.peers.process import prefix
from bench.peers.spark import HEAP
from bench.project import ZSTD_LEVEL

PEERS = (SPARK, DUCKDB, DUCKDB_FILES, DELTA, PYICEBERG)


def format_seconds(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


def _cell(series: Series | None) -> str:
    if series is None:
        return ""
    if series.failure:
        return series.failure
    return format_seconds(series.seconds) + (f", {series.peak_bytes / 1e6:,.0f} MB" if series.peak_bytes else "")


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]


def losses(results: dict[str, Result]) -> list[str]:
    found = []
    for result in results.values():
        ours = result.by_engine[FLOELINE]
        for peer, theirs in result.by_engine.items():
            if peer not in PEERS or theirs.failure:
                continue
            if theirs.seconds < ours.seconds:
                found.append(f"{result.title}: {ours.seconds / theirs.seconds:.2f} times the time of {peer}")
            if 0 < theirs.peak_bytes < ours.peak_bytes:
                found.append(f"{result.title}: {ours.peak_bytes / theirs.peak_bytes:.2f} times the memory of {peer}")
    return found


def _installed(environment: Path) -> dict[str, str]:
    folders = list(map(str, environment.glob("lib/python*/site-packages")))
    return {package.name.lower(): package.version for package in distributions(path=folders)}


def _peer_version(peer: str) -> str:
    if peer == DUCKDB:
        duckdb = _installed(prefix("with_duckdb"))["duckdb"]
        return f"{duckdb} with its Iceberg extension, by merge-on-read through a local REST catalog; deletes in Snappy"
    version = _installed(prefix())
    iceberg = next(prefix().glob("jars/iceberg-spark-runtime-*.jar")).stem.rpartition("-")[2]
    return {
        SPARK: f"{version['pyspark']} with Iceberg {iceberg}, warm, on local[{CORES}] with a heap of {HEAP}",
        DUCKDB_FILES: f"{version['duckdb']}, as plain SQL for the files alone: no Iceberg extension, and no commit",
        DELTA: f"{version['deltalake']}, on a Delta table, by copy-on-write",
        PYICEBERG: f"{version['pyiceberg']}, by copy-on-write",
    }[peer]


def describe(results: dict[str, Result], machine: str) -> str:
    engines = [name for name in (FLOOR, FLOELINE, *PEERS) if any(name in each.by_engine for each in results.values())]
    rows = [[each.title, *(_cell(each.by_engine.get(name)) for name in engines)] for each in results.values()]
    lines = [*table([["Workload", *engines], *rows]), ""]
    lines += [f"{each.title}: {'; '.join(each.notes)}" for each in results.values() if each.notes]

    ours = subprocess.check_output([os.environ["FLOELINE_BINARY"], "--version"], text=True).splitlines()[0]
    lines += ["", machine, f"{ours}. The floor is Arrow {pa.__version__}. Tables are in zstd at level {ZSTD_LEVEL}."]
    if peers := [name for name in PEERS if name in engines]:
        lines += [f"{peer} {_peer_version(peer)}" for peer in peers]
        lines.append("Floeline's time is its whole process. The others' leave out starting up.")
        found = losses(results)
        lines += ["", "Where Floeline loses:" if found else "No peer was faster or smaller."]
        lines += [f"  {loss}" for loss in found]
    return "\n".join(lines)
