from __future__ import annotations

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from dbt.adapters.base import available
from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.duckdb.column import DuckDBColumn
from dbt.adapters.sql import SQLAdapter
from dbt_common.clients.agate_helper import table_from_rows
from dbt_common.contracts.constraints import ConstraintType

import floeline
from dbt.adapters.floeline.audits import audits_of_contract, audits_of_tests
from dbt.adapters.floeline.connections import FloelineConnectionManager, Handle, as_dbt_errors, logger, response_of
from dbt.adapters.floeline.increments import Increment, as_list
from dbt.adapters.floeline.places import PLACE, naming_lines_of
from dbt.adapters.floeline.relation import FloelineRelation
from dbt.adapters.floeline.savepoint import savepoint_of
from dbt.adapters.floeline.sql_text import literal, quoted, subquery
from dbt.adapters.floeline.warehouse import Warehouse, casts

if TYPE_CHECKING:
    import agate

Model = Mapping[str, Any]

CATALOG_TEXTS = ["table_database", "table_schema", "table_name", "table_type", "table_comment", "table_owner"]
CATALOG_TEXTS += ["column_name", "column_type", "column_comment"]


class FloelineAdapter(SQLAdapter):
    ConnectionManager = FloelineConnectionManager
    Column = DuckDBColumn
    Relation = FloelineRelation

    CONSTRAINT_SUPPORT: ClassVar = dict.fromkeys(ConstraintType, ConstraintSupport.ENFORCED) | {
        ConstraintType.foreign_key: ConstraintSupport.NOT_ENFORCED
    }

    @classmethod
    def date_function(cls) -> str:
        return "now()"

    @classmethod
    def convert_integer_type(cls, agate_table: agate.Table, col_idx: int) -> str:
        fits = all(-(2**31) <= value < 2**31 for value in agate_table.columns[col_idx].values_without_nulls())
        return "integer" if fits else "bigint"

    def valid_incremental_strategies(self) -> list[str]:
        return ["append", "delete+insert", "merge", "microbatch"]

    @available
    def warn_once(self, message: str) -> str:
        """dbt-duckdb's macros call it."""
        logger.warning("{}", message)
        return ""

    # The catalog.

    @available.parse_list
    def list_schemas(self, database: str) -> list[str]:
        """Only the default catalog can be listed whole."""
        with self._warehouse() as warehouse:
            relations = warehouse.session.tables() if database.strip('"') == warehouse.database else []
        return sorted({relation.name.rpartition(".")[0] for relation in relations})

    def check_schema_exists(self, database: str, schema: str) -> bool:
        return bool(self.list_relations_without_caching(self.Relation.create(database=database, schema=schema)))

    def list_relations_without_caching(self, schema_relation: FloelineRelation) -> list[FloelineRelation]:
        with self._warehouse() as warehouse:
            listed = warehouse.session.tables(
                warehouse.namespace(f"{schema_relation.database}:{schema_relation.schema}")
            )
        return [
            self.Relation.create(
                database=schema_relation.database,
                schema=schema_relation.schema,
                identifier=relation.name.rpartition(".")[2],
                type="view" if relation.is_view else "table",
            )
            for relation in listed
        ]

    @available.parse_none
    def cache_replaced(self, relation: FloelineRelation) -> None:
        """dbt's cache would keep the type of relation that it had before."""
        self.cache_dropped(relation)
        self.cache_added(relation)

    @available.parse_list
    def columns_in(self, relation: FloelineRelation) -> list[DuckDBColumn]:
        """None at all if it does not exist, as dbt's macros expect."""
        with self._warehouse() as warehouse:
            name = self._address(relation)
            if not (relation.external or name.lower() in warehouse.temporary or warehouse.find(name)):
                return []
            columns = warehouse.columns_of_query(f"FROM {relation.render()}")
        return [DuckDBColumn(column=name, dtype=kind) for name, kind in columns.items()]

    @available.parse_list
    def get_column_schema_from_query(self, sql: str) -> list[DuckDBColumn]:
        with self._warehouse() as warehouse:
            columns = warehouse.columns_of_query(sql)
        return [part for name, kind in columns.items() for part in DuckDBColumn(column=name, dtype=kind).flatten()]

    @available.parse_none
    def set_comments(self, relation: FloelineRelation, comment: str | None, columns: Mapping[str, Any]) -> None:
        texts = {name: column["description"] for name, column in columns.items() if column["description"]}
        with self._warehouse() as warehouse:
            warehouse.session.set_comments(self._address(relation), comment, texts)

    @available.parse_none
    def catalog_of(self, database: str, schemas: set[str]) -> agate.Table:
        """For `dbt docs generate`."""
        rows = []
        for schema in schemas:
            for relation in self.list_relations_without_caching(self.Relation.create(database=database, schema=schema)):
                try:
                    rows += self._catalog_rows(relation)
                except floeline.InputError as error:
                    logger.warning("{} is left out of the docs: {}", self._address(relation), error.message)
        return table_from_rows(rows, [*CATALOG_TEXTS, "column_index"], text_only_columns=CATALOG_TEXTS)

    def _catalog_rows(self, relation: FloelineRelation) -> list[list[object]]:
        warehouse: Warehouse = self.connections.get_thread_connection().handle
        comments = warehouse.session.comments(self._address(relation))
        table_type = "VIEW" if relation.is_view else "BASE TABLE"
        table = [relation.database, relation.schema, relation.identifier, table_type, comments.table, None]
        columns = warehouse.columns_of(self._address(relation)).items()
        return [[*table, name, kind, comments.columns.get(name), at] for at, (name, kind) in enumerate(columns, 1)]

    # Materializations. Each publishes in one commit, so a model that fails keeps its last rows.

    @available.parse_none
    def begin_model(self, relation: FloelineRelation) -> None:
        """For a model that may take more than that commit. Unless end_model follows, its relation is put back."""
        with self._warehouse() as warehouse:
            warehouse.rollback()
            warehouse.savepoint = savepoint_of(warehouse, self._address(relation))

    @available.parse_none
    def end_model(self) -> None:
        with self._warehouse() as warehouse:
            savepoint, warehouse.savepoint = warehouse.savepoint, None
            if savepoint is not None:
                savepoint.release()

    @available.parse_none
    def sync_table(self, relation: FloelineRelation, sql: str, model: Model, full: bool) -> AdapterResponse:
        with self._building(model, sql) as warehouse:
            return self._sync(warehouse, relation, sql, model, full)

    @available.parse_none
    def create_view(self, relation: FloelineRelation, sql: str, model: Model) -> tuple[AdapterResponse, str]:
        """Also gives the type of relation that it made, which is a table if the catalog has no views."""
        with self._building(model, sql) as warehouse:
            if not warehouse.session.has_views(self._address(relation)):
                return self._sync(warehouse, relation, sql, model, full=False), "table"
            warehouse.make_way(self._address(relation), sql, for_view=True)
            warehouse.create_view(self._address(relation), sql, PLACE)
        return response_of(None), "view"

    @available.parse_none
    def replace_table(self, relation: FloelineRelation, sql: str, model: Model) -> AdapterResponse:
        with self._building(model, sql) as warehouse:
            warehouse.make_way(self._address(relation), sql, for_view=False)
            options = self._table_options(model)
            return response_of(
                warehouse.write(self._address(relation), _as_contracted(sql, model), overwrite=True, **options)
            )

    @available.parse_none
    def write_increment(
        self,
        relation: FloelineRelation,
        sql: str,
        model: Model,
        columns: list[DuckDBColumn],
        strategy: str,
        *terms: Any,
    ) -> AdapterResponse:
        """`strategy` names a method of Increment, which takes the `terms`."""
        with self._building(model, sql) as warehouse:
            options = {"audits": self._table_options(model)["audits"], "place": PLACE}
            names = [column.name for column in columns]
            increment = Increment(warehouse, self._address(relation), sql, model["config"], names, options)
            return response_of(getattr(increment, strategy)(*terms))

    @available.parse_none
    def hold_columns(self, relation: FloelineRelation, sql: str, model: Model) -> None:
        """Makes it a temporary table with the query's columns and no rows."""
        with self._building(model, sql) as warehouse:
            select = f"FROM {subquery(sql)} LIMIT 0"
            warehouse.temporary[self._address(relation).lower()] = warehouse.query(select, place=PLACE)

    @available.parse(lambda *_: "")
    def seed_query(self, model: Model, table: agate.Table) -> str:
        config = model["config"]
        types = {name.lower(): kind for name, kind in (config.get("column_types") or {}).items()}
        columns = {
            name: types.get(name.lower()) or self.convert_type(table, place)
            for place, name in enumerate(table.column_names)
        }
        if not table.rows:
            return f"SELECT {casts(columns, {})} LIMIT 0"
        declared = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
        # DuckDB takes the path for a pattern.
        path = glob.escape(str(Path(model["root_path"], model["original_file_path"])))
        dialect = f"header = true, delim = {literal(config.get('delimiter') or ',')}, hive_partitioning = false"
        return f"FROM read_csv({literal(path)}, {dialect}, columns = {{{declared}}})"

    def _sync(
        self, warehouse: Warehouse, relation: FloelineRelation, sql: str, model: Model, full: bool
    ) -> AdapterResponse:
        warehouse.make_way(self._address(relation), sql, for_view=False)
        result = warehouse.sync(
            self._address(relation),
            _as_contracted(sql, model),
            pipeline=f"dbt_{relation.identifier}",
            identifier=as_list(model["config"].get("identifier")),
            full=full,
            replace=True,
            **self._table_options(model),
        )
        return response_of(result)

    def _address(self, relation: FloelineRelation) -> str:
        """Its name in Floeline's calls. A temporary table's has no namespace."""
        if not relation.schema:
            return str(relation.identifier)
        is_own = relation.database in (None, self.config.credentials.database)
        return ("" if is_own else f"{relation.database}:") + f"{relation.schema}.{relation.identifier}"

    def _table_options(self, model: Model) -> dict[str, Any]:
        config = model["config"]
        return {
            "partition_by": as_list(config.get("partition_by") or config.get("partitioned_by")),
            "sort_by": as_list(config.get("sort_by") or config.get("sorted_by")),
            "properties": config.get("table_properties"),
            "format_version": config.get("format_version"),
            "audits": [
                *audits_of_contract(model),
                *audits_of_tests(self.config, self.get_macro_resolver(), model["unique_id"]),
            ],
            "place": PLACE,
        }

    @contextmanager
    def _warehouse(self) -> Iterator[Handle]:
        with as_dbt_errors():
            yield self.connections.get_thread_connection().handle

    @contextmanager
    def _building(self, model: Model, sql: str) -> Iterator[Warehouse]:
        with self._warehouse() as warehouse, naming_lines_of(model, sql):
            yield warehouse


def _as_contracted(sql: str, model: Model) -> str:
    """With its columns in the order of an enforced contract."""
    if not model.get("contract", {}).get("enforced"):
        return sql
    return f"SELECT {', '.join(map(quoted, model['columns']))} FROM {subquery(sql)}"
