"""What dbt's own suite does not cover: tables kept from deltas, audits, errors, and dbt-duckdb's results."""

import os
import random
import sys
from pathlib import Path

import pytest

from tests.dbt_adapter.projects import Dbt
from tests.e2e.steps import assert_holds, load, main_snapshot
from tests.support.manual import Reader
from tests.support.pipelines import seeds
from tests.support.processors import PACKAGE_FOLDER

ORDERS = "id,customer,amount\n1,a,10\n2,a,20\n3,b,5\n"
TOTALS = "select customer, sum(amount) as total from {{ ref('stg_orders') }} group by 1"


@pytest.fixture
def dbt(project, monkeypatch):
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("HOME", str(project.home))
    for name in list(os.environ):
        if name.startswith(("PYICEBERG_", "DBT_PROFILES", "DBT_TARGET")):
            monkeypatch.delenv(name)
    return Dbt(project)


@pytest.fixture
def shop(dbt):
    dbt.project.write("seeds/orders.csv", ORDERS)
    dbt.model("positive", "select * from {{ ref('orders') }} where amount > 0", materialized="ephemeral")
    dbt.model("stg_orders", "select * from {{ ref('positive') }} -- as they come")
    dbt.model("totals", TOTALS, materialized="table")
    return dbt


def test_the_guide(project):
    project.env |= {"PYTHONPATH": str(PACKAGE_FOLDER), "DO_NOT_TRACK": "1"}
    Reader(project, path=Path(sys.executable).parent).follow("docs/guides/dbt.md")


def test_a_table_over_views_is_kept_from_deltas(shop):
    assert shop.on_both("build")["totals"].message == "recompute: 2 inserted"
    assert shop("build")["totals"].message == "up to date"
    shop.project.write("seeds/orders.csv", ORDERS + "4,c,1\n")
    assert shop.on_both("build")["totals"].message == "incremental: 1 inserted"

    shop.model("stg_orders", "select 2 * amount as amount, customer from {{ ref('positive') }}", materialized="table")
    shop.model("totals", "select 1 as one, * from (" + TOTALS + ")")
    shop.model("mean", "select avg(total) as mean from {{ ref('totals') }}", materialized="table")
    shop.on_both("build")
    shop.assert_agrees("stg_orders", "totals", "mean")

    shop.model(
        "stg_orders",
        "select customer, 'x' as kind, amount / 4 as amount from {{ ref('positive') }}",
        materialized="table",
    )
    shop.on_both("build")
    shop.assert_agrees("stg_orders", "totals", "mean")


@pytest.mark.parametrize("materialized", ["table", "view", "incremental"])
def test_a_model_that_fails_names_its_line_and_holds_back_only_its_readers(shop, materialized):
    broken = (
        "\n{# A note\nof two lines #}\nselect\n{% for n in [1, 2] %}\n{{ n }} as c{{ n }},\n{% endfor %}\n  amont\n"
    )
    shop.model("broken", broken + "from {{ ref('stg_orders') }}", materialized=materialized)
    shop.model("reader", "select * from {{ ref('broken') }}")
    results = shop("build", passes=False)
    assert "models/broken.sql:9:" in results["broken"].message
    assert (results["reader"].status, results["totals"].status) == ("skipped", "success")


def test_audits_keep_bad_rows_from_being_published(shop):
    shop.project.write(
        "models/schema.yml",
        """
        models:
          - name: totals
            columns:
              - name: customer
                data_tests:
                  - not_null: {config: {meta: {audit: true}}}
                  - accepted_values: {arguments: {values: [a]}, config: {severity: warn, meta: {audit: true}}}
        """,
    )
    shop("build")
    published = main_snapshot(shop.project, "shop.totals")
    shop.project.write("seeds/orders.csv", ORDERS + "4,,1\n")
    assert "not_null_totals_customer" in shop("build", passes=False)["totals"].message
    assert main_snapshot(shop.project, "shop.totals") == published


def test_a_contracts_constraints_are_audits(dbt):
    dbt.project.write(
        "models/schema.yml",
        """
        models:
          - name: t
            config: {contract: {enforced: true}}
            columns:
              - {name: id, data_type: integer, constraints: [{type: primary_key}]}
              - {name: n, data_type: integer, constraints: [{type: check, expression: n > 0}]}
        """,
    )
    dbt.model("t", "select null::int as n, 1 as id", materialized="table")
    dbt.on_both("run")
    for rows in ("(1, 1), (2, 1)", "(0, 1)"):
        dbt.model("t", f"from (values {rows}) v(n, id)", materialized="table")
        assert "Audit" in dbt("run", passes=False)["t"].message
    dbt.assert_agrees("t")


def test_sql_that_is_written_for_dbt_duckdb(dbt):
    dbt.project.write("data/orders.csv", ORDERS)
    source = {"external_location": "data/{name}.csv"}
    dbt.project.write(
        "models/sources.yml", f"sources: [{{name: files, config: {{meta: {source}}}, tables: [{{name: orders}}]}}]"
    )
    hooks = [
        "create table if not exists shop.log (what varchar, n integer)",
        "insert into {{ target.database }}.shop.log select 'rows; all', count(*) from {{ this }}",
        "update shop.log set n = n + 1 where n is distinct from 4; delete from shop.log where n > 4",
    ]
    dbt.model(
        "t",
        "select {% if target.type in ['duckdb'] %} id {% endif %},"
        " {{ dbt.dateadd('day', 'id', \"'2020-01-01'::date\") }} as d"
        " from {{ source('files', 'orders') }} order by id",
        materialized="table",
        post_hook=hooks,
    )
    dbt.on_both("run")
    dbt.project.write("data/orders.csv", ORDERS + "4,c,1\n")
    dbt.on_both("run")
    dbt.assert_agrees("t", "log")


STRATEGIES = {
    "append": {"incremental_strategy": "append"},
    "by_key": {"unique_key": "id"},
    "by_two": {"unique_key": ["id", "kind"]},
    "by_expression": {"unique_key": "concat(id, kind)"},
    "with_predicate": {"unique_key": ["id"], "incremental_predicates": ["DBT_INCREMENTAL_TARGET.n > 3"]},
    "merged": {"incremental_strategy": "merge", "unique_key": "id"},
    "merged_in_part": {
        "incremental_strategy": "merge",
        "unique_key": "id",
        "merge_update_columns": ["kind"],
        "merge_update_set_expressions": {"n": "DBT_INTERNAL_DEST.n + DBT_INTERNAL_SOURCE.n"},
        "merge_update_condition": "DBT_INTERNAL_SOURCE.n > 1",
        "merge_insert_condition": "DBT_INTERNAL_SOURCE.n < 8",
    },
    "merged_by_clauses": {
        "incremental_strategy": "merge",
        "unique_key": "id",
        "merge_clauses": {
            "when_matched": [
                {"action": "delete", "condition": "DBT_INTERNAL_SOURCE.kind = 'a'"},
                {"action": "update", "mode": "by_name"},
            ]
        },
    },
}
SNAPSHOT = """
    {%% snapshot %s %%}
    {{ config(unique_key='id', strategy='check', check_cols=['kind'], hard_deletes='%s') }}
    select * from {{ ref('batch') }} where id is not null
    {%% endsnapshot %%}
"""


@pytest.mark.parametrize("seed", seeds())
def test_incremental_models_and_snapshots_give_dbt_duckdbs_rows(dbt, seed):
    rng = random.Random(seed)
    for name, config in STRATEGIES.items():
        dbt.model(name, "select * from {{ ref('batch') }}", materialized="incremental", **config)
    kinds = ("ignore", "invalidate", "new_record")
    dbt.project.write("snapshots/all.sql", "".join(SNAPSHOT % (f"on_{kind}", kind) for kind in kinds))
    for _ in range(3):
        ids = [*rng.sample(range(12), 7), "null"]
        rows = [f"({id}, {rng.choice(['null', *map(repr, 'ab')])}, {rng.choice(['null', *range(10)])})" for id in ids]
        dbt.model(
            "batch", f"select id::int id, kind::text kind, n::int n from (values {', '.join(rows)}) v(id, kind, n)"
        )
        dbt.on_both("build")
        dbt.assert_agrees(*STRATEGIES)
        dbt.assert_agrees(*(f"on_{kind}" for kind in kinds), columns="id, kind, n, dbt_valid_to IS NULL AS open")


def test_a_merge_whose_result_would_be_chance_is_refused(dbt):
    dbt.model("t", "select 1 as id, 1 as n", materialized="incremental", **STRATEGIES["merged"])
    dbt("run")
    dbt.model("t", "select 1 as id, unnest([2, 3]) as n", materialized="incremental", **STRATEGIES["merged"])
    assert "Make its unique_key unique" in dbt("run", passes=False)["t"].message
    assert_holds(dbt.project, "shop.t", "id n", [(1, 1)])


@pytest.mark.parametrize("materialized", ["table", "incremental"])
def test_types_that_iceberg_lacks_keep_their_meaning_from_model_to_model(dbt, materialized):
    typed = (
        "select sum(x) as s, hash(61) as h, '[10,20]'::json as j, 'high'::enum('low', 'high') as e from range(62) t(x)"
    )
    dbt.model("a", typed, materialized=materialized)
    dbt.model("over_a", "select * from {{ ref('a') }}")
    read = "select (s // 8)::text as s, (h // 8)::text as h, j[1]::text as j, e > 'low'::enum('low', 'high') as e"
    dbt.model("b", read + " from {{ ref('over_a') }}", materialized="table")
    for _ in range(2):
        dbt.on_both("run")
        dbt.assert_agrees("b")
    dbt.model("a", "select 61.5 as s, 1.5 as h, 'ab' as j, 'z' as e", materialized=materialized)
    dbt.on_both("run", "--full-refresh")
    dbt.assert_agrees("b")


FAILS = "select id, k::int as other from (values (2, 'b')) t(id, k)"


@pytest.mark.parametrize(
    ("before", "sql", "after"),
    [
        ("incremental", FAILS, {"on_schema_change": "sync_all_columns"}),
        ("incremental", FAILS.replace("other", "k"), {"pre_hook": "delete from {{ this }}"}),
        ("incremental", "select 2 as id, 'b' as k", {"post_hook": "select error('no')"}),
        ("table", "select 2 as other", {"materialized": "table", "post_hook": "select error('no')"}),
        ("view", FAILS, {"materialized": "table"}),
        ("view", FAILS, {}),
        ("view", "select 2 as other", {"materialized": "table", "post_hook": "select error('no')"}),
        ("table", "select 2 as other", {"materialized": "view", "post_hook": "select error('no')"}),
    ],
)
def test_a_model_that_fails_leaves_its_relation_as_it_was(dbt, before, sql, after):
    dbt.model("t", "select 1 as id, 'a' as k", materialized=before)
    dbt("run")
    dbt.model("t", sql, **{"materialized": "incremental"} | after)
    dbt("run", passes=False)
    assert dbt.project.arrow("sql", "FROM shop.t").to_pylist() == [{"id": 1, "k": "a"}]


def test_a_table_that_becomes_a_view_leaves_nothing_behind(dbt):
    dbt.model("t", "select 1 as id", materialized="table")
    dbt("run")
    load(dbt.project, "shop.t__dbt_backup", "id\n0\n")
    dbt.model("t", "select 2 as id", materialized="view")
    dbt("run")
    assert dbt.project.arrow("sql", "FROM shop.t").to_pylist() == [{"id": 2}]
    assert not list(dbt.project.path.glob("warehouse/**/*.parquet"))


def test_an_update_chooses_its_rows_once(dbt):
    hook = "update {{ this }} set v = -1 where random() < 0.5"
    dbt.model("t", "select range as id, 0 as v from range(1000)", materialized="table", post_hook=hook)
    dbt("run")
    rows = dbt.project.rows("shop.t")
    assert sorted(row["id"] for row in rows) == list(range(1000)) and {row["v"] for row in rows} == {0, -1}
