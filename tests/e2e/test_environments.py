"""--env, diff and drop --env."""

import pytest

from tests.e2e.steps import assert_holds, load
from tests.e2e.test_projects import outcomes, shop  # noqa: F401

pytestmark = [pytest.mark.embedded_only, pytest.mark.local_only]

DOUBLED = "SELECT customer, 2 * sum(amount)::INT AS total, count(*) AS orders FROM shop.big GROUP BY ALL"


@pytest.fixture
def live(shop):  # noqa: F811
    outcomes(shop)
    return shop


def production_of(project):
    """Every file but the catalog and the environments', and where each table's metadata is."""
    files = {
        file: file.read_bytes()
        for folder in ("raw", "shop")
        for file in (project.warehouse / folder).rglob("*")
        if file.is_file()
    }
    assert files
    names = [name for name in project.tables() if not name.startswith("dev_")]
    return files, {name: project.catalog.load_table(name).metadata_location for name in names}


def own_tables(project):
    return [name for name in project.tables() if name.startswith("dev_") and "__" not in name]


def test_a_change_is_tried_compared_and_dropped_without_touching_production(live):
    before = production_of(live)
    live.write("models/marts/totals.sql", DOUBLED)
    outcomes(live, "--env", "dev", "--select", "totals+")
    assert own_tables(live) == ["dev_shop.top", "dev_shop.totals"]
    assert_holds(live, "dev_shop.totals", "customer total orders", [("a", 60, 2)])
    assert live.arrow("sql", "SELECT total FROM shop.totals", "--env", "dev").to_pylist() == [{"total": 60}]

    totals, top = live.run("diff", "models", "--env", "dev", "--json").json_lines
    assert (totals["outcome"], top["outcome"]) == ("different", "equal")
    (changed,) = totals["targets"]
    assert (changed["added_columns"], changed["inserted"], changed["deleted"]) == (["orders long"], 1, 1)
    assert "60" in live.run("diff", "models", "--env", "dev").stdout

    live.run("drop", "--env", "dev", expect=2)
    live.run("drop", "--env", "dev", "--yes")
    assert not [name for name in live.tables() if name.startswith("dev_")]
    assert production_of(live) == before


def test_an_unchanged_model_starts_from_productions_files_and_goes_on_from_there(live):
    runs = outcomes(live, "--env", "dev")
    assert {(run["outcome"], run["data_bytes_read"]) for run in runs.values()} == {("up_to_date", 0)}
    assert not list((live.warehouse / "dev_shop").rglob("*.parquet"))

    load(live, "raw.orders", "id,customer,amount\n3,b,50\n")
    before = production_of(live)
    assert {run["targets"][0]["strategy"] for run in outcomes(live, "--env", "dev").values()} == {"incremental"}
    assert_holds(live, "dev_shop.top", "customer", [("a",), ("b",)])
    live.run("verify", "models", "--env", "dev")
    live.run("maintain", "dev_shop.big", "--expire-older-than", "0s", expect=None)
    live.run("drop", "--env", "dev", "--yes")
    assert production_of(live) == before


def test_it_is_rebuilt_when_production_has_deleted_the_files_that_it_borrowed(live):
    outcomes(live, "--env", "dev", "--select", "names")
    live.run("drop", "shop.names", "--purge", "--yes")
    assert "dev" in live.run("scan", "shop.names", "--env", "dev", expect=2).stderr
    outcomes(live, "--env", "dev", "--select", "names")
    assert_holds(live, "dev_shop.names", "customer", [("a",), ("b",)])


def test_it_goes_on_when_production_has_expired_its_offsets(live):
    live.write("models/names.sql", "SELECT DISTINCT upper(customer) AS customer FROM raw.orders")
    outcomes(live, "--env", "dev", "--select", "names")
    load(live, "raw.orders", "id,customer,amount\n3,c,5\n")
    outcomes(live)
    live.run("maintain", "raw.orders", "--expire-older-than", "0s")
    outcomes(live, "--env", "dev", "--select", "names")
    assert_holds(live, "dev_shop.names", "customer", [("A",), ("C",)])


def test_a_table_without_its_mark_is_neither_written_nor_dropped(live):
    load(live, "dev_shop.names", "customer\nmine\n")
    assert "dev_shop.names" in outcomes(live, "--env", "dev", expect=2)["names"]["error"]["message"]
    live.run("drop", "--env", "dev", "--yes")
    assert own_tables(live) == ["dev_shop.names"]
    assert_holds(live, "dev_shop.names", "customer", [("mine",)])


def test_it_feeds_no_sink(live):
    sink = "{opensearch: {url: 'http://127.0.0.1:1', index: orders}}"
    live.write("models/big.sql", f"-- identifier: id\n-- sinks: [{sink}]\nFROM raw.orders")
    assert "sinks" not in outcomes(live, "--env", "dev", "--select", "big")["big"]


def test_an_erasure_is_not_complete_while_an_environment_may_hold_a_copy(live):
    live.write("models/big.sql", "-- identifier: id\nFROM raw.orders")
    outcomes(live, "--env", "dev", "--select", "big")
    erase = ["erase", "raw.orders", "--where", "id = 3", "--yes", "--json"]
    report = live.run(*erase).json
    assert not report["complete"] and any("drop --env dev" in place for place in report["beyond_reach"])
    live.run("drop", "--env", "dev", "--yes")
    assert not any("--env" in place for place in live.run(*erase).json["beyond_reach"])


@pytest.mark.parametrize("name", ["", "a.b", "a b", "../x"])
def test_a_name_that_no_namespace_could_begin_with(live, name):
    assert "--env" in live.run("run", "models", "--env", name, expect=2).stderr
