"""The queries of TPC-H and TPC-DS, as written, give DuckDB's rows after a first run and after a refresh."""

import json

import duckdb
import pytest

from bench.tpc.answers import fault_in, rows_of
from bench.tpc.data import Dataset, Refresh
from bench.tpc.suites import TPCDS, TPCH

SCALE = 0.01
REFRESH = Refresh("newest-oldest", 0.01)


def faults_after_a_run(project, queries, database):
    project.run("run", "pipelines")
    faults = {}
    for query in queries:
        rows = rows_of(project.catalog.load_table(query.target))
        faults[query.name] = fault_in(rows, database.execute(query.sql).fetchall(), database, query.sql)
    return {name: fault for name, fault in faults.items() if fault}


# PyIceberg reads every target as it is judged.
@pytest.mark.no_cross_check
@pytest.mark.many_rows
@pytest.mark.parametrize(("suite", "count"), [(TPCH, 22), (TPCDS, 99)], ids=["tpch", "tpcds"])
def test_every_query_is_right(project, tmp_path, suite, count):
    dataset, queries = Dataset(suite, SCALE, REFRESH.size, tmp_path / "data"), suite.queries()
    assert len(queries) == count
    for query in queries:
        project.write(f"pipelines/{query.name}.yaml", json.dumps(query.pipeline))

    for loads, refresh in ((dataset.base_loads(), None), (dataset.refresh_loads(REFRESH), REFRESH)):
        for load in loads:
            project.run(*load)
        with dataset.open(refresh) as database:
            assert faults_after_a_run(project, queries, database) == {}, f"after the refresh: {refresh}"


@pytest.mark.parametrize(
    ("names", "is_right"),
    [("abc", True), ("ace", True), ("dac", True), ("bcd", False), ("abf", False), ("abb", False), ("ab", False)],
)
def test_the_judge_takes_any_of_the_rows_that_tie_at_a_limit_and_no_other(names, is_right):
    places = "('a', 1), ('b', 2), ('c', 2), ('d', 2), ('e', 2), ('f', 3)"
    sql = f"SELECT name, 0.3::DOUBLE FROM (VALUES {places}) t(name, place) ORDER BY place LIMIT 3;"
    with duckdb.connect() as database:
        fault = fault_in([(name, 0.1 + 0.2) for name in names], database.execute(sql).fetchall(), database, sql)
    assert (fault == "") == is_right
