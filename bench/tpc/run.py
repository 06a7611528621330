"""Measures first runs and refreshes of a suite's queries against DuckDB computing them from scratch."""

import argparse
import hashlib
import json
import os
import pickle
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from bench.measure import CORES, Sample, Series, describe_machine
from bench.tpc import chart, report
from bench.tpc.answers import Row, fault_in, rows_of
from bench.tpc.data import Dataset, Refresh
from bench.tpc.project import LOADED, LastingProject, loaded_project
from bench.tpc.results import UNTOUCHED, Refreshed, Results, Run
from bench.tpc.suites import SUITES, Query, Suite
from bench.workload import cache_folder

AFTER_FIRST_RUNS, BEFORE_REFRESH = "after-first-runs", "before-refresh"


@dataclass
class Benchmark:
    dataset: Dataset
    project: LastingProject
    queries: Sequence[Query]
    repetitions: int
    results: Results = field(default_factory=Results)

    def first_runs(self) -> None:
        for query in self.queries:
            (self.project.path / f"{query.name}.yaml").write_text(json.dumps(query.pipeline))
            self.results.duckdb[query.name], self.results.first[query.name] = Series(), Run()
        self._warm_the_file_cache()
        expected = {}
        for _ in range(self.repetitions):
            self._go_to(LOADED)
            # In turn, so that a drift in the machine's speed touches both alike.
            for query in self.queries:
                expected[query] = self._run_duckdb(query)
                self._run(query, self.results.first[query.name])
        with self.dataset.open() as database:
            for query in self.queries:
                self._judge(query, self.results.first[query.name], expected[query], database)
        self.project.save_as(AFTER_FIRST_RUNS)

    def refresh(self, refresh: Refresh) -> None:
        self.project.go_to(AFTER_FIRST_RUNS)
        for load in self.dataset.refresh_loads(refresh):
            self.project.run(*load)
        self.project.save_as(BEFORE_REFRESH)

        queries = [query for query in self.queries if not self.results.first[query.name].failure]
        found = self.results.refreshes[refresh] = {query.name: Refreshed(Run(), Run()) for query in queries}
        with self.dataset.open(refresh) as database:
            for runs, options in (
                ({query: found[query.name].run for query in queries}, []),
                ({query: found[query.name].full for query in queries}, ["--full"]),
            ):
                for _ in range(self.repetitions):
                    self._go_to(BEFORE_REFRESH)
                    for query, run in runs.items():
                        self._run(query, run, *options)
                for query, run in runs.items():
                    self._judge(query, run, self._expected(query, refresh, database), database)

    def _go_to(self, state: str) -> None:
        self.project.go_to(state)
        # So that a timed run does not wait for earlier writes to reach the disk.
        os.sync()

    def _warm_the_file_cache(self) -> None:
        for folder in (self.dataset.base, self.project.path / "states" / LOADED):
            for path in folder.rglob("*.parquet"):
                with path.open("rb") as file:
                    while file.read(2**24):
                        pass

    def _run_duckdb(self, query: Query) -> list[Row]:
        # A new database each time, since one keeps the files that it has read in memory.
        with self.dataset.open() as database:
            database.execute(f"SET threads = {CORES}")
            start = time.perf_counter()
            rows = database.execute(query.sql).fetchall()
            self.results.duckdb[query.name].samples.append(Sample(time.perf_counter() - start))
        return rows

    def _run(self, query: Query, run: Run, *options: str) -> None:
        try:
            run.samples.append(self.project.run("run", f"{query.name}.yaml", f"--threads={CORES}", "--json", *options))
        except SystemExit as failure:
            run.failure = " ".join(str(failure).split())
            return
        printed = self.project.last_json()
        if printed["outcome"] == "up_to_date":
            run.strategy = UNTOUCHED
        else:
            run.strategy, run.reason = printed["targets"][0]["strategy"], printed["targets"][0].get("reason") or ""

    def _expected(self, query: Query, refresh: Refresh, database: duckdb.DuckDBPyConnection) -> list[Row]:
        file = self.dataset.folder / "answers" / f"{refresh.name}-{query.name}.pickle"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            # With it, DuckDB 1.5.1 on Parquet loses rows of TPC-DS 83 in about one run in a hundred.
            database.execute("SET disabled_optimizers = 'join_filter_pushdown'")
            file.write_bytes(pickle.dumps(database.execute(query.sql).fetchall()))
        rows: list[Row] = pickle.loads(file.read_bytes())
        return rows

    def _judge(self, query: Query, run: Run, expected: list[Row], database: duckdb.DuckDBPyConnection) -> None:
        if not run.failure:
            run.fault = fault_in(rows_of(self.project.table(query.target)), expected, database, query.sql)


def cached_dataset(suite: Suite, options: argparse.Namespace) -> Dataset:
    code = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("suites.py", "data.py"))
    recipe = hashlib.sha256(code + duckdb.__version__.encode()).hexdigest()[:12]
    cache = cache_folder() / f"{suite.name}-{options.scale:g}-{recipe}"
    return Dataset(suite, options.scale, max(options.sizes), cache)


def main(options: argparse.Namespace) -> None:
    print(describe_machine())
    dataset = cached_dataset(SUITES[options.names[0]], options)
    queries = [query for query in dataset.suite.queries() if not options.queries or query.number in options.queries]
    if not queries:
        sys.exit(f"bench: {dataset.suite.title} has none of those queries")
    title = f"{dataset.suite.title} at scale {dataset.scale:g}"
    with loaded_project(dataset, reloads=options.reload) as project:
        if options.prepare:
            return
        benchmark = Benchmark(dataset, project, queries, options.repetitions)
        results = benchmark.results
        benchmark.first_runs()
        print(f"\n{title}: first runs\n{report.first_runs(results)}")
        for refresh in (Refresh(kind, size) for kind in options.refreshes for size in options.sizes):
            benchmark.refresh(refresh)
            print(f"\n{title}: {refresh}\n{report.refresh(results, refresh)}")
        print(f"\n{title}: summary\n{report.summary(results)}")

        project.go_to(BEFORE_REFRESH if options.keep else LOADED)
        if options.keep:
            print(f"The last refresh is loaded, and its pipelines have yet to run, in {project.path}")
    if len(options.sizes) > 1:
        file = cache_folder() / f"{dataset.suite.name}.svg"
        chart.draw(results, title, file)
        print(f"The chart is {file}")
    if not results.are_right:
        sys.exit("bench: some runs failed or gave wrong rows")
