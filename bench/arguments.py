"""The command line. Run as a module, it prints the environments that ./dev has to install for it."""

import argparse

FULL_ROWS = 25_000_000
FEWEST_ROWS = 10_000

# Each name's module and function, and the environments that it needs. All of these run by default.
HEADLINE = {
    "merge": ("merge.v2", "peers duckdb servers"),
    "small": ("merge.small", "peers duckdb servers"),
    "v3": ("merge.v3", "peers"),
    "copy-on-write": ("merge.copy_on_write", "peers"),
    "wide": ("merge.wide", "peers"),
    "pipeline": ("pipeline.audited", ""),
    "no-op": ("pipeline.nothing_to_do", ""),
    "threads": ("merge.threads", ""),
    "daily": ("daily.run", ""),
    "net-changes": ("net_changes.run", "peers"),
    "compaction": ("compaction.run", "peers"),
    "ingest": ("ingest.backlog", "peers servers"),
}
SPECIALIST = {
    "scale": ("scale.run", ""),
    "updates": ("updates.at_three_sizes", "duckdb servers"),
    "updates-on-s3": ("updates.on_object_store", "servers"),
    "indexed-formats": ("updates.against_indexed_formats", "formats"),
    "index-upkeep": ("updates.upkeep", ""),
    "memory": ("memory_cases.run", ""),
    "history": ("lifecycle.history", ""),
    "erase": ("lifecycle.erase", ""),
    "equality-deletes": ("equality_deletes.run", ""),
    "changes": ("changes.run", ""),
    "resume": ("resume.run", ""),
    "many-models": ("many_models.run", ""),
    "latency": ("latency.run", "servers"),
    "late-data": ("late_data.run", ""),
    "metadata": ("metadata.run", ""),
    "steady-ingest": ("ingest.steady", "servers"),
    "endurance": ("endurance.run", "servers"),
    "sinks": ("sinks.run", "servers"),
    "text-files": ("text_files.main", ""),
    "many-files": ("many_files.main", "servers"),
    "tpch": ("tpc.run.main", ""),
    "tpcds": ("tpc.run.main", ""),
    "dbt": ("tpc.dbt.main", "dbt"),
    "spark": ("spark.run", "spark servers"),
}
BENCHMARKS = HEADLINE | SPECIALIST
TPC = ("tpch", "tpcds", "dbt")
WITH_OWN_DATA = ("text-files", "many-files", *TPC)
REFRESHES = ("newest-oldest", "scattered", "dimensions")
SWEEP = "0.01,0.1,1,10,50"


def numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def percentages(text: str) -> list[float]:
    shares = [float(number.removesuffix("%")) / 100 for number in (SWEEP if text == "all" else text).split(",")]
    if not all(0 < share <= 0.5 for share in shares):
        raise argparse.ArgumentTypeError("each must be above 0 and at most 50")
    return shares


def refreshes(text: str) -> list[str]:
    kinds = list(REFRESHES) if text == "all" else text.split(",")
    if not set(kinds) <= set(REFRESHES):
        raise argparse.ArgumentTypeError(f"the kinds are {', '.join(REFRESHES)}")
    return kinds


def _add_tpc_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(", ".join(TPC)).add_argument
    add("--scale", type=float, default=1, help="the scale factor (%(default)s)")
    add("--queries", type=numbers, metavar="N,…", help="by default, all")
    kinds = f"{', '.join(REFRESHES)}, or all (%(default)s)"
    add("--refreshes", type=refreshes, default=REFRESHES[0], metavar="KIND,…", help=kinds)
    sizes = f"of each refresh; all is {SWEEP}, and several make a chart (%(default)s)"
    add("--sizes", type=percentages, default="0.1", metavar="PERCENT,…", help=sizes)
    add("--reload", action="store_true", help="load the tables again, though an earlier run has left them")
    add("--keep", action="store_true", help="leave the project with the last refresh loaded and not yet run")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench")
    names = f"by default {', '.join(HEADLINE)}; the others are {', '.join(SPECIALIST)}"
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, metavar="NAME", help=names)
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="rows in the base table (%(default)s)")
    parser.add_argument("--megabytes", type=int, default=5000, help="size of each file in text-files (%(default)s)")
    parser.add_argument("--files", type=int, default=100_000, help="files already taken in many-files (%(default)s)")
    parser.add_argument("--repetitions", type=int, help="timed runs of each job (3, or 1 in tpch, tpcds and dbt)")
    parser.add_argument("--limit", type=float, default=90, help="seconds for a peer other than Spark (%(default)s)")
    parser.add_argument("--no-peers", action="store_true", help="leave out other engines, except in net-changes")
    parser.add_argument("--prepare", action="store_true", help="only generate and cache the data")
    _add_tpc_options(parser)
    options = parser.parse_args()
    if options.repetitions is None:
        options.repetitions = 1 if set(TPC) & set(options.names) else 3
    if options.rows < FEWEST_ROWS or options.repetitions < 1 or options.limit <= 0:
        parser.error(f"--rows must be at least {FEWEST_ROWS}, --repetitions at least 1, and --limit above 0")
    if options.megabytes < 1 or options.files < 2:
        parser.error("--megabytes must be at least 1, and --files at least 2")
    if options.scale <= 0:
        parser.error("--scale must be above 0")
    if set(WITH_OWN_DATA) & set(options.names) and len(options.names) > 1:
        parser.error(f"{', '.join(WITH_OWN_DATA)} have data of their own, so run each alone")
    if "spark" in options.names and len(options.names) > 1:
        parser.error("`spark` has an environment of its own, so run it alone")
    return options


if __name__ == "__main__":
    print(*(BENCHMARKS[name][1] for name in parse().names or HEADLINE))
