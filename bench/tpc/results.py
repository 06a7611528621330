"""What is measured of a query."""

from dataclasses import dataclass, field

from bench.measure import Series
from bench.tpc.data import Refresh

UNTOUCHED = "untouched"


@dataclass
class Run(Series):
    """Repetitions of one run of a pipeline. The `failure` is Floeline's error."""

    strategy: str = ""
    reason: str = ""
    # What is wrong with the target's rows afterwards.
    fault: str = ""


@dataclass
class Refreshed:
    run: Run
    # `run --full` in its place.
    full: Run

    @property
    def byte_share(self) -> float:
        return self.run.data_bytes_read / max(self.full.data_bytes_read, 1)


@dataclass
class Results:
    """By the names of queries."""

    duckdb: dict[str, Series] = field(default_factory=dict)
    first: dict[str, Run] = field(default_factory=dict)
    refreshes: dict[Refresh, dict[str, Refreshed]] = field(default_factory=dict)

    def touched(self, refresh: Refresh) -> dict[str, Refreshed]:
        """The queries that ran, and read a table that changed."""
        return {
            name: each
            for name, each in self.refreshes[refresh].items()
            if each.run.strategy != UNTOUCHED and not each.run.failure and not each.full.failure
        }

    @property
    def are_right(self) -> bool:
        later = [run for some in self.refreshes.values() for each in some.values() for run in (each.run, each.full)]
        return not any(run.failure or run.fault for run in [*self.first.values(), *later])
