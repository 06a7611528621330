"""Stands in for the transaction in which dbt builds a model, as far as the model's own relation goes.

Hooks and changes of schema are commits of their own. If the model then fails, one more commit undoes them.
"""

from __future__ import annotations

import floeline
from dbt.adapters.floeline.sql_text import quoted
from dbt.adapters.floeline.warehouse import BACKUP_SUFFIX, Warehouse, casts


class SavedView:
    def __init__(self, warehouse: Warehouse, name: str) -> None:
        self._warehouse, self.name = warehouse, name
        self._query = warehouse.session.view_query(name)

    def restore(self) -> None:
        if self._query is None:
            return
        if (found := self._warehouse.find(self.name)) and not found.is_view:
            self._warehouse.drop(self.name)
        self._warehouse.create_view(self.name, self._query)

    def release(self) -> None:
        pass


class SavedTable:
    def __init__(self, warehouse: Warehouse, name: str) -> None:
        self._warehouse, self.name = warehouse, name
        self._snapshot, self._columns = self._head(), warehouse.columns_of(name)

    def restore(self) -> None:
        warehouse = self._warehouse
        if backup := warehouse.find(self.name + BACKUP_SUFFIX):
            warehouse.drop(self.name)
            warehouse.session.alter(backup.name, rename_to=self.name)
        found = warehouse.find(self.name)
        if found is None or found.is_view:
            return
        if self._head() == self._snapshot and warehouse.columns_of(self.name) == self._columns:
            return
        if self._snapshot is None:
            warehouse.write(self.name, f"SELECT {casts(self._columns, {})} LIMIT 0", overwrite=True)
            return
        earlier = {"earlier": f"{self.name}@{self._snapshot}"}
        names = set(warehouse.session.sql("FROM earlier LIMIT 0", tables=earlier).read_all().column_names)
        if names - self._columns.keys() and self._columns.keys() - names:
            raise floeline.InputError(
                "config", f"Its earlier rows are in the snapshot {self._snapshot}, under other names for their columns"
            )
        values = {name: quoted(name) for name in self._columns if name in names}
        select = f"SELECT {casts(self._columns, values)} FROM earlier"
        warehouse.write(self.name, select, overwrite=True, tables=earlier, columns=self._columns)

    def release(self) -> None:
        self._warehouse.drop(self.name + BACKUP_SUFFIX)

    def _head(self) -> str | None:
        snapshots = self._warehouse.session.history(self.name).read_all().to_pylist()
        return next((each["snapshot_id"] for each in snapshots if "branch main" in _notes_of(each)), None)


def _notes_of(snapshot: dict[str, str | None]) -> list[str]:
    return (snapshot["note"] or "").split(", ")


Savepoint = SavedView | SavedTable


def savepoint_of(warehouse: Warehouse, name: str) -> Savepoint | None:
    found = warehouse.find(name)
    return found and (SavedView if found.is_view else SavedTable)(warehouse, found.name)
