"""The results as tables: one row for each query, and then one for each refresh."""

import statistics
from collections.abc import Iterable

from bench.measure import Series
from bench.report import table
from bench.tpc.data import Refresh
from bench.tpc.results import Results, Run


def _verdict(*runs: Run) -> str:
    return "FAILED" if any(run.failure for run in runs) else "WRONG" if any(run.fault for run in runs) else "right"


def _seconds(series: Series) -> str:
    return "" if series.failure else f"{series.seconds:.3f} s"


def _cost(run: Run) -> list[str]:
    return ["" if run.failure else f"{run.data_bytes_read / 1e6:,.2f} MB", _seconds(run)]


def _troubles(runs: Iterable[tuple[str, Run]]) -> list[str]:
    return [f"{name}: {run.failure or run.fault}" for name, run in runs if run.failure or run.fault]


def _median(values: Iterable[float], form: str) -> str:
    return format(statistics.median(some), form) if (some := list(values)) else ""


def first_runs(results: Results) -> str:
    rows = [["Query", "Rows", "Read", "Time", "DuckDB", "Times DuckDB's"]]
    for name, run in results.first.items():
        peer = results.duckdb[name]
        ratio = "" if run.failure else f"{run.seconds / peer.seconds:.2f}"
        rows.append([name, _verdict(run), *_cost(run), _seconds(peer), ratio])
    return "\n".join([*table(rows), *_troubles(results.first.items())])


def refresh(results: Results, which: Refresh) -> str:
    rows = [["Query", "Rows", "Strategy", "Read", "Time", "--full read", "Its time", "Bytes", "DuckDB", "Speed-up"]]
    found, touched = results.refreshes[which], results.touched(which)
    for name, each in found.items():
        peer = results.duckdb[name]
        share = f"{each.byte_share:.1%}" if name in touched else ""
        speed_up = f"{peer.seconds / each.run.seconds:.2f}" if name in touched else ""
        costs = [*_cost(each.run), *_cost(each.full), share, _seconds(peer), speed_up]
        rows.append([name, _verdict(each.run, each.full), each.run.strategy, *costs])
    reasons = [f"{name} is recomputed: {each.run.reason}" for name, each in found.items() if each.run.reason]
    troubles = _troubles((name, each.run) for name, each in found.items())
    troubles += _troubles((f"{name} --full", each.full) for name, each in found.items())
    return "\n".join([*table(rows), *reasons, *troubles])


def _summarise_refresh(results: Results, which: Refresh) -> list[str]:
    touched = results.touched(which)
    right = sum(_verdict(each.run, each.full) == "right" for each in results.refreshes[which].values())
    incremental = [each for each in touched.values() if each.run.strategy == "incremental"]
    worst = max(touched, key=lambda name: touched[name].byte_share, default=None)
    return [
        str(which),
        f"{right} of {len(results.first)}",
        str(len(touched)),
        str(len(incremental)),
        str(sum(each.byte_share < 0.5 for each in incremental)),
        _median((each.byte_share for each in touched.values()), ".1%"),
        f"{touched[worst].byte_share:.1%} ({worst})" if worst else "",
        _median((results.duckdb[name].seconds / each.run.seconds for name, each in touched.items()), ".2f"),
    ]


def summary(results: Results) -> str:
    right = sum(_verdict(run) == "right" for run in results.first.values())
    ratios = (run.seconds / results.duckdb[name].seconds for name, run in results.first.items() if not run.failure)
    counts = ["Right", "Touched", "Incremental", "On under half the bytes"]
    rows = [["Refresh", *counts, "Median bytes", "Worst bytes", "Median speed-up"]]
    rows += [_summarise_refresh(results, which) for which in results.refreshes]
    lines = [
        f"{right} of {len(results.first)} first runs are right.",
        f"The median first run takes {_median(ratios, '.2f')} times DuckDB's time.",
        *table(rows),
        "Bytes are a share of those that `run --full` reads, and the speed-up is over DuckDB from scratch.",
        "Floeline's time is its whole process. DuckDB's leaves out starting up.",
    ]
    return "\n".join(lines)
