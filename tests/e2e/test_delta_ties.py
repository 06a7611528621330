"""Where SQL allows several answers, a target holds one of them, keeps it, and passes `verify`."""

import pyarrow as pa
import pytest

from tests.e2e.delta_steps import assert_refreshes_to, start
from tests.support.pipelines import Source, run_one, tally, tuples, write_pipeline
from tests.support.rows import assert_same_rows


@pytest.fixture
def a(project):
    return Source(project, "raw.a", "id", "k", "n")


def test_ties_under_a_limit_do_not_flap_and_verify_accepts_them(project, a):
    tied = [(key, 1, 5) for key in range(10, 30)]
    start(project, "SELECT id, n FROM a ORDER BY n DESC LIMIT 3", a.sync(*tied))
    chosen = tuples(project, "out.t")
    assert len(chosen) == 3
    # The rows that were chosen are written again, so a scan meets them last.
    tied = [(key, 2 if (key, n) in chosen else k, n) for key, k, n in tied]
    for others in ([(1, 1, 0)], [(1, 1, 4), (99, 1, 4)], []):
        a.sync(*others, *tied)
        assert tally(assert_refreshes_to(project, *chosen)) == ("incremental", 0, 0, 0)
        assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"

    a.sync((1, 1, 5), *(row for row in tied if row[0] != chosen[0][0]))
    assert run_one(project)["strategy"] == "incremental"
    rows = set(tuples(project, "out.t"))
    assert len(rows) == 3 and rows <= {(key, 5) for key in (1, *range(10, 30))} - {chosen[0]}
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


def test_verify_refuses_a_row_that_is_not_among_the_ties(project, a):
    start(project, "SELECT id, n FROM a ORDER BY n DESC LIMIT 1", a.sync((1, 1, 5), (2, 1, 5), (3, 1, 4)))
    target = project.catalog.load_table("out.t")
    target.overwrite(pa.table({"id": [3], "n": [4]}, schema=target.schema().as_arrow()))
    assert project.run("verify", "p.yaml", "--json", expect=3).json["outcome"] != "equal"


def test_any_value_does_not_flap_and_verify_accepts_it(project, a):
    rows = [(key, 1, key) for key in range(10, 20)]
    start(project, "SELECT any_value(n) AS sample FROM a GROUP BY k", a.sync(*rows))
    (chosen,) = tuples(project, "out.t")
    # The group's values stay as they were, but a scan meets them in another order.
    a.sync((1, 2, 0), *((key + 10 if (n,) == chosen else key, k, n) for key, k, n in rows))
    assert_refreshes_to(project, chosen, (0,))
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


# Each gives the id of a row with the greatest n, for each k.
LATEST = [
    "SELECT id FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY n DESC) = 1",
    "SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY k + 1 ORDER BY -n) AS place FROM a) WHERE place < 2",
    "SELECT a.id FROM a GROUP BY a.id, k QUALIFY 1 >= row_number() OVER (PARTITION BY k ORDER BY sum(n) DESC)",
    "SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY k ORDER BY n DESC) AS place FROM a) WHERE place IN (1)",
    "SELECT id FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY n DESC) = 1 "
    "AND count(*) OVER (PARTITION BY k) > 0",
    "SELECT id FROM a QUALIFY lag(id) OVER (PARTITION BY k ORDER BY n DESC) IS NULL",
    "SELECT DISTINCT first_value(id) OVER (PARTITION BY k ORDER BY n DESC) AS id FROM a",
    """SELECT (SELECT id FROM a WHERE a.k = keys.k AND n < keys.k + 9 ORDER BY n DESC LIMIT 1) AS id
       FROM (SELECT DISTINCT k FROM a) keys""",
    "SELECT DISTINCT ON (k) id FROM a ORDER BY k, n DESC",
    "SELECT arg_max(id, n) AS id FROM a GROUP BY k",
    "SELECT min_by(id, -n) AS id FROM a GROUP BY k",
    "SELECT first(id ORDER BY n DESC) AS id FROM a GROUP BY k",
    "SELECT last(id ORDER BY n) AS id FROM a GROUP BY k",
    "SELECT (SELECT id FROM a WHERE a.k = keys.k ORDER BY n DESC LIMIT 1) AS id FROM (SELECT DISTINCT k FROM a) keys",
]


@pytest.mark.parametrize("sql", LATEST)
def test_the_latest_row_stays_among_its_ties_until_it_goes(project, a, sql):
    tied = [(key, 1, 5) for key in range(30, 10, -1)]
    start(project, sql, a.sync(*tied))
    (chosen,) = tuples(project, "out.t")
    a.sync((1, 1, 4), (2, 2, 0), *reversed(tied))
    assert_refreshes_to(project, chosen, (2,))
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"

    a.sync((1, 1, 4), *(row for row in tied if row[:1] != chosen))
    assert run_one(project)["strategy"] == "incremental"
    (heir,) = tuples(project, "out.t")
    assert heir in {row[:1] for row in tied} - {chosen}
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"
    a.sync((1, 1, 4))
    assert_refreshes_to(project, (1,))


def test_tied_rows_keep_their_numbers(project, a):
    sql = "SELECT id, row_number() OVER (PARTITION BY k ORDER BY n) AS place FROM a QUALIFY place BETWEEN 2 AND 3"
    tied = [(key, 1, 5) for key in range(20, 10, -1)]
    start(project, sql, a.sync(*tied))
    assert_same_rows(tuples(project, "out.t"), [(12, 2), (13, 3)])
    a.sync((99, 1, 0), *tied)
    assert_refreshes_to(project, (11, 2), (12, 3))
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


def test_a_tie_that_the_query_itself_broke_is_not_gone_on_from(project, a):
    """`--where` runs it as it was written, and the operators would not know which row that chose."""
    tied = [(key, 1, 5) for key in range(30, 10, -1)]
    sql = "SELECT k, id FROM a QUALIFY lag(id) OVER (PARTITION BY k ORDER BY n) IS NULL"
    start(project, sql, a.sync(*tied))
    assert project.tables() == ["out.t", "raw.a"]
    run_one(project, "--where", "k = 1")
    a.sync(*tied[1:])
    assert run_one(project)["strategy"] == "recompute"
    assert tuples(project, "out.t") == [(1, 11)]


def test_windows_of_two_orders_agree_on_identical_rows(project):
    log = Source(project, "raw.log", "k", "n").append((1, 5), (1, 5))
    window = "row_number() OVER (PARTITION BY k ORDER BY {})"
    start(project, f"SELECT {window.format('n')} AS up, {window.format('n DESC')} AS down FROM log", log)
    log.append((1, 5), (1, 0))
    assert_refreshes_to(project, (1, 4), (2, 1), (3, 2), (4, 3))


def test_first_and_last_over_files_pass_verify(project):
    sql = "SELECT k, first(v) AS one, last(v) AS other, last(v ORDER BY _file) AS latest FROM f GROUP BY k"
    write_pipeline(project, {"f": {"files": "in/*"}}, {"table": "out.t", "sql": sql})
    for value in range(4):
        project.write(f"in/{value}.csv", f"k,v\n1,{value}\n")
        run_one(project)
        assert tuples(project, "out.t")[0][3] == value
        assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


def test_the_picks_of_one_select_take_the_same_tied_row(project, a):
    rows = [(key, 1, 5) for key in range(10, 30)]
    start(
        project,
        "SELECT arg_max(id, n) AS up, arg_max(-id, n) AS down, mode(id) AS usual FROM a GROUP BY k",
        a.sync(*rows),
    )
    ((up, down, usual),) = tuples(project, "out.t")
    assert up == -down == usual
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT k, first(x) AS v FROM (SELECT k, unnest([n + 2, n, n + 1]) AS x FROM a) GROUP BY k", 2),
        ("SELECT k, last(x) AS v FROM (SELECT k, unnest([n + 2, n, n + 1]) AS x FROM a) GROUP BY k", 1),
        ("SELECT k, list(x)[1] AS v FROM (SELECT k, unnest([n + 2, n]) AS x FROM a) GROUP BY k", 2),
        ("SELECT DISTINCT ON (k) k, x AS v FROM (SELECT k, unnest([n + 2, n]) AS x FROM a)", 2),
        ("SELECT k, first(x) AS v FROM (SELECT k, n + 2 AS x FROM a UNION ALL SELECT k, n FROM a) GROUP BY k", 2),
    ],
)
def test_the_order_of_a_list_or_a_union_is_no_tie(project, a, sql, expected):
    """With several threads, DuckDB itself takes the branches of a union in any order."""
    one_thread = ["--threads", "1"]
    write_pipeline(project, {"a": a.sync((1, 1, 10)).name}, {"table": "out.t", "sql": sql})
    run_one(project, *one_thread)
    a.sync((1, 1, 10), (2, 2, 20))
    assert_refreshes_to(project, (1, 10 + expected), (2, 20 + expected), options=one_thread)
