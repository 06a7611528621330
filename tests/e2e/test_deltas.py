"""The places where keeping a query up from its deltas goes wrong most easily."""

from decimal import Decimal
from math import inf, nan

import pyarrow as pa
import pytest
from pyiceberg.types import LongType

from tests.e2e.delta_steps import assert_refreshes_to, start
from tests.support.pipelines import Source, run_one, tally, tuples


@pytest.fixture
def a(project):
    return Source(project, "raw.a", "id", "k", "n")


@pytest.fixture
def b(project):
    return Source(project, "raw.b", "id", "k", "n")


@pytest.fixture
def floats(project):
    return Source(project, "raw.floats", "id", ("x", pa.float64()))


def test_a_huge_double_that_comes_and_goes_leaves_the_small_one(project, floats):
    start(project, "SELECT sum(x) AS total, avg(x) AS mean FROM floats", floats.sync((1, 1.0)))
    floats.sync((1, 1.0), (2, 1e20))
    assert_refreshes_to(project, (1e20, 5e19))
    floats.sync((1, 1.0))
    assert_refreshes_to(project, (1.0, 1.0))


def test_a_small_double_that_joins_a_huge_one_outlasts_it(project, floats):
    start(project, "SELECT sum(x) AS total FROM floats", floats.sync((1, 1e20)))
    floats.sync((1, 1e20), (2, 1.0))
    assert_refreshes_to(project, (1e20,))
    floats.sync((2, 1.0))
    assert_refreshes_to(project, (1.0,))


def test_nan_and_infinity_come_and_go(project, floats):
    start(project, "SELECT sum(x) AS total, min(x) AS least, max(x) AS most FROM floats", floats.sync((0, 1.5)))
    for others, expected in [
        ([inf], (inf, 1.5, inf)),
        ([inf, -inf], (nan, -inf, inf)),
        ([None, -inf], (-inf, -inf, 1.5)),
        ([nan], (nan, 1.5, nan)),
        ([], (1.5, 1.5, 1.5)),
    ]:
        floats.sync(*enumerate([1.5, *others]))
        assert_refreshes_to(project, expected)


def test_the_sum_of_no_values_is_null_and_not_zero(project, a):
    sql = "SELECT sum(n) AS total, avg(n) AS mean, count(n) AS known, count(*) AS size FROM a GROUP BY k"
    start(project, sql, a.sync((1, 7, 5), (2, 7, None)))
    a.sync((2, 7, None))
    assert_refreshes_to(project, (None, None, 0, 1))
    a.sync((1, 7, 5), (2, 7, None), (3, 7, -5))
    assert_refreshes_to(project, (0, 0.0, 2, 3))
    a.sync()
    assert_refreshes_to(project)


def test_a_global_aggregate_keeps_its_row_when_the_table_is_emptied(project, a):
    start(project, "SELECT count(*) AS size, sum(n) AS total, max(n) AS most FROM a", a.sync((1, 1, 5), (2, 1, 6)))
    a.sync()
    assert_refreshes_to(project, (0, None, None))
    a.sync((3, 1, 4))
    assert_refreshes_to(project, (1, 4, 4))


def test_a_rollup_keeps_its_total_when_the_table_is_emptied(project, a):
    sql = "SELECT k, grouping(k) AS is_total, count(*) AS size FROM a GROUP BY ROLLUP (k)"
    start(project, sql, a.sync((1, 1, 0)))
    a.sync((1, 1, 0), (2, None, 0))
    assert_refreshes_to(project, (1, 0, 1), (None, 0, 1), (None, 1, 2))
    a.sync()
    assert_refreshes_to(project, (None, 1, 0))


def test_deleting_the_least_and_the_greatest_uncovers_the_next(project, a):
    rows = [(1, 1, 10), (2, 1, 10), (3, 1, 20), (4, 1, 30), (5, 1, 40)]
    start(project, "SELECT min(n) AS least, max(n) AS most FROM a GROUP BY k", a.sync(*rows))
    a.sync(*rows[1:4])
    assert_refreshes_to(project, (10, 30))
    a.sync(rows[2])
    assert_refreshes_to(project, (20, 20))


def test_a_distinct_value_counts_until_its_last_row_goes(project, a):
    start(
        project, "SELECT count(DISTINCT n) AS kinds, count(*) AS size FROM a", a.sync((1, 1, 5), (2, 1, 5), (3, 1, 6))
    )
    a.sync((2, 1, 5), (3, 1, 6))
    assert_refreshes_to(project, (2, 2))
    a.sync((3, 1, 6))
    assert_refreshes_to(project, (1, 1))


@pytest.mark.parametrize("select", ["CAST(l.text || r.text AS INT)", "sum(CAST(l.text || r.text AS INT))"])
def test_rows_that_never_existed_together_fail_no_cast(project, select):
    """The old row of either table and the new row of the other spell no number."""
    left, right = (Source(project, name, "id", ("text", pa.string())) for name in ("raw.l", "raw.r"))
    start(project, f"SELECT {select} AS number FROM l JOIN r USING (id)", left.sync((1, "-1")), right.sync((1, "")))
    left.sync((1, ""))
    right.sync((1, "-2"))
    assert_refreshes_to(project, (-2,))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT sum((6 / (a.n - b.n))::INT) AS x FROM a JOIN b USING (k)", 6),
        ("SELECT count(*) AS x FROM a, b WHERE a.k = b.k AND (6 / (a.n - b.n))::INT > 0", 1),
        ("SELECT count(*) AS x FROM a JOIN b ON a.k = b.k AND (6 / (a.n - b.n))::INT > 0", 1),
        ("SELECT count(*) AS x FROM a LEFT JOIN b ON a.k = b.k AND (6 / (a.n - b.n))::INT > 0", 1),
    ],
    ids=["argument", "where", "on", "outer on"],
)
def test_rows_that_never_existed_together_fail_no_division(project, a, b, sql, expected):
    """A division by zero gives infinity, which no integer holds."""
    start(project, sql, a.sync((1, 1, 1)), b.sync((1, 1, 2)))
    a.sync((1, 1, 2))
    b.sync((1, 1, 1))
    assert_refreshes_to(project, (expected,))


def test_a_group_that_has_gone_fails_no_division(project, a):
    sql = "SELECT (12 / count(*))::INT AS share FROM a GROUP BY k"
    start(project, sql, a.sync((1, 1, 0), (2, 2, 0), (3, 2, 0)))
    a.sync((2, 2, 0), (3, 2, 0))
    assert_refreshes_to(project, (6,))


def test_the_next_row_moves_up_under_a_limit(project, a):
    rows = [(key, key, key * 10) for key in range(1, 7)]
    start(project, "SELECT k, sum(n) AS total FROM a GROUP BY k ORDER BY total DESC LIMIT 2 OFFSET 1", a.sync(*rows))
    a.sync(*rows[:-1])
    assert_refreshes_to(project, (4, 40), (3, 30))


def test_null_keys_are_one_group(project, a):
    sql = "SELECT k, sum(n) AS total FROM a GROUP BY k ORDER BY total LIMIT 9"
    start(project, sql, a.sync((1, None, 1), (2, 0, 2)))
    a.sync((1, None, 1), (2, 0, 2), (3, None, 4))
    assert_refreshes_to(project, (None, 5), (0, 2))
    a.sync((1, 0, 1), (2, 0, 2))
    assert_refreshes_to(project, (0, 3))


@pytest.mark.parametrize(("operator", "expected"), [("=", 10), ("IS NOT DISTINCT FROM", 210)])
def test_null_keys_join_only_when_asked_to(project, a, b, operator, expected):
    sql = f"SELECT sum(a.n * b.n) AS total FROM a JOIN b ON a.k {operator} b.k"
    start(project, sql, a.sync((1, 1, 1), (2, None, 2)), b.sync((1, 1, 10)))
    b.sync((1, 1, 10), (2, None, 100))
    assert_refreshes_to(project, (expected,))


def test_a_null_under_not_in_hides_every_row_until_it_goes(project, a, b):
    a.sync((1, 1, 0), (2, 2, 0), (3, None, 0))
    start(project, "SELECT id FROM a WHERE k NOT IN (SELECT k FROM b)", a, b.sync((1, 1, 0)))
    b.sync((1, 1, 0), (2, None, 0))
    assert_refreshes_to(project)
    b.sync((1, 1, 0))
    assert_refreshes_to(project, (2,))
    # Even NULL is not in an empty list.
    b.sync()
    assert_refreshes_to(project, (1,), (2,), (3,))


def test_a_correlated_count_of_no_rows_is_zero(project, a, b):
    sql = "SELECT n, (SELECT count(*) FROM b WHERE b.k = a.k) AS matches FROM a"
    start(project, sql, a.sync((1, 1, 10), (2, 2, 20)), b.sync((1, 1, 0)))
    b.sync((1, 2, 0))
    assert_refreshes_to(project, (10, 0), (20, 1))


def test_new_rows_of_a_self_join_meet_each_other_once(project, a):
    start(project, "SELECT count(*) AS pairs FROM a x JOIN a y USING (k)", a.sync((1, 1, 0)))
    a.sync((1, 1, 0), (2, 1, 0), (3, 1, 0))
    assert_refreshes_to(project, (9,))
    a.sync((3, 1, 0), (4, 1, 0))
    assert_refreshes_to(project, (4,))


def test_a_row_that_changes_its_join_key_leaves_one_partner_for_another(project, a, b):
    sql = "SELECT b.n AS label, sum(a.n) AS total FROM b LEFT JOIN a USING (k) GROUP BY b.n"
    start(project, sql, a.sync((1, 1, 5)), b.sync((1, 1, 10), (2, 2, 20)))
    a.sync((1, 2, 5))
    assert_refreshes_to(project, (10, None), (20, 5))


def test_two_sources_change_in_one_run(project, a, b):
    sql = "SELECT a.n AS x, b.n AS y FROM a JOIN b USING (k)"
    start(project, sql, a.sync((1, 1, 1), (2, 2, 2), (3, 3, 3)), b.sync((1, 1, 10), (2, 2, 20), (3, 3, 30)))
    # Both halves of a pair are updated, both deleted, and both inserted.
    a.sync((1, 1, 5), (3, 3, 3), (4, 4, 4))
    b.sync((1, 1, 50), (3, 3, 30), (4, 4, 40))
    assert_refreshes_to(project, (5, 50), (3, 30), (4, 40))


def test_a_target_with_no_identifier_gains_and_loses_copies_of_a_row(project, b):
    log = Source(project, "raw.log", "k").append((1,), (1,), (1,))
    start(project, "SELECT b.n FROM log JOIN b USING (k)", log, b.sync((1, 1, 7)))
    b.sync((1, 1, 7), (2, 1, 7))
    assert tally(assert_refreshes_to(project, *[(7,)] * 6)) == ("incremental", 3, 0, 0)
    log.overwrite((1,), (1,))
    assert tally(assert_refreshes_to(project, *[(7,)] * 4)) == ("incremental", 0, 0, 2)


def test_a_sum_of_decimals_is_exact(project):
    prices = Source(project, "raw.prices", "id", ("price", pa.decimal128(30, 2)))
    huge, cent = Decimal(10**25), Decimal("0.01")
    start(project, "SELECT sum(price) AS total FROM prices", prices.sync((1, huge)))
    prices.sync((1, huge), (2, cent))
    assert_refreshes_to(project, (huge + cent,))


@pytest.mark.parametrize("kind", [pa.int64(), pa.float64(), pa.decimal128(30, 2)], ids=str)
def test_the_spread_of_large_values_loses_nothing(project, kind):
    values = Source(project, "raw.values", "id", ("x", kind))
    large = [(key, pa.scalar(2**62 + key * 2**11).cast(kind, safe=False).as_py()) for key in range(3)]
    start(project, 'SELECT stddev(x) AS spread FROM "values"', values.sync(*large, (9, None)))
    values.sync(*large, (9, large[0][1] - large[0][1]))
    run_one(project)
    values.sync(*large)
    assert_refreshes_to(project, (2.0**11,))


def test_an_aggregate_is_correlated_by_an_inequality(project, a, b):
    sql = "SELECT sum((SELECT count(*) FROM b WHERE b.k = a.k AND b.n < a.n)) AS pairs FROM a"
    start(project, sql, a.sync((1, 1, 5), (2, 1, 9), (3, 2, 9)), b.sync((1, 1, 7)))
    b.sync((1, 1, 7), (2, 1, 0))
    assert_refreshes_to(project, (3,))
    a.sync((1, 1, 8), (2, 1, 9))
    assert_refreshes_to(project, (4,))


@pytest.mark.parametrize("name", ["_c1", "_C2", "_c3"])
def test_a_lambda_may_have_any_parameter(project, a, name):
    sql = f"SELECT sum(list_sum(list_transform([100], lambda {name}: {name} + id + k + n))) AS total FROM a"
    start(project, sql, a.sync((1, 2, 3)))
    a.sync((1, 2, 3), (4, 5, 6))
    run_one(project)
    assert tuples(project, "out.t") == [(221,)]


def test_a_column_that_is_dropped_and_added_again_has_no_old_values(project, a):
    start(project, "SELECT count(*) AS size, count(n) AS known FROM a", a.sync((1, 1, 5), (2, 1, 6)))
    a.table.update_schema().delete_column("n").commit()
    a.table.update_schema().add_column("n", LongType()).commit()
    run_one(project)
    a.table.delete("id = 1")
    assert_refreshes_to(project, (1, 0))


def test_group_by_all_also_groups_by_the_columns_of_having_as_duckdb_does(project, a):
    sql = "SELECT k % 2 AS odd, count(*) AS size FROM a GROUP BY ALL HAVING odd = 1"
    start(project, sql, a.sync((1, 1, 0), (2, 3, 0)))
    a.sync((1, 1, 0), (2, 3, 0), (3, 3, 0))
    run_one(project)
    assert sorted(tuples(project, "out.t")) == [(1, 1), (1, 2)]
