"""Folders of SQL files: inferred sources, variables, defaults, selection, views, and what a failure holds back."""

import os

import pytest

from tests.e2e.steps import assert_holds, load, metadata_locations
from tests.support.processors import needs_python, run_script

ORDERS = "id,customer,amount\n1,a,10\n2,a,20\n3,b,5\n"


@pytest.fixture
def shop(project):
    """raw.orders, and models: big reads it, totals reads big, top reads totals, and names stands apart."""
    load(project, "raw.orders", ORDERS, "--identifier", "id")
    project.write("models/_defaults.yaml", "namespace: shop\nvars: {least: 10}")
    project.write("models/big.sql", "-- identifier: id\nSELECT * FROM raw.orders WHERE amount >= $least;\n")
    project.write("models/marts/_defaults.yaml", "tags: [mart]\naudits: [{not_null: customer}]")
    project.write("models/marts/totals.sql", "SELECT customer, sum(amount)::INT AS total FROM shop.big GROUP BY ALL")
    project.write("models/marts/top.sql", "-- tags: [daily]\nSELECT customer FROM shop.totals WHERE total > 25")
    project.write("models/names.sql", "SELECT DISTINCT customer FROM raw.orders")
    return project


def outcomes(project, *args, expect=0):
    return {run["pipeline"]: run for run in project.run("run", "models", "--json", *args, expect=expect).json_lines}


def test_sql_files_are_pipelines_that_run_in_order_and_incrementally(shop):
    order = list(outcomes(shop))
    assert order.index("big") < order.index("totals") < order.index("top")
    assert_holds(shop, "shop.top", "customer", [("a",)])
    load(shop, "raw.orders", "id,customer,amount\n3,b,50\n")
    assert {run["targets"][0]["strategy"] for run in outcomes(shop).values()} == {"incremental"}
    assert_holds(shop, "shop.totals", "customer total", [("a", 30), ("b", 50)])
    assert {run["outcome"] for run in outcomes(shop).values()} == {"up_to_date"}
    shop.run("verify", "models")


@pytest.mark.parametrize(
    "text",
    [
        "-- table: out.t\n-- identifier: [id]\nSELECT id FROM raw.orders",
        "\ufeff-- Orders.\r\n-- Note: one row each.\r\n-- table: out.t\r\n-- identifier:\r\n--   - id\r\n"
        "FROM raw.orders;\r\n",
        "/*\n * table: out.t\n * identifier: id\n */\nSELECT o.id FROM RAW.Orders o -- the end",
        '/* table: out.t\n*/ -- identifier: id\nWITH orders AS (FROM "raw"."orders") SELECT orders.id FROM orders',
        "-- Name: All the orders\n-- table: out.t\n--   Rebuilt nightly\n-- identifier: id\nFROM raw.orders",
        "-- table: out.t\n-- identifier: id\nSELECT raw.orders.id FROM raw.orders WHERE '$x raw.none' <> ''",
    ],
)
def test_a_sql_file_as_people_write_it(project, text):
    load(project, "raw.orders", ORDERS)
    project.write("t.sql", text.encode())
    project.run("run", "t.sql")
    assert_holds(project, "out.t", "id", [(1,), (2,), (3,)])
    assert project.catalog.load_table("out.t").schema().identifier_field_names() == {"id"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("SELECT 1", "does not say which table it makes"),
        ("-- table: out.t\n-- identifer: id\nFROM raw.orders", "t.sql:2"),
        ("-- table: out.t\nSELECT id,\n  amont\nFROM raw.orders", "t.sql:3"),
        ("-- table: out.t\nSELECT id\nFROM raw.order", "t.sql:3"),
        ("-- table: out.t\nSELECT id\n\nFROM raw.orders WHERE id = $wanted", "t.sql:4"),
        ("-- table: out.t\nSELECT id\nFROM raw.orders WHERE WHERE", "t.sql:3"),
        ("-- table: out.t\n-- todo: more\nFROM raw.orders", "begin it with a capital"),
        ('-- table: out.t\nWITH "raw.orders" AS (SELECT 8 AS id) FROM raw.orders', "Give the CTE another name"),
        ("-- table: out.t\nFROM out.t", "cannot read what it writes"),
    ],
)
def test_a_mistake_names_its_file_and_line(project, text, complaint):
    load(project, "raw.orders", ORDERS)
    project.write("t.sql", text)
    assert complaint in project.run("run", "t.sql", expect=2).stderr


def test_a_variable_is_a_value_and_never_sql(shop):
    outcomes(shop, "--var", "least=20")
    assert_holds(shop, "shop.big", "id", [(2,)])
    shop.write("t.sql", "-- table: ${space}.t\nSELECT id FROM raw.orders WHERE customer = $who")
    shop.run("run", "t.sql", "--var", "space=out", "--var", "who=a' OR 'b' = 'b")
    assert shop.rows("out.t") == []
    shop.run("run", "t.sql", "--var", "space=out", "--var", "who=b")
    assert_holds(shop, "out.t", "id", [(3,)])


@pytest.mark.parametrize(
    ("default", "given", "shown"),
    [
        ("1", ".5", "DECIMAL"),
        ("1", "1e-3", "DOUBLE"),
        ("1", "1e5", "VARCHAR"),
        ("[1]", "1, 2", "INTEGER[]"),
        ("1", '["a,b"]', "VARCHAR[]"),
        ("'1'", "[1]", "VARCHAR"),
    ],
)
def test_a_variables_type(project, default, given, shown):
    project.write("t.sql", f"-- table: out.t\n-- vars: {{v: {default}}}\nSELECT split_part(typeof($v), '(', 1) AS kind")
    project.run("run", "t.sql", "--var", f"v={given}")
    assert project.rows("out.t") == [{"kind": shown}]


def test_a_mistyped_variable_or_defaults_file_runs_nothing(shop):
    assert "uses the variable leest" in shop.run("run", "models", "--var", "leest=1", expect=2).stderr
    shop.write("models/_defaults.yml", "audits: [{not_null: customer}]")
    assert "Name it _defaults.yaml" in shop.run("run", "models", expect=2).stderr
    assert shop.tables() == ["raw.orders"]


def test_prose_between_audits_hides_none(project):
    audits = "-- audits:\n--   - not_null: [b]\n-- And, since:\n--   - it is a key,\n--   - not_null: [a]"
    project.write("t.sql", f"-- table: out.t\n{audits}\nSELECT NULL::INT AS a, 1 AS b")
    project.run("run", "t.sql", expect=3)


@pytest.mark.needs_history
def test_the_readers_of_a_paused_model_follow_its_rollback(shop):
    outcomes(shop)
    load(shop, "raw.orders", "id,customer,amount\n3,b,5000\n")
    outcomes(shop)
    assert "add --select big to the folder" in shop.run("rollback", "big", expect=2).stderr
    shop.run("rollback", "models", "--select", "big")
    assert "is paused" in outcomes(shop, expect=2)["big"]["error"]["message"]
    assert_holds(shop, "shop.top", "customer", [("a",)])


def test_a_new_project_with_a_reference_can_be_planned(shop):
    shop.write("models/ids.sql", "-- audits: [{references: {columns: [id], table: shop.big}}]\nFROM raw.orders")
    plans = {plan["pipeline"]: plan for plan in shop.run("plan", "models", "--json").json_lines}
    assert plans["ids"]["targets"][0]["strategy"] == "waiting"


def test_a_model_that_is_held_back_names_the_first_cause(shop):
    shop.write("models/big.sql", "SELECT nothing FROM raw.orders")
    assert outcomes(shop, expect=2)["top"]["error"]["message"] == "top was not run, because big did not finish"


def test_a_folders_audits_hold_for_each_of_its_models(shop):
    load(shop, "raw.orders", "id,customer,amount\n4,,70\n")
    runs = outcomes(shop, expect=3)
    assert [runs[name]["outcome"] for name in ("big", "totals", "top")] == ["published", "audit_failed", "failed"]


@pytest.mark.parametrize(
    ("flags", "chosen"),
    [
        (["--select", "big"], "big"),
        (["--select", "totals+"], "totals top"),
        (["--select", "+totals"], "big totals"),
        (["--select", "big+1"], "big totals"),
        (["-s", "tag:mart"], "totals top"),
        (["-s", "tag:mart,tag:daily"], "top"),
        (["-s", "big", "names"], "big names"),
        (["-s", "path:models/marts", "--exclude", "top"], "totals"),
        (["-s", "source:raw"], "big names"),
        (["--exclude", "big+"], "names"),
    ],
)
def test_selection(shop, flags, chosen):
    outcomes(shop)
    for command in ("run", "plan", "verify", "status"):
        reports = shop.run(command, "models", "--json", *flags).json_lines
        assert sorted(report["pipeline"] for report in reports) == sorted(chosen.split()), command


def test_a_selector_that_matches_nothing_runs_nothing(shop):
    assert "Did you mean 'totals'" in shop.run("run", "models", "-s", "big", "totls+", expect=2).stderr
    assert shop.tables() == ["raw.orders"]


@pytest.mark.parametrize(
    "broken",
    ["SELECT customer,\n  nothing FROM shop.big", "SELECT\n  FROM FROM", "-- tags: x\n-- wrte: sync\nFROM shop.big"],
)
def test_a_model_that_fails_holds_back_only_its_readers(shop, broken):
    shop.write("models/marts/totals.sql", broken)
    runs = outcomes(shop, expect=2)
    assert "totals.sql:2" in runs["totals"]["error"]["message"]
    assert "because totals did not finish" in runs["top"]["error"]["message"]
    assert runs["big"]["outcome"] == runs["names"]["outcome"] == "published"


@pytest.mark.local_only
def test_models_that_run_side_by_side_give_what_they_give_alone(project):
    load(project, "raw.orders", ORDERS, "--identifier", "id")
    for number in range(12):
        read = f"out.m{number - 4}" if number >= 4 else "raw.orders"
        project.write(f"models/m{number}.sql", f"-- table: out.m{number}\nSELECT id, amount + 1 AS amount FROM {read}")
    runs = outcomes(project, "--threads", "4", "--memory-limit", "4GB")
    assert {run["targets"][0]["inserted"] for run in runs.values()} == {3}
    assert len({run["run_id"] for run in runs.values()}) == 12
    assert_holds(project, "out.m11", "id amount", [(1, 13), (2, 23), (3, 8)])


@needs_python
@pytest.mark.embedded_only
def test_a_view_outlasts_the_clean_up_of_a_table_that_had_its_name(shop):
    load(shop, "a.v", "id\n1\n")
    shop.run("alter", "a.v", "--rename-to", "a.old")
    run_script(shop, "floeline.Session().create_view('a.v', 'SELECT 2 AS id')")
    for file in shop.warehouse.glob("a/v/metadata/*"):
        os.utime(file, (0, 0))
    for command in (["maintain", "a.old"], ["drop", "a.old", "--purge", "--yes"]):
        assert "warning" not in shop.run(*command).stderr
        assert shop.arrow("sql", "FROM a.v").to_pylist() == [{"id": 2}]


@needs_python
@pytest.mark.embedded_only
def test_a_view_is_read_by_queries_and_by_pipelines_from_its_tables_changes(shop):
    def define(select):
        run_script(shop, f"floeline.Session().create_view('staging.large', {select!r})")

    define("SELECT id, amount FROM raw.orders WHERE amount >= 10 -- large")
    assert shop.arrow("sql", "SELECT count(*) AS n FROM staging.large").to_pylist() == [{"n": 2}]
    shop.write("t.sql", "-- table: out.t\nSELECT sum(large.amount)::INT AS total FROM staging.large")
    shop.run("run", "t.sql")
    load(shop, "raw.orders", "id,customer,amount\n3,b,50\n")
    assert shop.run("run", "t.sql", "--json").json["targets"][0]["strategy"] == "incremental"
    assert_holds(shop, "out.t", "total", [(80,)])

    define("SELECT id, amount FROM raw.orders WHERE amount >= 20")
    shop.run("run", "t.sql")
    assert_holds(shop, "out.t", "total", [(70,)])
    before = metadata_locations(shop)
    assert "is a view" in load(shop, "staging.large", ORDERS, expect=2).stderr
    shop.run("drop", "staging.large", "--yes")
    assert "staging.large" in shop.run("run", "t.sql", expect=2).stderr
    assert metadata_locations(shop) == before
