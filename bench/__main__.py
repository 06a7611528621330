import sys
import time
import traceback
from contextlib import closing
from importlib import import_module

from bench import chart, datasets, report, text_files
from bench.arguments import BENCHMARKS, FULL_ROWS, HEADLINE, TPC, parse
from bench.contest import PATIENCE_S, Contest
from bench.measure import describe_machine
from bench.workload import Workload, cache_folder


def run(name: str, contest: Contest) -> bool:
    """A failure holds back no other benchmark."""
    module, function = BENCHMARKS[name][0].split(".")
    arguments = [contest] if name in HEADLINE else [contest.workload, contest.repetitions]
    start = time.monotonic()
    try:
        getattr(import_module(f"bench.{module}"), function)(*arguments)
    except SystemExit as failure:
        print(failure, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    else:
        print(f"  ({time.monotonic() - start:.0f} s, with set-up and checks)")
        return True
    return False


def main() -> None:
    options = parse()
    names = options.names or list(HEADLINE)
    if names == ["text-files"]:
        text_files.main(options.megabytes * 10**6, options.repetitions, only_prepares=options.prepare)
        return
    if names == ["many-files"]:
        import_module("bench.many_files").main(options.files, options.repetitions)
        return
    if names[0] in TPC:
        import_module(f"bench.{BENCHMARKS[names[0]][0].removesuffix('.main')}").main(options)
        return
    workload = Workload.cached(options.rows)
    if options.prepare:
        datasets.prepare(workload, names)
        return

    machine = describe_machine()
    print(machine)
    print(f"Medians of {options.repetitions} alternating repetitions after a warm-up, with their range.")
    if HEADLINE.keys() & names:
        print(f"A headline job is repeated only within {PATIENCE_S} s, and one that takes longer runs just once.")
    with closing(Contest(workload, options.repetitions, options.limit, not options.no_peers)) as contest:
        failed = [name for name in names if not run(name, contest)]
    if contest.results:
        print(f"\n{report.describe(contest.results, machine)}")
    if contest.with_peers and contest.results.keys() >= set(chart.SHOWN):
        # A trial at another size leaves the README's chart alone.
        file = chart.README_CHART if options.rows == FULL_ROWS else cache_folder() / chart.README_CHART.name
        chart.draw(contest.results, file)
        print(f"The chart is {file}")
    if failed:
        sys.exit(f"bench: failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
