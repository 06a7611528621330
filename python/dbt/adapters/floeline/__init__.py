"""dbt's adapter for Floeline. It inherits dbt-duckdb's macros, since the SQL is DuckDB's."""

from dbt.adapters.base import AdapterPlugin

from dbt.adapters.floeline.adapter import FloelineAdapter
from dbt.adapters.floeline.connections import FloelineCredentials
from dbt.include.floeline import PACKAGE_PATH

Plugin = AdapterPlugin(
    adapter=FloelineAdapter, credentials=FloelineCredentials, include_path=PACKAGE_PATH, dependencies=["duckdb"]
)
