"""Values at the ends of their types, output that cannot be written, and runs that are stopped."""

import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import fastavro
import pytest

from tests.e2e.steps import assert_holds, load, run, write_pipeline
from tests.support.project import BINARY
from tests.support.table_files import edit_metadata, local


def write_values(project, value_type, values, partition_by):
    rows = ", ".join(f"({i}, '{value}')" for i, value in enumerate(values))
    sql = f"SELECT i, c::{value_type} AS c FROM s, (VALUES {rows}) AS v(i, c)"
    return {"table": f"a.t{len(project.tables())}", "sql": sql, "partition_by": [partition_by]}


@pytest.mark.parametrize(
    ("value_type", "value", "term"),
    [
        ("TIMESTAMP", "infinity", "hour(c)"),
        ("TIMESTAMPTZ", "-infinity", "hour(c)"),
        ("TIMESTAMP", "250000-01-01", "hour(c)"),
        ("INT", "-2147483648", "truncate(10, c)"),
        ("BIGINT", "-9223372036854775807", "truncate(10, c)"),
        ("DECIMAL(4, 2)", "-99.99", "truncate(100, c)"),
    ],
)
def test_a_value_whose_partition_would_wrap_is_refused(project, value_type, value, term):
    load(project, "raw.s", "id\n1\n")
    write_pipeline(project, write_values(project, value_type, [value], term))
    assert "too far out for the partition transform" in run(project, expect=2).stderr


@pytest.mark.no_cross_check
@pytest.mark.parametrize(("value_type", "time_of_day"), [("TIMESTAMP", "T00:00:00"), ("DATE", "")])
def test_other_engines_find_infinite_times_under_every_other_transform(project, value_type, time_of_day):
    load(project, "raw.s", "id\n1\n")
    terms = ["year(c)", "month(c)", "day(c)", "bucket(4, c)", "c"]
    values = ["-infinity", "2020-01-01", "infinity"]
    targets = [write_values(project, value_type, values, term) | {"table": f"a.t{i}"} for i, term in enumerate(terms)]
    write_pipeline(project, *targets)
    run(project)
    for name in (target["table"] for target in targets):
        for predicate, found in ((f"c > '2030-01-01{time_of_day}'", 2), (f"c < '1900-01-01{time_of_day}'", 0)):
            theirs = project.catalog.load_table(name).scan(predicate, selected_fields=["i"]).to_arrow()
            assert theirs.to_pylist() == project.scan(name, "--where", predicate, "--columns", "i") == [{"i": found}]


def test_a_quote_is_doubled_in_partition_and_sort_terms(project):
    terms = ["--partition-by", '"a""b"', "--partition-by", 'bucket(2, "x,""y")', "--sort-by", '"a""b" desc']
    load(project, "raw.s", '"a""b","x,""y"\n1,2\n', *terms)
    table = project.catalog.load_table("raw.s")
    assert [table.schema().find_column_name(field.source_id) for field in table.spec().fields] == ['a"b', 'x,"y']
    assert [field.source_id for field in table.sort_order().fields] == [1]


@pytest.mark.embedded_only
def test_a_result_that_cannot_be_printed_is_exit_4(project):
    project.write("rows.csv", "id\n1\n")
    write_pipeline(project, {"table": "a.t"})
    commands = ["load raw.s rows.csv --json", "run p.yaml", "plan p.yaml", "verify p.yaml", "status p.yaml", "--help"]
    for command in [*commands, "scan raw.s", "doctor raw.s", "maintain raw.s", "schema", "init new"]:
        with Path("/dev/full").open("w") as full:
            ended = subprocess.run(
                [BINARY, *command.split()], cwd=project.path, env=project.env, stdout=full, stderr=subprocess.PIPE
            )
        assert ended.returncode == 4 and b"Cannot write standard output" in ended.stderr, command
    assert_holds(project, "a.t", "id", [(1,)])


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.002)


@pytest.mark.embedded_only
def test_a_signal_while_the_catalog_is_locked_gets_a_message(project):
    load(project, "raw.s", "id\n1\n")
    project.write("rows.csv", "id\n2\n")
    with closing(sqlite3.connect(project.warehouse / "catalog.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with project.start("load", "raw.s", "rows.csv") as process:
            wait_until(lambda: len(list(project.warehouse.rglob("snap-*.avro"))) > 1, process)
            process.send_signal(signal.SIGTERM)
            _, stderr = process.communicate()
    assert process.returncode == 4 and "Stopped by a signal" in stderr


@pytest.mark.embedded_only
def test_first_runs_that_end_between_pinning_and_publishing_leave_no_more_pins(project):
    def pins():
        return [name for name in project.catalog.load_table("raw.s").refs() if name.startswith("floeline-pin-")]

    load(project, "raw.s", "id\n1\n")
    write_pipeline(project, {"table": "a.t"}, {"table": "a.u"})
    with closing(sqlite3.connect(project.warehouse / "catalog.db")) as other:
        other.execute("CREATE TRIGGER no BEFORE INSERT ON iceberg_tables BEGIN SELECT raise(ABORT, 'no'); END")
        for _ in range(2):
            run(project, expect=2)
            assert len(pins()) == 2
        other.execute("DROP TRIGGER no")
    run(project)
    uuids = [str(project.catalog.load_table(name).metadata.table_uuid)[:8] for name in ("a.t", "a.u")]
    assert sorted(name.split("-")[3] for name in pins()) == sorted(uuids)


@pytest.mark.embedded_only
@pytest.mark.no_cross_check
def test_another_engines_manifest_list_that_is_cut_between_blocks_is_refused(project):
    load(project, "raw.s", "id\n1\n")
    file = local(project.catalog.load_table("raw.s").current_snapshot().manifest_list)
    with file.open("rb") as stored:
        reader = fastavro.reader(stored)
        schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
    edit_metadata(project, "raw.s", lambda table: table["snapshots"][0]["summary"].update({"total-data-files": "300"}))

    def write_list(count):
        with file.open("wb") as stored:
            fastavro.writer(stored, schema, records * count)

    write_list(1)
    assert project.scan("raw.s") == [{"id": 1}], "a wrong total alone is no fault"
    write_list(300)
    with file.open("rb") as stored:
        second_block = list(fastavro.block_reader(stored))[1].offset
    file.write_bytes(file.read_bytes()[:second_block])
    assert "cut short" in project.run("scan", "raw.s", expect=2).stderr
