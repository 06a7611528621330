"""Steps for tests of a folder of files."""

import itertools
import os
import time

from tests.e2e.steps import write_pipeline

_arrivals = itertools.count()
_LONG_AGO_NS = (int(time.time()) - 86_400) * 10**9


def settle(file):
    """Makes the file the latest to have arrived, and long enough ago that nobody is writing it."""
    arrived_ns = _LONG_AGO_NS + next(_arrivals) * 10**6 + 1
    os.utime(file, ns=(arrived_ns, arrived_ns))
    return file


def put(project, name, text):
    """Writes in/`name`, with a line for each part of `text` between semicolons."""
    return settle(project.write(f"in/{name}", text.replace(";", "\n") + "\n"))


def append(project, name, text):
    with (project.path / "in" / name).open("a") as file:
        file.write(text)
    return project.path / "in" / name


def remove(project, *names):
    for name in names:
        (project.path / "in" / name).unlink()


def from_files(project, source=None, **target):
    """p.yaml, in which the source `f` reads all of in/ into a.t."""
    write_pipeline(project, {"table": "a.t", **target}, sources={"f": {"files": "in/**", **(source or {})}})


def types_of(project, table="a.t"):
    return {field.name: str(field.field_type) for field in project.catalog.load_table(table).schema().fields}
