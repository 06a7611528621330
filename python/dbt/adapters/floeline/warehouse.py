"""A dbt connection's view of a Floeline session: a schema for bare names, and temporary tables."""

from __future__ import annotations

import json
import re
from typing import Any

import pyarrow as pa

import floeline
from dbt.adapters.floeline.places import PLACE
from dbt.adapters.floeline.sql_text import quoted, subquery, without_database

Columns = dict[str, str]
"""Each name with its type in DuckDB's words, in order."""

BACKUP_SUFFIX = "__dbt_backup"
TYPES_PROPERTY = "duckdb.column-types"
# Iceberg stores these as decimals or text, on which the same SQL would mean something else.
LOST_TYPE = re.compile(r"\b(U?HUGEINT|UBIGINT|JSON|ENUM)\b")


def sql_name(address: str) -> str:
    namespace, _, table = address.rpartition(".")
    return f"{quoted(namespace)}.{quoted(table)}" if namespace else quoted(table)


def casts(columns: Columns, values: dict[str, str]) -> str:
    """A select list with the columns' types, as an INSERT would convert. A column that has no value is NULL."""
    folded = {name.lower(): value for name, value in values.items()}
    if unknown := sorted(folded.keys() - {name.lower() for name in columns}):
        raise floeline.InputError("config", f"The table has no column {unknown[0]}", f"It has {', '.join(columns)}.")
    return ", ".join(
        f"CAST({folded.get(name.lower(), 'NULL')} AS {kind}) AS {quoted(name)}" for name, kind in columns.items()
    )


class Warehouse:
    """`database` stands for the session's own catalog. Any other is the catalog of that name in floeline.yaml."""

    def __init__(self, session: floeline.Session, database: str, schema: str) -> None:
        self.session, self.database, self.schema = session, database, schema
        self.temporary: dict[str, pa.Table] = {}

    def find(self, name: str) -> floeline.Relation | None:
        """The table or view of that name, in any case of letters."""
        address = self.qualified(name)
        listed = self.session.tables(address.rpartition(".")[0])
        alike = [relation for relation in listed if relation.name.lower() == address.lower()]
        return min(alike, key=lambda relation: relation.name != address, default=None)

    def qualified(self, name: str) -> str:
        return self.namespace(name) if "." in name else f"{self.schema}.{name}"

    def namespace(self, name: str) -> str:
        catalog, _, rest = name.partition(":")
        return rest if rest and catalog.lower() == self.database.lower() else name

    def local(self, text: str) -> str:
        return without_database(text, self.database)

    def table_named(self, name: str) -> str:
        found = self.find(name)
        if found is None or found.is_view:
            raise floeline.InputError("not_found", f"There is no table {self.qualified(name)}")
        return found.name

    def query(self, select: str, place: str | None = None) -> pa.Table:
        return self.session.sql(self.local(select), place=place, **self._scope(select)).read_all()

    def write(self, address: str, select: str, columns: Columns | None = None, **options: Any) -> floeline.Result:
        """`columns` are those that the table will have, if that changes. An overwrite's are its query's."""
        if columns is None and options.get("overwrite"):
            columns = self.columns_of_query(select, options.get("place"))
        options |= {key: self.local(options[key]) for key in ("merge", "remove") if key in options}
        scope = self._scope(select, options.get("remove"))
        result = self.session.write(self.qualified(address), self.local(select), **scope, **options)
        if columns is not None:
            self.declare_types(address, columns)
        return result

    def sync(self, address: str, select: str, **options: Any) -> floeline.Result:
        name = self.qualified(address)
        result = self.session.sync(name, self.local(select), default_namespace=self.schema, **options)
        self.declare_types(name, self.columns_of_query(select))
        return result

    def declare_types(self, address: str, columns: Columns) -> None:
        """Has queries read the columns in these types again."""
        if lost := {name: kind for name, kind in columns.items() if LOST_TYPE.search(kind)}:
            declared = json.dumps({"version": 1, "columns": lost})
            self.session.alter(self.qualified(address), properties={TYPES_PROPERTY: declared})
        else:
            self.session.alter(self.qualified(address), remove_properties=[TYPES_PROPERTY])

    def create_view(self, address: str, select: str, place: str | None = None) -> None:
        self.session.create_view(
            self.qualified(address), self.local(select), default_namespace=self.schema, place=place
        )

    def columns_of_query(self, select: str, place: str | None = None) -> Columns:
        described = self.query(f"FROM (DESCRIBE FROM {subquery(select)})", place)
        return {row["column_name"]: row["column_type"] for row in described.to_pylist()}

    def columns_of(self, name: str) -> Columns:
        return self.columns_of_query(f"FROM {sql_name(self.namespace(name))}")

    def drop(self, name: str) -> bool:
        """False if there was none."""
        if self.temporary.pop(name.lower(), None) is not None:
            return True
        if found := self.find(name):
            self.session.drop(found.name, purge=True)
        return found is not None

    def make_way(self, address: str, select: str, *, for_view: bool) -> None:
        """Sets a table aside where a view is to be, or drops a view where a table is, unless the query is wrong."""
        if (found := self.find(address)) and found.is_view != for_view:
            self.columns_of_query(select, PLACE)
            if found.is_view:
                self.session.drop(found.name)
            else:
                self.session.alter(found.name, rename_to=found.name + BACKUP_SUFFIX)

    def close(self) -> None:
        self.temporary.clear()

    def _scope(self, *texts: str | None) -> dict[str, Any]:
        mentioned = " ".join(filter(None, texts)).lower() if self.temporary else ""
        rows = {name: table for name, table in self.temporary.items() if name in mentioned}
        return {"rows": rows, "default_namespace": self.schema}
