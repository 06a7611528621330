"""A project that keeps a suite's loaded tables from one benchmark to the next, and can go back to named states."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.project import Project
from bench.tpc.data import Dataset

LOADED = "loaded"


def _link_or_copy(source: str, destination: str) -> None:
    # Iceberg's files never change, but the catalog does.
    (shutil.copy if Path(source).name.startswith("catalog.db") else os.link)(source, destination)


def _replace(destination: Path, source: Path) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, copy_function=_link_or_copy)


class LastingProject(Project):
    def save_as(self, state: str) -> None:
        _replace(self.path / "states" / state, self.warehouse)

    def go_to(self, state: str) -> None:
        _replace(self.warehouse, self.path / "states" / state)


@contextmanager
def loaded_project(dataset: Dataset, *, reloads: bool) -> Iterator[LastingProject]:
    """Always in one folder, since tables name their files by whole paths. So one benchmark uses it at a time."""
    project = LastingProject(dataset.folder / "project")
    complete = project.path / ".complete"
    with (dataset.folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if reloads or not complete.exists():
            shutil.rmtree(project.path, ignore_errors=True)
            project.path.mkdir()
            project.configure()
            seconds = sum(project.run(*load).seconds for load in dataset.base_loads())
            print(f"Loading the tables took {seconds:.1f} s")
            project.save_as(LOADED)
            complete.touch()
        yield project
