"""A dbt project that runs under Floeline's adapter or dbt-duckdb, which judges it."""

import json

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

from tests.support.rows import assert_same_rows


class Dbt:
    def __init__(self, project):
        self.project = project
        outputs = {
            "floeline": {"type": "floeline", "schema": "shop", "threads": 2},
            "duckdb": {"type": "duckdb", "schema": "shop", "path": "judge.duckdb"},
        }
        project.write("profiles.yml", json.dumps({"shop": {"target": "floeline", "outputs": outputs}}))
        project.write("dbt_project.yml", "{name: shop, profile: shop}")

    def model(self, name, sql, **config):
        settings = ", ".join(f"{key}={value!r}" for key, value in config.items())
        self.project.write(f"models/{name}.sql", (f"{{{{ config({settings}) }}}}\n" if config else "") + sql)

    def __call__(self, *args, target="floeline", passes=True):
        """Gives each node's result by its name."""
        __tracebackhide__ = True
        done = dbtRunner().invoke([*args, "--target", target, "--target-path", target, "--no-version-check", "--quiet"])
        assert done.exception is None
        results = {result.node.name: result for result in done.result}
        assert done.success == passes, {name: result.message for name, result in results.items()}
        return results

    def on_both(self, *args):
        __tracebackhide__ = True
        self(*args, target="duckdb")
        DuckDBConnectionManager.close_all_connections()
        return self(*args)

    def assert_agrees(self, *names, columns="*"):
        __tracebackhide__ = True
        with duckdb.connect(self.project.path / "judge.duckdb") as judge:
            for name in names:
                theirs = judge.sql(f"SELECT {columns} FROM shop.{name}").to_arrow_table()
                ours = self.project.arrow("sql", f"SELECT {columns} FROM shop.{name}")
                assert ours.column_names == theirs.column_names, name
                assert_same_rows(ours, theirs, name)
