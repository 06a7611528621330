"""Loads CSV and JSON Lines into a new table, against DuckDB's copy of the same file to Parquet."""

import hashlib
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import CORES, Job, Sample, checked, compare, describe_machine, timed
from bench.project import ZSTD_LEVEL, Project, temporary_project
from bench.workload import cache_folder, connect, literal

TABLE = "shop.orders"
SAMPLE_ROWS = 20_000
# The format of COPY that writes each kind of file, and the function that reads it.
FORMATS = {"csv": ("csv", "read_csv"), "jsonl": ("json", "read_json")}
COLUMNS = {
    "order_id": "1000000 + i",
    "reference": "left(md5(i::VARCHAR), 16)",
    "ordered_at": "TIMESTAMP '2025-01-01' + to_seconds(i + (hash(i, 1) % 600)::BIGINT)",
    "customer_id": "(hash(i, 2) % 2000000)::BIGINT",
    "email": "format('user{}@example{}.com', hash(i, 2) % 2000000, hash(i, 2) % 40)",
    "city": "['Berlin', 'São Paulo', 'New York', 'Lagos', 'Zürich', 'Osaka', 'Leeds'][(hash(i, 3) % 7)::INT + 1]",
    "status": "['placed', 'paid', 'shipped', 'returned'][(hash(i, 4) % 4)::INT + 1]",
    "quantity": "(hash(i, 5) % 12 + 1)::BIGINT",
    "price": "(hash(i, 6) % 100000)::DOUBLE / 100",
    "discount": "CASE WHEN hash(i, 7) % 4 = 0 THEN (hash(i, 8) % 50)::DOUBLE / 100 END",
    "is_gift": "hash(i, 9) % 10 = 0",
    "ships_on": "DATE '2025-01-01' + (i // 86400 + hash(i, 10) % 9)::INT",
    "note": """CASE hash(i, 11) % 10
        WHEN 0 THEN format('Ring twice, then leave it at "door {}"', hash(i, 12) % 90)
        WHEN 1 THEN NULL
        WHEN 2 THEN format('Size {}, colour {}, as in the catalogue', hash(i, 12) % 50, hash(i, 13) % 300)
        ELSE format('item {} from shelf {}', hash(i, 12) % 50000, hash(i, 13) % 3000) END""",
}


def _write(file: Path, rows: int) -> None:
    selection = ", ".join(f"{expression} AS {name}" for name, expression in COLUMNS.items())
    query = f"SELECT {selection} FROM range({rows}) numbers(i)"
    with connect() as database:
        database.execute(f"COPY ({query}) TO {literal(file)} (FORMAT {FORMATS[file.suffix[1:]][0]})")


def text_file(extension: str, size_bytes: int) -> Path:
    """A cached file of about that size."""
    recipe = hashlib.sha256(repr(COLUMNS).encode()).hexdigest()[:12]
    file = cache_folder() / f"orders-{size_bytes}-{recipe}.{extension}"
    if not file.exists():
        print(f"Writing {file}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Path(scratch, file.name)
            _write(draft, SAMPLE_ROWS)
            _write(draft, size_bytes * SAMPLE_ROWS // draft.stat().st_size)
            draft.rename(file)
    return file


def _load(project: Project, file: Path) -> Sample:
    return project.run_from_saved("load", TABLE, file)


def _copy(file: Path, copy: Path) -> Sample:
    copy.unlink(missing_ok=True)
    os.sync()
    rows = f"FROM {FORMATS[file.suffix[1:]][1]}({literal(file)})"
    statement = f"COPY ({rows}) TO {literal(copy)} (COMPRESSION zstd, COMPRESSION_LEVEL {ZSTD_LEVEL})"
    with connect() as database:
        database.execute(f"SET threads = {CORES}")

        def job() -> None:
            database.execute(statement)

        return timed(job)


def _require_same_rows(project: Project, copy: Path) -> None:
    stored = [Path(task.file.file_path.removeprefix("file://")) for task in project.table(TABLE).scan().plan_files()]
    summary = f"SELECT count(*), sum(hash({', '.join(COLUMNS)})) FROM read_parquet(?)"
    with connect() as database:
        ours, theirs = (database.execute(summary, [list(map(str, files))]).fetchall() for files in (stored, [copy]))
    if ours != theirs:
        sys.exit(f"bench: the table's rows differ from DuckDB's: {ours} against {theirs}")
    sizes = (sum(file.stat().st_size for file in files) / 1e6 for files in (stored, [copy]))
    print("  the rows are the same: {:,.0f} MB of Parquet, against DuckDB's {:,.0f} MB".format(*sizes))


def main(size_bytes: int, repetitions: int, *, only_prepares: bool) -> None:
    files = {extension: text_file(extension, size_bytes) for extension in FORMATS}
    if only_prepares:
        return
    print(describe_machine())
    for extension, file in files.items():
        print(f"\ntext-files: {file.stat().st_size / 1e6:,.0f} MB of {extension.upper()} in {len(COLUMNS)} columns")
        with temporary_project() as project:
            copy = project.path / "copy.parquet"
            project.save()
            jobs: dict[str, Job] = {
                "Floeline": partial(_load, project, file),
                "DuckDB": checked(partial(_copy, file, copy), partial(_require_same_rows, project, copy)),
            }
            ours, theirs = compare(jobs, repetitions)
        print(f"  Floeline takes {ours.seconds / theirs.seconds:.2f} times DuckDB's time")
