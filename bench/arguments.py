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
    "equality-deletes": ("equality_deletes.run", ""),
    "changes": ("changes.run", ""),
    "resume": ("resume.run", ""),
    "latency": ("latency.run", "servers"),
    "late-data": ("late_data.run", ""),
    "metadata": ("metadata.run", ""),
    "steady-ingest": ("ingest.steady", "servers"),
    "sinks": ("sinks.run", "servers"),
    "text-files": ("text_files.main", ""),
    "many-files": ("many_files.main", "servers"),
    "spark": ("spark.run", "spark servers"),
}
BENCHMARKS = HEADLINE | SPECIALIST


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench")
    names = f"by default {', '.join(HEADLINE)}; the others are {', '.join(SPECIALIST)}"
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, metavar="NAME", help=names)
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="rows in the base table (%(default)s)")
    parser.add_argument("--megabytes", type=int, default=5000, help="size of each file in text-files (%(default)s)")
    parser.add_argument("--files", type=int, default=100_000, help="files already taken in many-files (%(default)s)")
    parser.add_argument("--repetitions", type=int, default=3, help="timed runs of each job (%(default)s)")
    parser.add_argument("--limit", type=float, default=90, help="seconds for a peer other than Spark (%(default)s)")
    parser.add_argument("--no-peers", action="store_true", help="leave out other engines, except in net-changes")
    parser.add_argument("--prepare", action="store_true", help="only generate and cache the data")
    options = parser.parse_args()
    if options.rows < FEWEST_ROWS or options.repetitions < 1 or options.limit <= 0:
        parser.error(f"--rows must be at least {FEWEST_ROWS}, --repetitions at least 1, and --limit above 0")
    if options.megabytes < 1 or options.files < 2:
        parser.error("--megabytes must be at least 1, and --files at least 2")
    if {"text-files", "many-files"} & set(options.names) and len(options.names) > 1:
        parser.error("`text-files` and `many-files` have data of their own, so run each alone")
    if "spark" in options.names and len(options.names) > 1:
        parser.error("`spark` has an environment of its own, so run it alone")
    return options


if __name__ == "__main__":
    print(*(BENCHMARKS[name][1] for name in parse().names or HEADLINE))
