"""TPC-H as one dbt project, of `table` models over staging views, under Floeline's adapter and under dbt-duckdb."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import duckdb

from bench.measure import CORES, Sample, compare, describe_machine, timed
from bench.tpc.answers import fault_in, rows_of
from bench.tpc.data import Dataset, Refresh
from bench.tpc.project import LOADED, LastingProject, loaded_project
from bench.tpc.run import cached_dataset
from bench.tpc.suites import TPCH, Query
from bench.workload import literal

DATABASE, REFRESHED = "tpch.duckdb", "dbt-refreshed"


def write_project(folder: Path, queries: Sequence[Query]) -> None:
    models = folder / "models"
    shutil.rmtree(models, ignore_errors=True)
    (models / "staging").mkdir(parents=True)
    kinds = {"+materialized": "table", "staging": {"+materialized": "view"}}
    common = {"schema": "answers", "threads": CORES}
    outputs = {"floeline": {"type": "floeline", **common}, "duckdb": {"type": "duckdb", "path": DATABASE, **common}}
    files = {
        "dbt_project.yml": {"name": "tpch", "profile": "tpch", "models": {"tpch": kinds}},
        "profiles.yml": {"tpch": {"outputs": outputs}},
        "models/sources.yml": {"sources": [{"name": "tpc", "tables": [{"name": name} for name in TPCH.primary_keys]}]},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    for table in TPCH.primary_keys:
        (models / f"staging/stg_{table}.sql").write_text(f"select * from {{{{ source('tpc', '{table}') }}}}\n")
    for query in queries:
        # The query stays as it is, behind the import CTEs that dbt's style guide asks for.
        imports = ", ".join(f"{table} as (select * from {{{{ ref('stg_{table}') }}}})" for table in query.tables)
        body, has_own = re.subn(r"^\s*WITH\b", ",", query.sql.strip().removesuffix(";"), flags=re.IGNORECASE)
        (models / f"{query.name}.sql").write_text(f"with {imports}{'' if has_own else ' '}{body}\n")


def dbt_run(folder: Path, target: str) -> Sample:
    """Times the whole process."""
    package = Path(os.environ["FLOELINE_BINARY"]).parents[1] / "python"
    environment = {"HOME": str(folder), "PYTHONPATH": str(package), "AWS_EC2_METADATA_DISABLED": "true"}
    command = [f"{os.environ['FLOELINE_DBT_PREFIX']}/bin/dbt", "run", "--target", target, "--target-path", target]

    def run() -> None:
        done = subprocess.run(
            command, cwd=folder, env=environment | {"DO_NOT_TRACK": "1"}, capture_output=True, text=True
        )
        (folder / f"{target}.log").write_text(done.stdout)
        if done.returncode != 0:
            sys.exit(f"bench: dbt run failed:\n{done.stdout}{done.stderr}")

    return timed(run)


def fill_duckdb(file: Path, dataset: Dataset, refresh: Refresh) -> None:
    """Its own tables, which it reads sooner than Parquet."""
    file.unlink(missing_ok=True)
    with dataset.open(refresh) as database:
        database.execute(f"ATTACH {literal(file)} AS stored; CREATE SCHEMA stored.tpc")
        for table in TPCH.primary_keys:
            database.execute(f"CREATE TABLE stored.tpc.{table} AS FROM {table}")


def faults(project: LastingProject, queries: Sequence[Query]) -> list[str]:
    with duckdb.connect(project.path / DATABASE, read_only=True) as database:
        database.execute("USE tpc")
        found = {
            query.name: fault_in(
                rows_of(project.table(query.target)), database.table(query.target).fetchall(), database, query.sql
            )
            for query in queries
        }
    return [f"{name}: {fault}" for name, fault in found.items() if fault]


def main(options: argparse.Namespace) -> None:
    print(describe_machine())
    dataset = cached_dataset(TPCH, options)
    queries = [query for query in TPCH.queries() if not options.queries or query.number in options.queries]
    refresh = Refresh(options.refreshes[0], options.sizes[0])
    with loaded_project(dataset, reloads=options.reload) as project:
        project.go_to(LOADED)
        write_project(project.path, queries)
        print(f"Floeline's first `dbt run` took {dbt_run(project.path, 'floeline').seconds:.1f} s")
        for load in dataset.refresh_loads(refresh):
            project.run(*load)
        project.save_as(REFRESHED)
        fill_duckdb(project.path / DATABASE, dataset, refresh)

        def with_floeline() -> Sample:
            project.go_to(REFRESHED)
            os.sync()
            return dbt_run(project.path, "floeline")

        print(f"\nTPC-H at scale {dataset.scale:g}: `dbt run` after {refresh}")
        jobs = {"Floeline": with_floeline, "dbt-duckdb": lambda: dbt_run(project.path, "duckdb")}
        ours, theirs = compare(jobs, options.repetitions)
        print(f"Floeline is {theirs.seconds / ours.seconds:.2f} times as fast.")
        wrong = faults(project, queries)
        project.go_to(REFRESHED if options.keep else LOADED)
        if not options.keep:
            (project.path / DATABASE).unlink()
    if wrong:
        sys.exit(f"bench: some tables differ from dbt-duckdb's: {'; '.join(wrong)}")
    print(f"All {len(queries)} tables equal dbt-duckdb's.")
