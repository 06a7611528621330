"""Ways to lose a target's delta state. None may cost more than one recompute."""

from pathlib import Path


def state_of(target):
    return f"{target}__state"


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
