"""`--engine spark` in local mode. `./dev engine-test` runs the whole pipeline suite that way."""

import random
import uuid
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from scripts.spark_rig import spark_environment
from tests.e2e.steps import assert_holds
from tests.support.pipelines import Source, refusal, run, run_one, seeds, tally, write_pipeline
from tests.support.project import Project
from tests.support.rows import assert_same_rows

QUERIES = {
    "out.joined": ("SELECT id, k, name, v FROM s LEFT JOIN d USING (k) WHERE v % 7 <> 0", ["id"]),
    "out.sums": ("SELECT k, count(*) AS n, sum(v)::BIGINT AS total FROM s GROUP BY k", ["k"]),
    "out.best": ("SELECT id, v FROM s ORDER BY v DESC, id LIMIT 3", ["id"]),
}


@pytest.fixture
def project(tmp_path, spark):
    with closing(Project(tmp_path, spark=spark)) as project:
        project.write("floeline.yaml", "spark: {rows_per_task: 64}")
        yield project


def upsert(project, table, rows, *options):
    file = project.write(f"{uuid.uuid4()}.parquet", pa.Table.from_pylist(rows))
    project.run("load", table, file, "--engine", "local", *options)


def files_under(project, pattern):
    return [file for file in project.warehouse.rglob(pattern) if file.is_file()]


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("version", [2, 3])
def test_both_engines_follow_duckdb_in_turn(project, version, seed):
    chance = random.Random(seed)
    audits = [{"row_count": {"min": 1, "max_drop": "90%"}}]
    targets = [
        {"table": table, "sql": sql, "identifier": key, "format_version": version, "audits": audits[: len(table) % 2]}
        for table, (sql, key) in QUERIES.items()
    ]
    write_pipeline(project, {"s": "raw.s", "d": "raw.d"}, *targets)
    for engine in ("spark", "local", "spark"):
        ids = chance.sample(range(150), 60)
        kinds = ["DELETE" if chance.random() < 0.2 else "INSERT" for _ in ids]
        rows = [
            {"id": id, "k": chance.randrange(9), "v": chance.randrange(99), "_change_type": kind}
            for id, kind in zip(ids, kinds, strict=True)
        ]
        upsert(project, "raw.s", rows, "--identifier=id", f"--format-version={version}")
        upsert(
            project,
            "raw.d",
            [{"k": k, "name": f"n{chance.random()}"} for k in chance.sample(range(9), 3)],
            "--identifier=k",
        )
        strategies = run(project, *(["--engine", "local"] if engine == "local" else []))

        database = duckdb.connect()
        for name in "sd":
            database.register(name, project.catalog.load_table(f"raw.{name}").scan().to_arrow())
        for table, (sql, _) in QUERIES.items():
            assert_same_rows(project.rows(table), database.sql(sql).to_arrow_table().to_pylist(), table)
    assert [target["strategy"] for target in strategies.values()] == ["incremental"] * 3
    assert files_under(project, "*.rows") == files_under(project, "*.result") == []


def test_a_processor_takes_its_modules_along_and_brings_its_traceback_back(project):
    Source(project, "raw.s", "id", "v").append((1, 10), (2, 20)).append((3, 30), (4, 40))
    code = """
        import floeline, pyarrow as pa, settings

        @floeline.processor(identifier="id", scope={"s": "id"})
        def f(s):
            import late
            return pa.table({"id": s["id"], "v": [settings.TOTAL * late.FACTOR // v for v in s["v"].to_pylist()]})
    """
    for name, total, factor in [("a", 120, 1), ("b", 80, 3)]:
        project.write(f"p/{name}/logic.py", code)
        project.write(f"p/{name}/settings.py", f"TOTAL = {total}")
        project.write(f"p/{name}/late.py", f"FACTOR = {factor}")
        target = {"table": f"out.{name}", "python": "logic:f", "version": "1"}
        write_pipeline(project, {"s": "raw.s"}, target, name=name, folder=f"p/{name}")
    project.run("run", "p")
    assert_holds(project, "out.a", "id v", [(1, 12), (2, 6), (3, 4), (4, 3)])
    assert_holds(project, "out.b", "id v", [(1, 24), (2, 12), (3, 8), (4, 6)])

    Source(project, "raw.s", "id", "v").append((5, 0))
    failed = project.run("run", "p/a", expect=2).stderr
    assert "logic:f raised ZeroDivisionError" in failed and 'logic.py", line 7, in f' in failed


def test_rows_that_failed_an_audit_are_not_reused(project):
    Source(project, "raw.s", "id").append((1,))
    target = {"table": "out.t", "python": "logic:f", "version": "1", "audits": [{"check": "v > 0"}]}
    write_pipeline(project, {"s": "raw.s"}, target)
    project.write("logic.py", "def f(s): return s.append_column('v', [[-1]])")
    assert "failed on 1 row" in refusal(project, expect=3)
    assert files_under(project, "*.rows") == []
    project.write("logic.py", "def f(s): return s.append_column('v', [[5]])")
    run(project)
    assert project.rows("out.t") == [{"id": 1, "v": 5}]


def test_a_pyspark_function_is_a_processor(project):
    kinds = [
        ("at", pa.timestamp("us", "UTC")),
        ("wall", pa.timestamp("us")),
        ("day", pa.date32()),
        ("price", pa.decimal128(9, 2)),
        ("tags", pa.list_(pa.string())),
    ]
    values = (datetime(2026, 1, 2, 3, tzinfo=UTC), datetime(2026, 1, 2, 4), date(2026, 1, 2), Decimal("1.50"), ["a"])
    source = Source(project, "raw.s", "id", "k", *kinds).append((1, 1, *values), (2, 1, *values), (3, 2, *values))
    Source(project, "raw.d", "k", ("name", pa.string())).append((1, "one"), (2, "two"))
    code = """
        import floeline
        from pyspark.sql import Window, functions as F

        def shout(name):
            return name.upper()

        @floeline.spark_processor(identifier="id", scope={"s": "k", "d": "k"}, audits=[{"check": '"k.peers" < 9'}])
        def f(s, d):
            d = d.withColumn("name", F.udf(shout)("name"))
            return s.join(d, "k").withColumn("k.peers", F.count("*").over(Window.partitionBy("k")))
    """
    project.write("logic.py", code)
    write_pipeline(project, {"s": "raw.s", "d": "raw.d"}, {"table": "out.t", "python": "logic:f"})
    assert tally(run_one(project)) == ("recompute", 3, 0, 0)
    source.append((4, 2, *values))
    assert tally(run_one(project)) == ("incremental", 1, 1, 0)
    expected = [(id, name, 2, *values) for id, name in [(1, "ONE"), (2, "ONE"), (3, "TWO"), (4, "TWO")]]
    assert_holds(project, "out.t", "id name k.peers at wall day price tags", expected)

    project.write("logic.py", code.replace('"k").with', '"kk").with'))
    assert "logic:f raised AnalysisException" in refusal(project)
    project.write("logic.py", code.replace("name.upper()", "1 // 0"))
    assert "raised ZeroDivisionError" in refusal(project)


def test_with_no_session_it_starts_spark_in_local_mode(project):
    project.write("rows.csv", "id,v\n1,a\n2,b\nthree,c\n")
    environment = spark_environment(project.home)
    environment["FLOELINE_PYTHON"] = environment.pop("PYSPARK_PYTHON")
    options = ["--column=id:long", "--on-error=quarantine", "--json", "--engine", "spark"]
    (target,) = project.run("load", "db.t", "rows.csv", *options, env=environment).json["targets"]
    assert (target["inserted"], target["quarantined"]) == (2, 1)
    assert_holds(project, "db.t_quarantine", "line raw", [(4, b"three,c")])

    without_java = environment | {"JAVA_HOME": "/nowhere"}
    assert "It needs Java" in project.run("load", "db.u", "rows.csv", *options, env=without_java, expect=2).stderr


def test_pandas_neither_rounds_nor_forgets_a_type_in_silence(project):
    source = Source(project, "raw.s", "id", "big", ("flag", pa.bool_())).append((1, 2**60 + 1, None))
    project.write("logic.py", "def f(s): return s.to_pandas()")
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "python": "logic:f"})
    run(project)
    source.append((2, 3, True))
    run(project)
    assert_holds(project, "out.t", "id big flag", [(1, 2**60 + 1, None), (2, 3, True)])
    source.append((3, None, None))
    assert "the integers of big as floats" in refusal(project)
