"""What a refresh reads follows the size of the change, and is never much more than a recompute reads."""

import duckdb
import pyarrow as pa
import pytest

from tests.support.pipelines import tuples, write_pipeline
from tests.support.rows import assert_same_rows

pytestmark = [pytest.mark.no_cross_check, pytest.mark.many_rows]

ORDERS = 100_000
LINES_PER_ORDER = 4
REVENUE = """
    SELECT region, count(*) AS lines, sum(price * (100 - discount)) AS revenue
    FROM orders JOIN lines ON lines.order_id = orders.id
    GROUP BY region"""


def load_orders(project, first):
    """Makes the tables hold ORDERS orders from `first` on, and gives the query's answer. Hashes do not compress."""
    last = first + ORDERS
    tables = {
        "orders": f"""SELECT id, (hash(id) % 5)::INT AS region, (hash(id, 1) % 100)::INT AS discount
                      FROM range({first}, {last}) t(id)""",
        "lines": f"""SELECT id, id // {LINES_PER_ORDER} AS order_id, (hash(id) % 1000000000)::BIGINT AS price
                     FROM range({first * LINES_PER_ORDER}, {last * LINES_PER_ORDER}) t(id)""",
    }
    judge = duckdb.connect()
    for name, sql in tables.items():
        judge.execute(f"CREATE TABLE {name} AS {sql}")
        file = project.write("rows.parquet", pa.table(judge.table(name)))
        project.run("load", f"raw.{name}", file, "--identifier", "id", "--write", "sync")
    return judge.execute(REVENUE).fetchall()


def refresh(project, orders_replaced):
    """Replaces the oldest orders with new ones. Gives the run's strategy, and its bytes as a share of a full run's."""
    load_orders(project, 0)
    write_pipeline(project, {"orders": "raw.orders", "lines": "raw.lines"}, {"table": "out.t", "sql": REVENUE})
    full = project.run("run", "p.yaml", "--json").json
    expected = load_orders(project, orders_replaced)
    result = project.run("run", "p.yaml", "--json").json
    assert_same_rows(tuples(project, "out.t"), expected)
    return result["targets"][0]["strategy"], result["data_bytes_read"] / full["data_bytes_read"]


@pytest.mark.needs_delete_files
def test_a_small_clustered_change_reads_a_small_share(project):
    strategy, share = refresh(project, ORDERS // 1000)
    assert strategy == "incremental"
    assert share < 0.2


def test_a_change_of_half_the_rows_reads_little_more_than_a_full_run(project):
    _, share = refresh(project, ORDERS // 2)
    assert share < 1.5


@pytest.mark.parametrize("aggregate", ["median(v)", "max(v)"], ids=["scope", "deltas"])
def test_updates_in_every_page_read_little_more_than_a_full_run(project, aggregate):
    def load(where, value):
        rows = (
            f"SELECT id, md5((id // 50)::VARCHAR || id % 2) AS k, {value} AS v FROM range(100000) t(id) WHERE {where}"
        )
        project.run("load", "raw.s", project.write("rows.parquet", pa.table(duckdb.sql(rows))), "--identifier", "id")

    load("true", "hash(id) / 7")
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "sql": f"SELECT k, {aggregate} AS v FROM s GROUP BY k"})
    project.run("run", "p.yaml")
    load("id % 997 = 0", "0 / 7")
    some, full = (project.run("run", "p.yaml", "--json", *more).json["data_bytes_read"] for more in ([], ["--full"]))
    assert some < 1.5 * full
