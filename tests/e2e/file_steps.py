"""Steps for tests of a folder of files."""

import itertools
import os
import time

import pytest

from tests.e2e.steps import run, write_pipeline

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


def take(project, how, *flags, expect=0, **target):
    """Takes all of in/ into a.t, by a pipeline or as a shell would give the files to `load`."""
    if how == "load":
        paths = sorted(str(path.relative_to(project.path)) for path in (project.path / "in").iterdir())
        keys = [word for key, value in target.items() for word in (f"--{key.replace('_', '-')}", value)]
        return project.run("load", "a.t", *paths, "--json", *keys, *flags, expect=expect)
    from_files(project, **target)
    return run(project, *flags, expect=expect)


both_ways = pytest.mark.parametrize("how", ["run", "load"])


def assert_numbers(project, numbers):
    assert sorted(row["n"] for row in project.rows("a.t")) == numbers
