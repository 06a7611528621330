from dataclasses import dataclass

from dbt.adapters.duckdb.relation import DuckDBRelation

DEFAULT_DATABASE = "floeline"


@dataclass(frozen=True, eq=False, repr=False)
class FloelineRelation(DuckDBRelation):
    def render(self) -> str:
        """Without the default database, so that a compiled model is a query for `floeline sql`."""
        is_implied = self.database == DEFAULT_DATABASE and self.schema and self.include_policy.schema
        return str(DuckDBRelation.render(self.include(database=False) if is_implied else self))
