"""A user's folder, with Floeline on one side of its catalog and PyIceberg on the other."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import textwrap
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import load_catalog
from pyiceberg.catalog.sql import SqlCatalog

from scripts.clouds import NO_METADATA_SERVICES
from scripts.warehouse import open_catalog
from tests.support.fork_server import can_fork, run_forked
from tests.support.rows import assert_same_rows

CHECKOUT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FLOELINE_BINARY", CHECKOUT / "build/release/bin/floeline")).resolve()
# Only so that a hang fails the test instead of stalling the suite.
HANG_TIMEOUT_S = 300
# Not 1, which is a fault in Floeline.
EXIT_CODES = (0, 2, 3, 4)
PASSED_VARIABLES = ("PATH", "TMPDIR", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "ARROW_DEFAULT_MEMORY_POOL")


def find_program(*names):
    """Without it a test is skipped, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")


def wait_for(process):
    """Gives the exit code, standard output and standard error."""
    try:
        stdout, stderr = process.communicate(timeout=HANG_TIMEOUT_S)
    finally:
        process.kill()
    return process.returncode, stdout, stderr


@dataclass(frozen=True)
class Result:
    command: str
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """Standard output as one JSON value."""
        return json.loads(self.stdout)

    @property
    def json_lines(self):
        """Standard output as one JSON value a line."""
        return [json.loads(line) for line in self.stdout.splitlines()]

    def __str__(self):
        return f"{self.command}\nexit code {self.exit_code}\n--- stdout\n{self.stdout}--- stderr\n{self.stderr}"


class Project:
    def __init__(self, folder, lake=None, spark=None):
        """With a `lake` of tests.support.lakes, that is the default catalog. With a `spark` of scripts.spark_rig, the
        commands that `run` is given use it as their engine.
        """
        self.lake, self.spark = lake, spark
        self.path = folder / "project"
        self.home = folder / "home"
        self._output = folder / "output.parquet"
        self.path.mkdir(parents=True)
        self.home.mkdir()
        self.env = {name: os.environ[name] for name in PASSED_VARIABLES if name in os.environ}
        self.env |= {"HOME": str(self.home)} | NO_METADATA_SERVICES
        # Tables that the check after the test leaves out, such as those with equality deletes, which PyIceberg refuses.
        self.unchecked_tables = set()
        # No command may print these.
        self.secrets = {value for key, value in lake.ours.items() if "secret" in key} if lake else set()

    @property
    def warehouse(self):
        if self.lake:
            pytest.skip("it needs the embedded catalog's folder")
        return self.path / "warehouse"

    def write(self, path, content):
        """Writes text (dedented), bytes, or an Arrow table (as Parquet), and returns the file's path."""
        file = self.path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, file)
        else:
            file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return file

    def name_lake(self):
        if self.lake:
            # Beneath any floeline.yaml that the test writes. Each time, so that a test can change the properties.
            with tempfile.NamedTemporaryFile("w", dir=self.home, delete=False) as file:
                json.dump({"catalog": {"default": self.lake.ours}}, file)
            Path(file.name).replace(self.home / ".pyiceberg.yaml")

    def start(self, *args, env=None, cwd=".", stderr=subprocess.PIPE):
        """Starts floeline and returns its Popen, which the caller must end."""
        self.name_lake()
        return subprocess.Popen(
            [BINARY, *map(str, args)],
            cwd=self.path / cwd,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            errors="backslashreplace",
        )

    def run(self, *args, expect=0, env=None, cwd="."):
        """Runs floeline and asserts that its exit code is `expect`. None accepts any, but not a crash."""
        __tracebackhide__ = True
        code, stdout, stderr = self._finish(args, env, cwd)
        result = Result(shlex.join(["floeline", *map(str, args)]), code, stdout, stderr)
        expected = EXIT_CODES if expect is None else (expect,)
        if result.exit_code not in expected:
            raise AssertionError(f"expected exit code {' or '.join(map(str, expected))} from {result}")
        assert not any(secret in stdout + stderr for secret in self.secrets), f"a secret is shown by {result}"
        return result

    def seconds_to_run(self, *args):
        """How long a command that `start` starts takes to succeed. `run` is quicker, since it loads no library."""
        started = time.monotonic()
        with self.start(*args) as process:
            code, _, stderr = wait_for(process)
        assert code == 0, stderr
        return time.monotonic() - started

    def _finish(self, args, env, cwd):
        if self.spark and args[0] in ("run", "load", "maintain") and "--engine" not in args:
            self.name_lake()
            return self.spark.floeline(args, self.path / cwd, self.env | (env or {}))
        if can_fork(BINARY):
            self.name_lake()
            return run_forked([BINARY, *map(str, args)], self.path / cwd, self.env | (env or {}), HANG_TIMEOUT_S)
        with self.start(*args, env=env, cwd=cwd) as process:
            return wait_for(process)

    def arrow(self, *args):
        """What a command that prints rows (`scan`, `changes`, `sql`) writes, as an Arrow table."""
        __tracebackhide__ = True
        self._output.unlink(missing_ok=True)
        self.run(*args, "-o", self._output)
        with pq.ParquetFile(self._output) as file:
            return file.read()

    def scan(self, table, *args):
        """A table's rows as dicts, read by Floeline."""
        return self.arrow("scan", table, *args).to_pylist()

    def changes(self, table, *args):
        """A table's net changes as dicts, read by Floeline."""
        return self.arrow("changes", table, *args).to_pylist()

    @cached_property
    def catalog(self):
        return load_catalog("default", **self.lake.theirs) if self.lake else open_catalog(self.warehouse)

    def rows(self, table, snapshot_id=None):
        """A table's rows as dicts, read by PyIceberg."""
        return self.catalog.load_table(table).scan(snapshot_id=snapshot_id).to_arrow().to_pylist()

    def tables(self):
        """The name of every table in the catalog."""
        if not self.lake and not (self.warehouse / "catalog.db").exists():
            return []
        names, pending = [], self.catalog.list_namespaces()
        while pending:
            namespace = pending.pop()
            names += map(".".join, self.catalog.list_tables(namespace))
            pending += [child for child in self.catalog.list_namespaces(namespace) if len(child) > len(namespace)]
        return sorted(set(names) - self.views())

    def views(self):
        """PyIceberg lists a SQL catalog's views among its tables."""
        if not isinstance(self.catalog, SqlCatalog):
            return set()
        with self.catalog.engine.connect() as connection:
            rows = connection.exec_driver_sql("SELECT * FROM iceberg_tables").mappings()
            return {
                f"{row['table_namespace']}.{row['table_name']}" for row in rows if row.get("iceberg_type") == "VIEW"
            }

    def cross_check(self):
        """Asserts that Floeline and PyIceberg read the same columns and rows from every table."""
        for table in self.tables():
            if table not in self.unchecked_tables:
                ours, theirs = self.arrow("scan", table), self.catalog.load_table(table).scan().to_arrow()
                context = f"`floeline scan {table}` disagrees with PyIceberg"
                assert ours.column_names == theirs.column_names, context
                assert_same_rows(ours, theirs, context)

    def close(self):
        if "catalog" in vars(self):
            self.catalog.close()
