"""The statements of hooks, macros and dbt's own tests, as calls. Each is one commit, and there are no transactions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

import floeline
from dbt.adapters.floeline.sql_text import NAME, Sql, quoted, subquery
from dbt.adapters.floeline.warehouse import Columns, Warehouse, casts, sql_name

Parts = dict[str, Sql]
Outcome = pa.Table | floeline.Result | None
Action = Callable[[Warehouse, Parts], Outcome]

_FORMS: list[tuple[str, Action]] = []
_TABLE = rf"\b(?P<table>{NAME})\b"
_ALIAS = r"(?:as\b)? (?P<alias>\b(?!where\b|set\b|using\b)\w+)?"
_WHERE = r"(?:\bwhere\b(?P<where>.*))?"
_ALTER = rf"alter table (?:if exists)? {_TABLE}"
_CREATE = r"create (?P<replace>or replace)?"
_CONSTRAINED = r".*\b(?:not null|primary key|unique|check|references|default)\b.*"


def form(pattern: str) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        _FORMS.append((pattern, action))
        return action

    return register


def execute(warehouse: Warehouse, statement: Sql) -> Outcome:
    for pattern, action in _FORMS:
        if (parts := statement.match(pattern)) is not None:
            return action(warehouse, parts)
    raise floeline.InputError(
        "unsupported",
        f"Floeline cannot run this statement: {' '.join(statement.text.split())[:120]}",
        "It runs queries, and CREATE, INSERT, UPDATE, DELETE, TRUNCATE, ALTER and DROP for tables and views.",
    )


@form(r"(?P<query>(?:select|with|from|values|pivot|unpivot)\b.*|\(.*)")
def _query(warehouse: Warehouse, parts: Parts) -> Outcome:
    return warehouse.query(parts["query"].text)


@form(r"(?P<query>(?:describe|summarize)\b.*)")
def _describe(warehouse: Warehouse, parts: Parts) -> Outcome:
    return warehouse.query(f"FROM {subquery(parts['query'].text)}")


@form(r"(?:begin|commit|end|checkpoint|analyze|vacuum|create schema|create index|drop index)\b.*")
def _needless(warehouse: Warehouse, parts: Parts) -> Outcome:
    """These change no result. A namespace is made with its first table."""
    return None


@form(r"explain\b(?P<query>.*)")
def _explain(warehouse: Warehouse, parts: Parts) -> Outcome:
    warehouse.columns_of_query(parts["query"].text)
    return None


@form(
    rf"{_CREATE} (?P<temporary>temp|temporary)? table (?P<unless>if not exists)? {_TABLE} "
    r"(?:as\b(?P<query>.*)|(?P<columns>\(_*\)))"
)
def _create_table(warehouse: Warehouse, parts: Parts) -> Outcome:
    name = parts["table"].name
    query = parts["query"].text if "query" in parts else _no_rows(parts["columns"])
    if "temporary" in parts:
        warehouse.temporary[name.lower()] = warehouse.query(query)
        return None
    if (found := warehouse.find(name)) and "replace" not in parts:
        if "unless" in parts:
            return None
        raise floeline.InputError("config", f"{found.name} exists already")
    return warehouse.write(found.name if found else name, query, overwrite=True)


@form(rf"{_CREATE} view (?P<unless>if not exists)? {_TABLE} as\b(?P<query>.*)")
def _create_view(warehouse: Warehouse, parts: Parts) -> Outcome:
    name = parts["table"].name
    if "unless" not in parts or not warehouse.find(name):
        warehouse.create_view(name, parts["query"].text)
    return None


@form(rf"drop (?:table|view) (?P<optional>if exists)? {_TABLE} (?:cascade|restrict)?")
def _drop(warehouse: Warehouse, parts: Parts) -> Outcome:
    if not warehouse.drop(parts["table"].name) and "optional" not in parts:
        warehouse.table_named(parts["table"].name)
    return None


@form(rf"drop schema (?:if exists)? \b(?P<schema>{NAME})\b (?P<cascade>cascade)?")
def _drop_schema(warehouse: Warehouse, parts: Parts) -> Outcome:
    name = warehouse.namespace(":".join(part.name for part in parts["schema"].split(".")))
    if warehouse.session.tables(name) and "cascade" not in parts:
        raise floeline.InputError("config", f"The schema {name} is not empty", "Add CASCADE to drop its tables.")
    # In order of their names, so a table comes before those that Floeline keeps beside it, which go with it.
    for relation in warehouse.session.tables(name):
        warehouse.drop(relation.name)
    return None


@form(rf"insert into {_TABLE} (?:(?P<by_name>by name)|(?P<names>\(_*\))(?= \S))? (?P<query>\S(?!.*\bon conflict\b).*)")
def _insert(warehouse: Warehouse, parts: Parts) -> Outcome:
    name, query = parts["table"].name, subquery(parts["query"].text)
    is_temporary = name.lower() in warehouse.temporary
    table = name if is_temporary else warehouse.table_named(name)
    columns, given = warehouse.columns_of(table), list(warehouse.columns_of_query(query))
    names = [each.name for each in parts["names"].inside.split(",")] if "names" in parts else list(columns)
    names = given if "by_name" in parts else names
    if len(names) != len(given):
        raise floeline.InputError("config", f"The INSERT has {len(given)} values for {len(names)} columns of {table}")
    select = f"SELECT {casts(columns, dict(zip(names, map(quoted, given), strict=True)))} FROM {query}"
    if is_temporary:
        warehouse.temporary[name.lower()] = warehouse.query(f"FROM {quoted(name)} UNION ALL {select}")
        return None
    return warehouse.write(table, select)


@form(rf"delete from {_TABLE} {_ALIAS} (?:\busing\b(?P<others>.*?))? {_WHERE}")
@form(rf"truncate (?:table\b)? {_TABLE}")
def _delete(warehouse: Warehouse, parts: Parts) -> Outcome:
    table = warehouse.table_named(parts["table"].name)
    return warehouse.write(table, f"FROM {sql_name(table)} LIMIT 0", remove=f"FROM {_passing(table, parts)}")


# IS DISTINCT FROM does not begin a list of other tables.
@form(rf"update {_TABLE} {_ALIAS} set\b(?P<assignments>.*?) (?:(?<!distinct\s)\bfrom\b(?P<others>.*?))? {_WHERE}")
def _update(warehouse: Warehouse, parts: Parts) -> Outcome:
    table = warehouse.table_named(parts["table"].name)
    columns = warehouse.columns_of(table)
    values = {name.lower(): f"{_alias(table, parts)}.{quoted(name)}" for name in columns}
    for assignment in parts["assignments"].split(","):
        name, _, value = assignment.text.partition("=")
        joined = f"SELECT any_value({value}\n) FROM {parts['others'].text} {_where(parts)}" if "others" in parts else ""
        values[Sql.of(name).name.lower()] = f"({joined or value}\n)"
    # The condition is evaluated once, since a second time could choose other rows.
    rows = f"(SELECT {casts(columns, {name: quoted(name) for name in columns})} FROM removed) AS {_alias(table, parts)}"
    return warehouse.write(
        table, f"SELECT {casts(columns, values)} FROM {rows}", remove=f"FROM {_passing(table, parts)}"
    )


@form(rf"{_ALTER} rename to\b(?P<new>.*)")
def _rename(warehouse: Warehouse, parts: Parts) -> Outcome:
    table = warehouse.table_named(parts["table"].name)
    warehouse.session.alter(table, rename_to=f"{table.rpartition('.')[0]}.{parts['new'].name}")
    return None


@form(rf"{_ALTER} rename\b (?:column\b)? (?P<old>\w+) \bto\b (?P<new>\w+)")
def _rename_column(warehouse: Warehouse, parts: Parts) -> Outcome:
    table = warehouse.table_named(parts["table"].name)
    old, new, columns = parts["old"].name, parts["new"].name, warehouse.columns_of(table)
    warehouse.session.alter(table, rename_columns={old: new})
    warehouse.declare_types(table, {new if name.lower() == old.lower() else name: columns[name] for name in columns})
    return None


@form(rf"{_ALTER} drop\b (?:column\b)? (?P<column>\w+) (?:cascade)?")
def _drop_column(warehouse: Warehouse, parts: Parts) -> Outcome:
    warehouse.session.alter(warehouse.table_named(parts["table"].name), drop_columns=[parts["column"].name])
    return None


@form(
    rf"{_ALTER} add\b (?:column\b)? (?P<unless>if not exists)? (?P<column>\w+)\b(?P<type>.+?)"
    r"(?:\bdefault\b(?P<value>.+))?"
)
def _add_column(warehouse: Warehouse, parts: Parts) -> Outcome:
    table, column = warehouse.table_named(parts["table"].name), parts["column"].name
    if column.lower() in map(str.lower, warehouse.columns_of(table)):
        if "unless" in parts:
            return None
        raise floeline.InputError("config", f"{table} has a column {column} already")
    value = parts["value"].text if "value" in parts else "NULL"
    select = f"SELECT *, CAST({value} AS {parts['type'].text}) AS {quoted(column)} FROM {sql_name(table)}"
    if value.upper() == "NULL":
        return warehouse.write(table, f"{select} LIMIT 0", warehouse.columns_of_query(select))
    # The rows that are there get the default. Iceberg's version 2 cannot keep it for later ones.
    return warehouse.write(table, select, overwrite=True)


@form(rf"{_ALTER} alter\b (?:column\b)? (?P<column>\w+) (?:set data)? \btype\b(?P<type>.+)")
def _retype_column(warehouse: Warehouse, parts: Parts) -> Outcome:
    table, column = warehouse.table_named(parts["table"].name), quoted(parts["column"].name)
    select = f"SELECT * REPLACE (CAST({column} AS {parts['type'].text}) AS {column}) FROM {sql_name(table)}"
    return warehouse.write(table, select, overwrite=True)


def _no_rows(definitions: Sql) -> str:
    columns: Columns = {}
    for definition in definitions.inside.split(","):
        parts = definition.match(r"(?P<name>\w+)\b(?P<type>.+?)(?:\bdefault null|(?<!not\s)\bnull)?")
        if parts is None or parts["type"].match(_CONSTRAINED) is not None:
            raise floeline.InputError(
                "unsupported",
                f"Floeline cannot create a column as: {definition.text}",
                "Give only its name and type. Constraints belong in a model's contract or its tests.",
            )
        columns[parts["name"].name] = parts["type"].text
    return f"SELECT {casts(columns, {})} LIMIT 0"


def _alias(table: str, parts: Parts) -> str:
    return parts["alias"].text if "alias" in parts else quoted(table.rpartition(".")[2])


def _where(parts: Parts) -> str:
    return f"WHERE {parts['where'].text}" if "where" in parts else ""


def _passing(table: str, parts: Parts) -> str:
    """What follows FROM, for the rows that an UPDATE or a DELETE changes."""
    where = f"WHERE EXISTS (FROM {parts['others'].text} {_where(parts)})" if "others" in parts else _where(parts)
    return f"{sql_name(table)} AS {_alias(table, parts)} {where}"


class Cursor:
    """As much of Python's database API as dbt uses."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self.outcome: Outcome = None

    def execute(self, sql: str, bindings: Sequence[object] | None = None) -> None:
        if bindings:
            raise floeline.InputError("unsupported", "Floeline's statements take no parameters")
        for statement in Sql.of(sql).split(";"):
            self.outcome = execute(self._warehouse, statement)

    @property
    def description(self) -> list[tuple[str, str]] | None:
        if not isinstance(self.outcome, pa.Table):
            return None
        return [(field.name, str(field.type)) for field in self.outcome.schema]

    def fetchmany(self, size: int | None) -> list[tuple[Any, ...]]:
        if not isinstance(self.outcome, pa.Table):
            return []
        return list(zip(*(column.to_pylist() for column in self.outcome.slice(0, size).columns), strict=True))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.fetchmany(None)

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(iter(self.fetchmany(1)), None)
