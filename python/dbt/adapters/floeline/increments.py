"""dbt's incremental strategies and snapshots, each as one write. The meanings are dbt-duckdb's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import floeline
from dbt.adapters.floeline.sql_text import column_named, literal, quoted, subquery
from dbt.adapters.floeline.warehouse import Columns, Warehouse, casts, sql_name

SOURCE, DEST = "DBT_INTERNAL_SOURCE", "DBT_INTERNAL_DEST"
HELD = "floeline_incoming"


def as_list(value: str | Sequence[str] | None) -> list[str]:
    return [value] if value and isinstance(value, str) else list(value or [])


def all_of(conditions: str | Sequence[str] | None) -> str:
    return " AND ".join(f"({condition}\n)" for condition in as_list(conditions)) or "true"


@dataclass
class Increment:
    """A model's new rows, on their way into its table."""

    warehouse: Warehouse
    table: str
    select: str
    config: Mapping[str, Any]
    given: list[str]
    """The columns that are taken from the model."""
    options: dict[str, Any]

    def __post_init__(self) -> None:
        self.columns: Columns = self.warehouse.columns_of(self.table)
        self.predicates = as_list(self.config.get("predicates") or self.config.get("incremental_predicates"))

    def append(self) -> floeline.Result:
        return self._write(self._fitted(subquery(self.select)))

    def delete_insert(self) -> floeline.Result:
        key = self.config.get("unique_key")
        if not key:
            return self.append()
        names = [column_named(part) for part in as_list(key)]
        if all(names) and not self.predicates:
            return self._write(self._fitted(subquery(self.select)), key=self._stored_names(as_list(key)))
        # The rows are held, since a second evaluation of the model could give others.
        self.warehouse.temporary[HELD] = self.warehouse.query(self.select)
        alias = quoted(self.table.rpartition(".")[2]) if isinstance(key, str) else "DBT_INCREMENTAL_TARGET"
        terms = ", ".join(as_list(key))
        present = "" if isinstance(key, str) else f" WHERE {all_of([f'{part} IS NOT NULL' for part in key])}"
        matches = f"({terms}) IN (SELECT ({terms}) FROM {HELD}{present})"
        remove = f"FROM {sql_name(self.table)} AS {alias} WHERE {matches} AND {all_of(self.predicates)}"
        return self._write(self._fitted(HELD), remove=remove)

    def microbatch(self, start: object, end: object) -> floeline.Result:
        time = self.config["event_time"]
        in_batch = f"{time} >= {literal(str(start))} AND {time} < {literal(str(end))}"
        remove = f"FROM {sql_name(self.table)} WHERE {in_batch} AND {all_of(self.predicates)}"
        return self._write(self._fitted(f"{subquery(self.select)} WHERE {in_batch}"), remove=remove)

    def merge(self) -> floeline.Result:
        key = self._stored_names(as_list(self.config.get("merge_on_using_columns") or self.config.get("unique_key")))
        if not key:
            return self._write(self._inserts(subquery(self.select), "true"))
        on = all_of([f"{SOURCE}.{quoted(name)} = {DEST}.{quoted(name)}" for name in key] + self.predicates)
        inserts = self._inserts("incoming", f"NOT EXISTS (FROM stored AS {DEST} WHERE {on})")
        return self._write(self.select, key=key, merge=f"({self._updates(on)}) UNION ALL ({inserts})")

    def snapshot(self, scd_id: str, valid_to: str) -> floeline.Result:
        """The select is dbt's staging query, with `dbt_change_type`."""
        current = self.config.get("dbt_valid_to_current")
        is_open = f"stored.{valid_to} IS NULL" + (f" OR stored.{valid_to} = {current}" if current else "")
        values = {name.lower(): f"stored.{quoted(name)}" for name in self.columns}
        values[self._stored_names([valid_to])[0].lower()] = (
            f"CASE WHEN ({is_open}) AND closing.{scd_id} IS NOT NULL THEN closing.{valid_to} ELSE stored.{valid_to} END"
        )
        closing = f"SELECT {scd_id}, min({valid_to}) AS {valid_to} FROM incoming WHERE dbt_change_type <> 'insert'"
        kept = f"SELECT {casts(self.columns, values)} FROM stored LEFT JOIN ({closing} GROUP BY ALL) AS closing"
        added = self._fitted("incoming WHERE dbt_change_type = 'insert'")
        merge = f"{kept} ON stored.{scd_id} = closing.{scd_id} UNION ALL {added}"
        return self._write(self.select, key=self._stored_names([scd_id]), merge=merge)

    def _write(self, select: str, **how: Any) -> floeline.Result:
        return self.warehouse.write(self.table, select, **how, **self.options)

    def _fitted(self, source: str) -> str:
        return f"SELECT {casts(self.columns, {name: quoted(name) for name in self.given})} FROM {source}"

    def _stored_names(self, texts: Sequence[str]) -> list[str]:
        stored = {name.lower(): name for name in self.columns}
        names = [column_named(text) or text for text in texts]
        return [stored.get(name.lower(), name) for name in names]

    def _clauses(self, kind: str, usual: dict[str, Any]) -> list[dict[str, Any]]:
        clauses: list[dict[str, Any]] = (self.config.get("merge_clauses") or {}).get(kind, [usual])
        for clause in clauses:
            if str(clause.get("by")).lower() == "source" or clause.get("mode") == "by_position":
                raise floeline.InputError(
                    "unsupported",
                    "Floeline's merge has no clauses by source or by position",
                    "To mirror a query, make the model a table, which is kept incrementally too.",
                )
        return clauses

    def _updates(self, on: str) -> str:
        """What becomes of each stored row."""
        update = {
            "include": self.config.get("merge_update_columns"),
            "exclude": self.config.get("merge_exclude_columns"),
            "set_expressions": self.config.get("merge_update_set_expressions"),
        }
        usual = {"action": "update", "condition": self.config.get("merge_update_condition"), "update": update}
        clauses = self._clauses("when_matched", usual)
        values = {}
        for name in self.columns:
            stays = f"{DEST}.{quoted(name)}"
            results = (f"CAST({self._updated(clause, name) or stays} AS {self.columns[name]})" for clause in clauses)
            values[name] = f"CASE WHEN {SOURCE}.floeline_matched IS NULL THEN {stays} {_arms(clauses, results)}"
            values[name] += f" ELSE {stays} END"
        is_kept = _arms(clauses, (_outcome(clause, clause["action"] != "delete") for clause in clauses))
        ambiguous = literal(f"Several of the model's rows match one row of {self.table}. Make its unique_key unique")
        return (
            f"SELECT {casts(self.columns, values)} "
            f"FROM (SELECT *, row_number() OVER () AS floeline_row FROM stored) AS {DEST} "
            f"LEFT JOIN (SELECT *, true AS floeline_matched FROM incoming) AS {SOURCE} ON {on} "
            f"QUALIFY CASE WHEN count(*) OVER (PARTITION BY {DEST}.floeline_row) > 1 THEN error({ambiguous}) "
            f"WHEN {SOURCE}.floeline_matched IS NULL THEN true {is_kept} ELSE true END"
        )

    def _updated(self, clause: Mapping[str, Any], name: str) -> str | None:
        if clause["action"] != "update":
            return None
        update = clause.get("update") or {}
        include, exclude = (self._stored_names(as_list(update.get(key))) for key in ("include", "exclude"))
        if include and exclude:
            raise floeline.InputError(
                "config", "Model cannot specify merge_update_columns and merge_exclude_columns", "Keep one of them."
            )
        expressions = update.get("set_expressions") or {}
        if own := dict(zip(self._stored_names(list(expressions)), expressions.values(), strict=True)).get(name):
            return f"({own}\n)"
        is_updated = name in (include or self._stored_names(list(map(quoted, self.given)))) and name not in exclude
        return f"{SOURCE}.{quoted(name)}" if is_updated else None

    def _inserts(self, source: str, unmatched: str) -> str:
        usual = {"action": "insert", "condition": self.config.get("merge_insert_condition")}
        clauses = self._clauses("when_not_matched", usual)
        selects = []
        for place, clause in enumerate(clauses):
            explicit = clause.get("insert") or {}
            values = dict(zip(self._stored_names(explicit.get("columns", [])), explicit.get("values", []), strict=True))
            values = values or {name: f"{SOURCE}.{quoted(name)}" for name in self.given}
            applies = (_outcome(each, each is clause and each["action"] == "insert") for each in clauses[: place + 1])
            selects.append(
                f"SELECT {casts(self.columns, values)} FROM {source} AS {SOURCE} "
                f"WHERE CASE WHEN NOT {unmatched} THEN false {_arms(clauses[: place + 1], applies)} END"
            )
        return " UNION ALL ".join(selects) or f"SELECT {casts(self.columns, {})} LIMIT 0"


def _arms(clauses: Sequence[Mapping[str, Any]], results: Iterator[str]) -> str:
    return " ".join(
        f"WHEN {all_of(clause.get('condition'))} THEN {result}" for clause, result in zip(clauses, results, strict=True)
    )


def _outcome(clause: Mapping[str, Any], otherwise: bool) -> str:
    if clause["action"] == "error":
        return f"error({literal(clause.get('error_message') or 'A row met a merge clause whose action is error')})"
    return str(otherwise).lower()
