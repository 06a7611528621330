"""Delta state is only a cache, and a target that has it behaves as any other."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from tests.e2e.delta_steps import assert_refreshes_to, start
from tests.support import delta_state
from tests.support.pipelines import Source, refusal, run_one, tally, tuples
from tests.support.rows import assert_same_rows

STATE = delta_state.state_of("out.t")
# It needs state: the target holds neither the groups past the limit nor the parts of a mean.
BEST_SHOPS = "SELECT shop, avg(amount) AS mean FROM sales GROUP BY shop ORDER BY mean DESC LIMIT 2"
# No result column tells which of its rows a change to a shop touches.
BY_REGION = "SELECT region, sum(amount) AS total FROM sales JOIN shops USING (shop) GROUP BY region"


class Sales(Source):
    """Ten shops, each with one sale of ten times its number. A change is a small part of that."""

    def __init__(self, project):
        super().__init__(project, "raw.sales", "id", "shop", "amount")
        self.rows = {shop: (shop, shop, shop * 10) for shop in range(10)}
        self.sync(*self.rows.values())

    def put(self, key, shop, amount):
        self.rows[key] = key, shop, amount
        self.sync(*self.rows.values())


@pytest.fixture
def sales(project):
    return Sales(project)


@pytest.fixture
def shops(project):
    """Shops 1 and 2 are in region 100, and shop 3 in region 200."""
    return Source(project, "raw.shops", "shop", "region").sync((1, 100), (2, 100), (3, 200))


@pytest.mark.embedded_only
@pytest.mark.parametrize(
    "lose",
    [delta_state.drop, delta_state.delete_rows, delta_state.delete_half_of_rows, delta_state.remove_oldest_file],
    ids=lambda lose: lose.__name__,
)
def test_lost_state_costs_one_recompute(project, sales, lose):
    start(project, BEST_SHOPS, sales)
    lose(project, STATE)
    sales.put(10, 9, 0)
    report = run_one(project)
    assert_same_rows(tuples(project, "out.t"), [(8, 80.0), (7, 70.0)])
    # After a delete, the snapshot that the target names is still there to be read.
    assert report["strategy"] == "recompute" or lose in (delta_state.delete_rows, delta_state.delete_half_of_rows)
    sales.put(11, 8, 0)
    assert_refreshes_to(project, (7, 70.0), (6, 60.0))


def test_maintained_state_costs_at_most_one_recompute(project, sales):
    start(project, BEST_SHOPS, sales)
    sales.put(10, 9, 0)
    assert_refreshes_to(project, (8, 80.0), (7, 70.0))
    project.run("maintain", STATE, "out.t", "raw.sales", "--expire-older-than", "0s")
    sales.put(11, 8, 0)
    run_one(project)
    assert_same_rows(tuples(project, "out.t"), [(7, 70.0), (6, 60.0)])
    sales.put(10, 9, 110)
    assert_refreshes_to(project, (9, 100.0), (7, 70.0))


@pytest.mark.needs_history
def test_a_rollback_takes_the_state_back_too(project, sales):
    start(project, BEST_SHOPS, sales)
    sales.put(10, 9, 0)
    assert_refreshes_to(project, (8, 80.0), (7, 70.0))
    project.run("rollback", "p.yaml")
    assert_same_rows(tuples(project, "out.t"), [(9, 90.0), (8, 80.0)])
    sales.put(11, 9, 210)
    assert_refreshes_to(project, (9, 100.0), (8, 80.0), options=["--resume"])


@pytest.mark.parametrize("staging", [pytest.param("branch", marks=pytest.mark.needs_staging), "none"])
def test_a_failed_audit_leaves_nothing_in_the_state(project, sales, staging):
    start(project, BEST_SHOPS, sales, audits=[{"check": "mean < 500"}], staging=staging)
    sales.put(10, 1, 5000)
    for _ in range(2):
        project.run("run", "p.yaml", expect=3)
    assert_same_rows(tuples(project, "out.t"), [(9, 90.0), (8, 80.0)])
    sales.put(10, 1, 190)
    assert_refreshes_to(project, (1, 100.0), (9, 90.0))


@pytest.mark.needs_staging
def test_a_staged_run_counts_only_if_it_is_published(project, sales):
    start(project, BEST_SHOPS, sales)
    for amount in (5000, 190):
        sales.put(10, 1, amount)
        run_one(project, "--stage")
    project.run("publish", "p.yaml")
    sales.put(11, 1, 400)
    assert_refreshes_to(project, (1, 200.0), (9, 90.0))


@pytest.mark.parametrize(
    ("identifier", "kept"), [({"identifier": ["region"]}, [(200, 30)]), ({}, [])], ids=["identifier", "none"]
)
def test_a_quarantined_group_returns_with_its_whole_sum(project, sales, shops, identifier, kept):
    """Only an identifier makes the published row a version of the withheld one, which then stays."""
    start(project, BY_REGION, sales, shops, audits=[{"check": "total > 0", "on_fail": "quarantine"}], **identifier)
    sales.put(10, 3, -100)
    assert assert_refreshes_to(project, (100, 30), *kept)["quarantined"] == 1
    shops.sync((1, 100), (2, 100), (3, 200), (9, 200))
    assert assert_refreshes_to(project, (100, 30), (200, 20))["quarantined"] == 0
    assert len(project.rows("out.t_quarantine")) == 1


def test_a_duplicate_identifier_is_still_an_error(project, sales, shops):
    start(project, "SELECT region, amount FROM sales JOIN shops USING (shop)", sales, shops, identifier=["amount"])
    shops.sync((1, 100), (2, 100), (3, 200), (4, 200))
    assert_refreshes_to(project, (100, 10), (100, 20), (200, 30), (200, 40))
    # The second would be identical to the stored row.
    for shop in (3, 1):
        sales.put(10, shop, 10)
        assert "identifier" in refusal(project)
    sales.put(10, 1, 11)
    assert_refreshes_to(project, (100, 10), (100, 11), (100, 20), (200, 30), (200, 40))


@pytest.mark.parametrize("identifier", [{"identifier": ["region"]}, {}], ids=["identifier", "none"])
def test_only_the_rows_that_change_get_a_new_stamp(project, sales, shops, identifier):
    sql = "SELECT region, sum(amount) AS total, now() AS written FROM sales JOIN shops USING (shop) GROUP BY region"
    start(project, sql, sales, shops, **identifier)
    first, later = project.rows("out.t")[0]["written"], datetime(2100, 1, 1, tzinfo=UTC)
    shops.sync((1, 100), (2, 100), (3, 200), (4, 200))
    assert_refreshes_to(project, (100, 30, first), (200, 70, later), options=["--at", later.isoformat()])


def test_a_change_that_cancels_out_writes_no_row(project, sales, shops):
    start(project, BY_REGION, sales, shops)
    shops.sync((1, 200), (2, 200), (3, 100))
    assert tally(assert_refreshes_to(project, (100, 30), (200, 30))) == ("incremental", 0, 0, 0)


def test_operators_that_fail_where_the_query_does_not_are_left_out_until_full(project):
    """They square a value that DuckDB only subtracts from itself."""
    huge = Source(project, "raw.huge", "id", ("x", pa.float64()))
    start(project, "SELECT var_pop(x) AS spread FROM huge", huge.sync((1, 1e200), (2, 1e200)))
    assert tuples(project, "out.t") == [(0.0,)]
    huge.sync((1, 1.0), (2, 3.0))
    assert "--full" in project.run("plan", "p.yaml", "--json").json["targets"][0]["why_no_deltas"]
    assert "operators failed" in run_one(project)["reason"]
    run_one(project, "--full")
    huge.sync((1, 1.0), (2, 5.0))
    assert_refreshes_to(project, (4.0,))
