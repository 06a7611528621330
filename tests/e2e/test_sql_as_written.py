"""A query means what its text means to DuckDB, to `run` and to `verify`."""

from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

from tests.support.pipelines import Source, refusal, run, run_one, tuples, write_pipeline
from tests.support.rows import assert_same_rows, columns


def test_a_cross_join_binds_as_tightly_as_written(project):
    sources = {
        "s": Source(project, "raw.s", "s").append((1,), (2,)).name,
        "d": Source(project, "raw.d", "d").append((10,)).name,
        "f": Source(project, "raw.f", "id", "s", "d").append((1, 1, 10), (2, 1, 99)).name,
    }
    sql = "SELECT f.id, s.s, now() AS at_time FROM s CROSS JOIN d RIGHT JOIN f ON f.d = d.d"
    write_pipeline(project, sources, {"table": "out.t", "sql": sql})
    run(project)
    assert_same_rows(columns(project.rows("out.t"), "id", "s"), [(1, 1), (1, 2), (2, None)])

    write_pipeline(project, sources, {"table": "out.t", "sql": sql.replace(" CROSS JOIN", ",")})
    assert project.run("verify", "p.yaml", "--json", expect=3).json["targets"][0]["extra"] == 1
    assert "query" in run_one(project)["reason"]
    assert_same_rows(columns(project.rows("out.t"), "id", "s"), [(1, 1), (1, 2), (2, 1), (2, 2)])


def test_an_upsert_over_whole_tables_follows_an_edit_of_its_query(project):
    Source(project, "raw.s", "id").append((1,))
    for factor in (2, 3):
        target = {"table": "out.t", "sql": f"SELECT id, id * {factor} AS n FROM s", "identifier": ["id"]}
        write_pipeline(project, {"s": "raw.s"}, target | {"write": "upsert"})
        run(project)
        assert tuples(project, "out.t") == [(1, factor)]


def test_odd_numbers_keep_their_types(project):
    source = Source(project, "raw.s", ("id", pa.int32())).append((2,))
    sql = "SELECT id * 2000000000. AS big, 1e999 AS most, -1e999 AS least, now() AS loaded FROM s"
    write_pipeline(project, {"s": source.name}, {"table": "out.t", "sql": sql})
    run(project)
    source.append((3,))
    run(project)
    expected = [(Decimal(n * 2000000000), float("inf"), float("-inf")) for n in (2, 3)]
    assert_same_rows(columns(project.rows("out.t"), "big", "most", "least"), expected)


def test_an_expression_may_be_as_long_as_duckdb_allows(project):
    source = Source(project, "raw.s", "id").append((1,))

    def declare(terms):
        sql = f"SELECT id, {' + '.join(['id'] * terms)} AS total FROM s"
        write_pipeline(project, {"s": source.name}, {"table": "out.t", "sql": sql})

    declare(260)
    run(project)
    source.append((2,))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1, 260), (2, 520)])
    declare(5000)
    assert "depth" in refusal(project)


@pytest.mark.parametrize("mistake", ["  nmae", "  id id id"])
def test_an_error_names_its_line(project, mistake):
    Source(project, "raw.s", "id").append((1,))
    sql = f"\n-- A comment.\nSELECT now() AS loaded,\n{mistake}\nFROM s"
    project.write("q.sql", sql)
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "sql_file": "q.sql"})
    assert "q.sql:4: " in refusal(project)

    block = sql.strip().replace("\n", "\n      ")
    project.write(
        "p.yaml", f"sources: {{s: {{table: raw.s}}}}\ntargets:\n  - table: out.t\n    sql: |\n      {block}\n"
    )
    assert "p.yaml:7: " in refusal(project)


ROUNDED = {
    "sum": "SELECT g, sum(x) AS total FROM s GROUP BY g",
    "cancelled": "SELECT g, sum(x) - sum(x + 0e0) FILTER (id >= 0) + sum(y) AS balance FROM s GROUP BY g",
    "moments": "SELECT g, avg(x) a, stddev(x) b, var_pop(x) c, corr(x, y) d, wavg(x, id) e FROM s GROUP BY g",
    "pivot": "PIVOT (SELECT g, id % 2 AS odd, x FROM s) ON odd IN (0, 1) USING sum(x) GROUP BY g",
    "text": "SELECT g, sum(x)::VARCHAR AS text, avg(x)::DECIMAL(30, 15) AS exact FROM s GROUP BY g",
    "window": "SELECT id, sum(x) OVER (PARTITION BY g) AS total FROM s",
    "nested": "SELECT g, {'total': sum(x), 'means': [avg(x), avg(y)]} AS figures FROM s GROUP BY g",
}


@pytest.mark.many_rows
def test_verify_allows_for_the_order_of_addition_and_for_nothing_more(project):
    random = Random(0)
    source = Source(project, "raw.s", "id", "g", ("x", pa.float64()), ("y", pa.float64()))
    halves = [random.uniform(0, 1e6) for _ in range(300)]
    balances = halves + [-value for value in halves]
    rows = [(id, id % 3, random.uniform(1, 1e3), y) for id, y in enumerate(balances)]
    source.append(*rows)

    def verify(queries, expect):
        write_pipeline(
            project, {"s": source.name}, *({"table": f"out.{name}", "sql": sql} for name, sql in queries.items())
        )
        if expect is None:
            return run(project)
        targets = project.run("verify", "p.yaml", "--json", expect=expect).json["targets"]
        return {target["table"] for target in targets if target["missing"] + target["extra"] + target["different"]}

    verify(ROUNDED, None)
    before = tuples(project, "out.window")
    # The same rows in another order and in other files, which is no change.
    random.shuffle(rows)
    source.overwrite(*rows[:200]).append(*rows[200:400]).append(*rows[400:])
    run(project)
    assert_same_rows(tuples(project, "out.window"), before)
    assert verify(ROUNDED, 0) == set()

    off = {
        name: sql.replace("FROM s", "FROM (SELECT * REPLACE (x * (1 + 1e-9) AS x, y + 1e-5 AS y) FROM s)")
        for name, sql in ROUNDED.items()
    }
    assert verify(off, 3) == {f"out.{name}" for name in ROUNDED}
    run(project, "--full")
    verify(ROUNDED, None)
    assert sorted(tuples(project, "out.window")) != sorted(before), "the order of addition made no difference"


def test_verify_misses_no_row_whose_value_could_round_either_way(project):
    source = Source(project, "raw.s", "g", ("x", pa.float64())).append((1, 0.25), (1, 0.75))
    write_pipeline(
        project, {"s": source.name}, {"table": "out.t", "sql": "SELECT g, sum(x) >= 1 AS full FROM s GROUP BY g"}
    )
    run(project)
    project.catalog.load_table("out.t").delete()
    assert project.run("verify", "p.yaml", "--json", expect=3).json["targets"][0]["missing"] == 1


def test_verify_allows_nothing_where_no_float_is_added(project):
    source = Source(project, "raw.s", "g", ("x", pa.float64())).append((1, 0.1), (1, 0.7))
    sql = "SELECT g, max(x) AS most, avg(g) AS mean, sum(x) AS total FROM s GROUP BY g"
    write_pipeline(project, {"s": source.name}, {"table": "out.t", "sql": sql})
    run(project)
    for call in ("max(x)", "avg(g)"):
        write_pipeline(
            project, {"s": source.name}, {"table": "out.t", "sql": sql.replace(call, f"nextafter({call}, 9)")}
        )
        project.run("verify", "p.yaml", expect=3)
