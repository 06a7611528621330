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


def test_a_small_clustered_change_reads_a_small_share(project):
    strategy, share = refresh(project, ORDERS // 1000)
    assert strategy == "incremental"
    assert share < 0.2


def test_a_change_of_half_the_rows_reads_little_more_than_a_full_run(project):
    _, share = refresh(project, ORDERS // 2)
    assert share < 1.5
