"""Data that is derived from the videos, and cached beside them."""

import hashlib
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import verify
from bench.workload import BASE_FILES, Workload, connect, literal

FEW_CHANGES = 1000
# The wide table has this many times fewer rows.
WIDE_SHRINK = 25
PARAGRAPHS = 65_536
PARAGRAPHS_PER_ROW = 8
WORDS_PER_PARAGRAPH = 56
DAYS = 30
# Thirty merges and their compactions would take too long at full size.
DAILY_SHRINK = 10
SCALE = 10


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _write(file: Path, query: str, row_group_rows: int = 122_880) -> Path:
    if not file.exists():
        print(f"Writing {file}", file=sys.stderr)
        file.parent.mkdir(exist_ok=True)
        draft = file.with_suffix(".draft")
        options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {row_group_rows}"
        with connect() as database:
            database.execute(f"COPY ({query}) TO {literal(draft)} ({options})")
        draft.rename(file)
    return file


def _derive(workload: Workload, name: str, query: str) -> Path:
    return _write(workload.folder / f"{name}-{_digest(query)}.parquet", query)


def read(files: Sequence[Path]) -> str:
    return f"FROM read_parquet([{', '.join(map(literal, files))}])"


def expected(workload: Workload, query: str) -> verify.Fingerprint:
    """The rows of a query that reads nothing but cached files."""
    file = workload.folder / f"fingerprint-{_digest(query + verify.row_hash(['a', 'b']))}.json"
    if not file.exists():
        file.write_text(json.dumps(verify.of_query(query)))
    return verify.Fingerprint(*json.loads(file.read_text()))


def merged(workload: Workload, *changes: Path) -> verify.Fingerprint:
    """The base, with each file of changes upserted in turn."""
    if len(changes) == 1:
        return expected(workload, workload.after(changes[0]))
    latest = f"""
        SELECT * EXCLUDE (place) FROM (SELECT *, file_index AS place {read(changes)})
        QUALIFY row_number() OVER (PARTITION BY video_id ORDER BY place DESC) = 1"""
    kept = f"FROM ({read(workload.base)}) ANTI JOIN ({read(changes)}) USING (video_id)"
    return expected(workload, f"{kept} UNION ALL ({latest})")


def few_changes(workload: Workload, count: int = FEW_CHANGES) -> Path:
    # The day's changes are shuffled, so these are spread as widely.
    return _derive(workload, "few", f"{read([workload.changes])} LIMIT {count}")


def few_updates(workload: Workload) -> Path:
    """Of videos in the base, which were all published before the first new one."""
    before_new = f"published_at < (SELECT max(published_at) {read(workload.base[-1:])})"
    return _derive(workload, "updates", f"{read([workload.changes])} WHERE {before_new} LIMIT {FEW_CHANGES}")


def wide(workload: Workload) -> Workload:
    """Fewer videos, each with a transcript that brings its row to 2.8 KB."""
    narrow = Workload.cached(workload.rows // WIDE_SHRINK)
    count = min(PARAGRAPHS, narrow.rows)
    # Words with the skew of a language, so that the text compresses about as prose does.
    paragraphs = _derive(
        narrow,
        "paragraphs",
        f"""SELECT i // {WORDS_PER_PARAGRAPH} AS number,
              string_agg(left(to_base64(unhex(md5(word::VARCHAR))), 2 + word % 7), ' ' ORDER BY i) AS text
            FROM (SELECT range AS i, pow(20000, hash(range) % 100000 / 100000)::INT AS word
                  FROM range({count * WORDS_PER_PARAGRAPH}))
            GROUP BY ALL""",
    )
    places = range(PARAGRAPHS_PER_ROW)
    text = f"concat_ws(' ', {', '.join(f'p{n}.text' for n in places)})"
    joins = " ".join(
        f"JOIN {literal(paragraphs)} p{n} ON p{n}.number = (hash(video_id || '/{n}') % {count})::BIGINT" for n in places
    )
    result = Workload(narrow.rows, narrow.folder / f"wide-{_digest(text + joins)}")
    for source, file in zip([*narrow.base, narrow.changes], [*result.base, result.changes], strict=True):
        _write(file, f"SELECT v.*, {text} AS transcript FROM {literal(source)} v {joins}", row_group_rows=8192)
    return result


def _updates(files: Sequence[Path], day: int) -> str:
    counters = f"views + {day} AS views, updated_at + to_days({day}) AS updated_at"
    return f"SELECT * REPLACE ({counters}) {read(files)} WHERE hash(video_id || '/{day}') % 1000 < 72"


def days(workload: Workload) -> tuple[Workload, list[Path]]:
    """A smaller table and a month of changes to it. Each day has the shape of the first, but other rows."""
    small = Workload.cached(workload.rows // DAILY_SHRINK)
    files = []
    for day in range(1, DAYS + 1):
        new_id = f"left(to_base64(unhex(md5(video_id || '/{day}'))), 11)"
        inserts = f"""
            SELECT * REPLACE ({new_id} AS video_id) {read(small.base[-1:])}
            ORDER BY published_at DESC LIMIT {small.rows * 8 // 1000}"""
        query = f"FROM ({_updates(small.base, day)} UNION ALL ({inserts})) ORDER BY hash(video_id)"
        files.append(_derive(small, f"day-{day:02}", query))
    return small, files


def scaled(workload: Workload) -> tuple[Workload, Path]:
    """A table of ten times the size, and a second day's updates to its newest quarter."""
    large = Workload.cached(workload.rows * SCALE)
    return large, _derive(large, "second-day", _updates(large.base[-BASE_FILES // 4 :], day=2))


@dataclass(frozen=True)
class LongKeys:
    """Rows with keys of 64 bytes, of which equality deletes remove four in five."""

    rows: Path
    deleted_keys: str
    left: verify.Fingerprint


def long_keys(workload: Workload) -> LongKeys:
    query = f"SELECT sha256(range::VARCHAR) AS key, range AS number FROM range({workload.rows})"
    rows = _derive(workload, "long-keys", query)
    left = expected(workload, f"{read([rows])} WHERE number % 5 = 0")
    return LongKeys(rows, f"SELECT key {read([rows])} WHERE number % 5 != 0", left)


def prepare(workload: Workload, names: Sequence[str]) -> None:
    """Fills the cache, so that the named benchmarks spend their time measuring."""
    merged(workload, workload.changes)
    if "small" in names:
        merged(workload, few_changes(workload))
    if "wide" in names:
        merged(table := wide(workload), table.changes)
    if "daily" in names:
        table, files = days(workload)
        merged(table, *files)
    if "scale" in names:
        table, second_day = scaled(workload)
        merged(table, table.changes)
        merged(table, table.changes, second_day)
        for owner, inputs in ((workload, workload.base), (table, table.base), (table, [table.changes])):
            expected(owner, read(inputs))
    if {"scale", "equality-deletes"} & set(names):
        long_keys(workload)
