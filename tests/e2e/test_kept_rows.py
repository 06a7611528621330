"""Queries across rows see every file that was ever taken."""

import duckdb
import pyarrow as pa
import pytest

from tests.e2e.file_steps import append, from_files, put, remove, settle, types_of
from tests.e2e.steps import assert_holds, counts, run, write_pipeline
from tests.support.rows import assert_same_rows

TOTALS = "SELECT shop, sum(amount) AS total FROM f GROUP BY shop"


def assert_totals(project, **totals):
    assert_holds(project, "a.t", "shop total", list(totals.items()))
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


@pytest.mark.parametrize("target", [{}, {"identifier": "shop"}, {"identifier": "shop", "write": "upsert"}])
def test_a_late_file_joins_its_group_after_the_others_are_gone(project, target):
    from_files(project, sql=TOTALS, **target)
    put(project, "a.csv", "shop,amount;x,100;y,1")
    run(project)
    remove(project, "a.csv")
    put(project, "b.csv", "shop,amount;x,5")
    assert run(project).json["targets"][0]["strategy"] == "incremental"
    assert_totals(project, x=105, y=1)
    assert run(project).json["outcome"] == "up_to_date"


def test_an_order_meets_the_payment_that_comes_later(project):
    project.write("orders/1.csv", "id,item\n1,tea\n")
    project.write("payments/1.csv", "id,paid\n9,1\n")
    target = {"table": "a.t", "identifier": "id", "sql": "SELECT id, item, paid FROM o JOIN p USING (id)"}
    write_pipeline(project, target, sources={"o": {"files": "orders/*"}, "p": {"files": "payments/*"}})
    run(project)
    (project.path / "orders/1.csv").unlink()
    project.write("payments/2.csv", "id,paid\n1,4\n")
    run(project)
    assert_holds(project, "a.t", "id item paid", [(1, "tea", 4)])
    project.write("orders/2.csv", "id,item\n1,coffee\n")
    run(project)
    assert_holds(project, "a.t", "id item paid", [(1, "coffee", 4)])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DISTINCT * FROM f",
        "SELECT count(*) AS rows, max(n) AS top FROM f",
        "SELECT k, n FROM f QUALIFY rank() OVER (PARTITION BY k ORDER BY n DESC) = 1",
        "SELECT k, sum(n) AS total FROM f GROUP BY k HAVING sum(n) < 6",
        "SELECT k, n FROM f ORDER BY n DESC, k LIMIT 2",
        "SELECT k, n FROM f WHERE n > (SELECT avg(n) FROM f)",
        "SELECT a.k, b.n FROM f AS a JOIN f AS b ON a.n = b.k",
        "SELECT range AS k FROM range(5) WHERE range NOT IN (SELECT k FROM f)",
        "SELECT range AS r, n FROM range(4) LEFT JOIN f ON k = range",
        "SELECT k FROM f UNION SELECT n FROM f",
    ],
)
def test_the_target_equals_the_query_over_all_the_files(project, sql):
    from_files(project, sql=sql)
    f = pa.table({"k": [], "n": []}, pa.schema({"k": pa.int64(), "n": pa.int64()}))
    for rows in ([(1, 2), (2, 3)], [(1, 2), (3, 1)], [(1, 7), (2, 1)]):
        file = put(project, f"{len(f)}.csv", "k,n;" + ";".join(f"{k},{n}" for k, n in rows))
        run(project)
        file.unlink()
        f = pa.concat_tables([f, pa.table(list(zip(*rows, strict=True)), f.column_names)])
        assert_same_rows([tuple(row.values()) for row in project.rows("a.t")], duckdb.sql(sql).fetchall(), sql)


def test_rows_are_kept_only_for_a_query_that_needs_them(project):
    from_files(project, sql="SELECT n + 1 AS n FROM f LEFT JOIN range(3) ON n = range WHERE n > 0")
    put(project, "a.csv", "n;1")
    run(project)
    assert project.tables() == ["a.t", "a.t__files"]


def test_a_file_that_fails_an_audit_or_the_query_is_not_kept(project):
    from_files(project, sql=TOTALS, audits=[{"check": "total < 1000"}])
    put(project, "a.csv", "shop,amount;x,1")
    run(project)
    put(project, "b.csv", "shop,amount;x,5000.5")
    run(project, expect=3)
    put(project, "b.csv", "shop,amount;x,50")
    run(project)
    assert_totals(project, x=51)


def test_a_mended_query_may_use_another_column_of_files_that_are_gone(project):
    from_files(project, sql=TOTALS)
    put(project, "a.csv", "shop,amount,tip;x,1,10")
    put(project, "b.csv", "shop,amount,tip;x,2,20")
    run(project)
    remove(project, "a.csv")
    from_files(project, sql="SELECT shop, sum(amount + tip) AS total FROM f GROUP BY shop")
    run(project)
    assert_totals(project, x=33)
    assert "1 file" in run(project, "--full").stderr
    assert_totals(project, x=33)


def test_growth_and_corrections_reach_their_groups(project):
    from_files(project, sql=TOTALS)
    put(project, "a.csv", "shop,amount;x,1;y,2")
    run(project)
    append(project, "a.csv", "x,3\n")
    assert counts(run(project))[0] == 1
    put(project, "a.csv", "shop,amount;x,9")
    assert "on_rewrite" in run(project, expect=2).stderr
    from_files(project, {"on_rewrite": "replace"}, sql=TOTALS)
    run(project)
    assert_totals(project, x=9)


def test_kept_columns_widen_and_those_that_are_not_used_take_anything(project):
    from_files(project, sql=TOTALS)
    put(project, "a.csv", "shop,amount,note;x,1,5")
    run(project)
    put(project, "b.csv", "shop,amount,note;x,0.25,late")
    run(project)
    assert_totals(project, x=1.25)
    assert types_of(project)["total"] == "double"
    remove(project, "a.csv", "b.csv")
    from_files(project, sql="SELECT DISTINCT note FROM f")
    run(project)
    assert_holds(project, "a.t", "note", [("5",), ("late",)])


@pytest.mark.parametrize(
    "sql",
    [
        TOTALS,
        "SELECT shop, amount AS total FROM f",
        "SELECT * EXCLUDE (took, wide, seen) RENAME (amount AS total) FROM f",
    ],
)
def test_only_the_columns_that_the_query_uses_need_a_type(project, sql):
    odd = {
        "took": pa.array([5], pa.duration("s")),
        "wide": pa.array([1], pa.decimal256(60, 0)),
        "seen": pa.array([1], pa.timestamp("ns")),
    }
    settle(project.write("in/a.parquet", pa.table({"shop": ["x"], "amount": [1], **odd})))
    from_files(project, sql=sql)
    run(project)
    assert_holds(project, "a.t", "shop total", [("x", 1)])


def test_a_query_that_comes_to_need_all_rows_reads_the_files_again_or_stops(project):
    from_files(project, sql="SELECT shop, amount AS total FROM f", identifier="shop")
    put(project, "a.csv", "shop,amount;x,1")
    run(project)
    put(project, "b.csv", "shop,amount;x,2")
    run(project)
    from_files(project, sql=TOTALS, identifier="shop")
    (project.path / "in/a.csv").rename(project.path / "a.csv")
    assert "in/a.csv" in run(project, expect=2).stderr
    (project.path / "a.csv").rename(project.path / "in/a.csv")
    run(project)
    assert_totals(project, x=3)


@pytest.mark.needs_history
def test_a_rollback_takes_the_kept_rows_back(project):
    from_files(project, {"on_rewrite": "replace"}, sql=TOTALS)
    put(project, "a.csv", "shop,amount;x,1")
    run(project)
    put(project, "a.csv", "shop,amount;x,20")
    put(project, "b.csv", "shop,amount;x,300")
    run(project)
    project.run("rollback", "p.yaml")
    assert_totals(project, x=1)
    remove(project, "a.csv", "b.csv")
    for amount in (4000, 50000):
        put(project, f"{amount}.csv", f"shop,amount;x,{amount}")
        run(project, "--resume")
    assert_totals(project, x=54001)
    assert sorted(row["amount"] for row in project.rows("a.t__rows_f") if row["amount"]) == [1, 4000, 50000]


@pytest.mark.needs_staging
def test_a_staged_runs_rows_count_only_once_it_is_published(project):
    from_files(project, sql=TOTALS)
    put(project, "a.csv", "shop,amount;x,1")
    run(project)
    put(project, "b.csv", "shop,amount;x,20")
    run(project, "--stage")
    assert_totals(project, x=1)
    remove(project, "b.csv")
    put(project, "c.csv", "shop,amount;x,300")
    run(project, "--stage")
    project.run("publish", "p.yaml")
    assert_totals(project, x=301)


def test_a_renamed_source_does_not_silently_forget_its_rows(project):
    from_files(project, sql=TOTALS)
    put(project, "a.csv", "shop,amount;x,1")
    run(project)
    write_pipeline(project, {"table": "a.t", "sql": TOTALS.replace(" f ", " g ")}, sources={"g": {"files": "in/*"}})
    assert "now reads g" in run(project, expect=2).stderr


@pytest.mark.local_only
def test_replaced_rows_leave_once_no_snapshot_needs_them(project):
    from_files(project, write="sync")
    for number in range(34):
        put(project, "a.csv", f"n;{number}")
        run(project)
        if number == 30:
            project.run("maintain", "a.t", "--expire-older-than", "0s")
    assert sorted(row["n"] for row in project.rows("a.t__rows_f") if row["n"] is not None) == [30, 31, 32, 33]
    assert_holds(project, "a.t", "n", [(33,)])


def test_an_overwritten_export_does_not_silently_take_groups_away(project):
    from_files(project, sql=TOTALS, identifier="shop")
    put(project, "export.csv", "shop,amount;x,1;y,2")
    run(project)
    put(project, "export.csv", "shop,amount;x,5")
    assert "on_rewrite" in run(project, expect=2).stderr
    from_files(project, {"on_rewrite": "append"}, sql=TOTALS, identifier="shop")
    run(project)
    assert_totals(project, x=6, y=2)


def test_an_export_that_takes_the_name_of_the_last_does_not_silently_replace_it(project):
    from_files(project, sql=TOTALS, identifier="shop")
    put(project, "export.csv", "shop,amount;x,1")
    run(project)
    put(project, "export.csv", "shop,amount;x,100")
    run(project)
    assert_totals(project, x=100)
    remove(project, "export.csv")
    run(project)
    put(project, "export.csv", "shop,amount;x,5")
    assert "on_rewrite" in run(project, expect=2).stderr


def test_a_log_that_rotation_overwrites_keeps_its_rows(project):
    from_files(project, sql=TOTALS, identifier="shop")
    for amount in (1, 20, 300):
        put(project, "log.csv", f"shop,amount;x,{amount}")
        run(project)
        (project.path / "in/log.csv").replace(project.path / "in/log.1.csv")
    assert_totals(project, x=321)
