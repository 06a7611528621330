"""Ways to lose a target's delta state. None may cost more than one recompute."""

from pathlib import Path

import pyarrow as pa


def state_of(target):
    return f"{target}__state"


def forbid(project, target):
    """Takes the name for another table, which leaves the target to go by scope."""
    project.catalog.create_namespace_if_not_exists(target.split(".")[0])
    project.catalog.create_table_if_not_exists(state_of(target), pa.schema([("other", pa.int64())]))


def drop(project, name):
    project.catalog.drop_table(name)


def delete_rows(project, name):
    project.catalog.load_table(name).delete()


def delete_half_of_rows(project, name):
    table = project.catalog.load_table(name)
    rows = table.scan().to_arrow()
    table.overwrite(rows.slice(0, len(rows) // 2))


def data_files(project, name):
    """Oldest first."""
    tasks = project.catalog.load_table(name).scan().plan_files()
    paths = [Path(task.file.file_path.removeprefix("file:")) for task in tasks]
    return sorted(filter(Path.exists, paths), key=lambda path: path.stat().st_mtime_ns)


def remove_oldest_file(project, name):
    for path in data_files(project, name)[:1]:
        path.unlink()


def remove_newest_file(project, name):
    for path in data_files(project, name)[-1:]:
        path.unlink()
