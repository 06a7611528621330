"""The tables and queries of TPC-H and TPC-DS. The queries come from DuckDB's extensions, and none is kept here."""

import re
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import duckdb

from bench.workload import connect, literal


@dataclass(frozen=True)
class Facts:
    """Tables that gain and lose rows together, as orders do with their lines."""

    # For each table, the column that grows with time. The first table has every value.
    age: Mapping[str, str]
    # Whether scattered changes go by the primary key, because `age` has few values.
    scatters_by_row: bool = False


@dataclass(frozen=True)
class Query:
    number: int
    sql: str
    tables: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"q{self.number:02}"

    @property
    def target(self) -> str:
        return f"answers.{self.name}"

    @property
    def pipeline(self) -> dict[str, object]:
        sources = {table: {"table": source_table(table)} for table in self.tables}
        return {"sources": sources, "targets": [{"table": self.target, "write": "sync", "sql": self.sql}]}


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    # Writes <table>.parquet at a scale into a folder.
    generate: Callable[[float, Path], None]
    primary_keys: Mapping[str, str]
    facts: tuple[Facts, ...]
    changing_dimensions: tuple[str, ...]

    def queries(self) -> list[Query]:
        with _with_extension(self.name) as database:
            found = database.sql(f"SELECT query_nr, query, json_serialize_sql(query) FROM {self.name}_queries()")
            return [Query(number, sql, self._tables_in(tree)) for number, sql, tree in found.fetchall()]

    def _tables_in(self, syntax_tree: str) -> tuple[str, ...]:
        named = re.findall(r'"table_name":"(\w+)"', syntax_tree.lower())
        return tuple(table for table in self.primary_keys if table in named)


def source_table(table: str) -> str:
    return f"tpc.{table}"


def _with_extension(name: str) -> duckdb.DuckDBPyConnection:
    file = files(f"duckdb_extension_{name}") / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"
    return connect().execute(f"LOAD {literal(Path(str(file)))}")


def _generate_tpch(scale: float, folder: Path) -> None:
    command = ["tpcgen-cli", "tpch", "parquet", f"--scale-factor={scale}", f"--output-dir={folder}", "--quiet"]
    subprocess.run([*command, "--field-ids=false"], check=True)


def _generate_tpcds(scale: float, folder: Path) -> None:
    with _with_extension("tpcds") as database:
        database.execute(f"CALL dsdgen(sf = {scale})")
        for table in TPCDS.primary_keys:
            database.execute(f"COPY {table} TO {literal(folder / f'{table}.parquet')}")


TPCH = Suite(
    "tpch",
    "TPC-H",
    _generate_tpch,
    primary_keys={
        "customer": "c_custkey",
        "lineitem": "l_orderkey,l_linenumber",
        "nation": "n_nationkey",
        "orders": "o_orderkey",
        "part": "p_partkey",
        "partsupp": "ps_partkey,ps_suppkey",
        "region": "r_regionkey",
        "supplier": "s_suppkey",
    },
    facts=(Facts({"orders": "o_orderkey", "lineitem": "l_orderkey"}),),
    changing_dimensions=("customer", "part", "partsupp", "supplier"),
)

TPCDS = Suite(
    "tpcds",
    "TPC-DS",
    _generate_tpcds,
    primary_keys={
        "call_center": "cc_call_center_sk",
        "catalog_page": "cp_catalog_page_sk",
        "catalog_returns": "cr_item_sk,cr_order_number",
        "catalog_sales": "cs_item_sk,cs_order_number",
        "customer": "c_customer_sk",
        "customer_address": "ca_address_sk",
        "customer_demographics": "cd_demo_sk",
        "date_dim": "d_date_sk",
        "household_demographics": "hd_demo_sk",
        "income_band": "ib_income_band_sk",
        "inventory": "inv_date_sk,inv_item_sk,inv_warehouse_sk",
        "item": "i_item_sk",
        "promotion": "p_promo_sk",
        "reason": "r_reason_sk",
        "ship_mode": "sm_ship_mode_sk",
        "store": "s_store_sk",
        "store_returns": "sr_item_sk,sr_ticket_number",
        "store_sales": "ss_item_sk,ss_ticket_number",
        "time_dim": "t_time_sk",
        "warehouse": "w_warehouse_sk",
        "web_page": "wp_web_page_sk",
        "web_returns": "wr_item_sk,wr_order_number",
        "web_sales": "ws_item_sk,ws_order_number",
        "web_site": "web_site_sk",
    },
    facts=(
        Facts({"catalog_sales": "cs_order_number", "catalog_returns": "cr_order_number"}),
        Facts({"store_sales": "ss_ticket_number", "store_returns": "sr_ticket_number"}),
        Facts({"web_sales": "ws_order_number", "web_returns": "wr_order_number"}),
        Facts({"inventory": "inv_date_sk"}, scatters_by_row=True),
    ),
    changing_dimensions=("customer", "customer_address", "item"),
)

SUITES = {suite.name: suite for suite in (TPCH, TPCDS)}
