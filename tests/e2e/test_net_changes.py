"""The rows at one snapshot, plus the net changes to another, are the rows there."""

import ctypes
import json
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.transforms import IdentityTransform, TruncateTransform
from pyiceberg.types import LongType, StringType

from tests.support.net_changes import ADDITIONS, REMOVALS, History, assert_net_changes, rows_of_kind
from tests.support.pipelines import Source, expire, roll_back, seeds
from tests.support.rows import assert_same_rows, multiset

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

TABLE = "raw.t"


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.needs_history
def test_histories_written_by_floeline(project, version, mode, seed):
    random = Random(f"{version} {mode} {seed}")
    source = Source(project, TABLE, "id", "part", ("note", pa.string()))
    layout = ["--format-version", version, "--property", f"write.merge.mode={mode}", "--partition-by", "part"]
    history = History(project, TABLE)
    for step in range(6):
        write = "upsert" if step == 0 else random.choice(["upsert", "upsert", "sync"])
        ids = random.sample(range(14), 10 if step == 0 or write == "sync" else 4)
        rows = source.arrow([(key, random.choice([0, 0, 1, None]), random.choice(["a", None])) for key in ids])
        if step >= 4:
            rows = rows.append_column("extra", pa.array([random.choice([None, 1]) for _ in ids], pa.int64()))
        file = project.write("rows.parquet", rows)
        project.run("load", TABLE, file, "--identifier", "id", "--write", write, *(layout if step == 0 else []))
        history.record()
    history.check_pairs(random, 3, ["id"])


def change_rows(random, table):
    schema = table.schema().as_arrow()
    values = {True: ["a", "b", None], False: [1, 2, 3, None]}
    rows = [
        {field.name: random.choice(values[field.type not in (pa.int32(), pa.int64())]) for field in schema}
        for _ in range(4)
    ]
    rows = pa.Table.from_pylist(rows + rows[:2], schema)
    condition = random.choice(["id = 1", "id > 2", "id IS NULL", "part = 2"])
    match random.choice(["append", "append", "overwrite", "delete"]) if table.snapshots() else "append":
        case "append":
            table.append(rows)
        case "overwrite":
            table.overwrite(rows, condition)
        case "delete":
            table.delete(condition)


def change_layout(table, step):
    match step:
        case 1:
            table.update_spec().add_field("part", IdentityTransform()).commit()
        case 3:
            table.update_schema().rename_column("note", "title").commit()
            table.update_schema().add_column("note", StringType()).commit()
        case 5:
            table.update_schema().delete_column("title").commit()
        case 7:
            table.update_spec().add_field("note", TruncateTransform(1), "initial").commit()


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.needs_history
def test_histories_written_by_pyiceberg(project, seed):
    random = Random(seed)
    source = Source(project, TABLE, "id", "part", ("note", pa.string()))
    history = History(project, TABLE)
    for step in range(10):
        change_layout(source.table, step)
        if step == 6:
            roll_back(project, TABLE, random.choice(history.surviving()))
        change_rows(random, source.table)
        history.record()
    history.check_pairs(random, 3, ["id"])

    snapshots = history.surviving()
    expire(project, TABLE, keep=random.sample(snapshots[:-1], min(3, len(snapshots) - 1)))
    history.check_pairs(random, 1)


@pytest.mark.needs_history
def test_duplicates_cancel_one_for_one_and_null_equals_null(project):
    source = Source(project, TABLE, "id", "v").append(*[(1, None)] * 3, (None, None), (None, 1), (2, 2))
    start = source.head
    source.overwrite((1, None), (None, None), (None, 2), *[(2, 2)] * 3)
    changes = [tuple(row.values()) for row in project.changes(TABLE, "--from", start, "--identifier", "id")]
    assert_same_rows(
        changes,
        [*[(1, None, "DELETE"), (2, 2, "INSERT")] * 2, (None, 1, "UPDATE_BEFORE"), (None, 2, "UPDATE_AFTER")],
    )


@pytest.mark.needs_history
def test_rows_cancel_across_a_promotion(project):
    source = Source(project, TABLE, ("id", pa.int32())).append((1,), (2,))
    start = source.head
    source.table.update_schema().update_column("id", LongType()).commit()
    Source(project, TABLE, "id").overwrite((1,), (2**40,))
    expected = [{"id": 2, "_change_type": "DELETE"}, {"id": 2**40, "_change_type": "INSERT"}]
    assert_same_rows(project.changes(TABLE, "--from", start), expected)


@pytest.mark.no_cross_check
@pytest.mark.needs_history
def test_a_change_set_larger_than_memory(project):
    count = 300_000

    def rows(first, version):
        ids = pa.array(range(first, first + count))
        versions = pc.if_else(pc.equal(pc.bit_wise_and(ids, 3), 0), 0, version)
        return pa.table({"id": ids, "v": versions, "text": pc.utf8_lpad(ids.cast(pa.string()), 80)})

    source = Source(project, TABLE, "id", "v", ("text", pa.string()))
    source.table.append(rows(0, 1))
    start = source.head
    source.table.overwrite(rows(1000, 2))

    changes = project.arrow("changes", TABLE, "--from", start, "--identifier", "id", "--memory-limit", "16MB")
    assert changes.nbytes > 2 * 16 * 2**20
    updated = [key for key in range(1000, count) if key % 4]
    for kind, ids, versions in [
        ("DELETE", range(1000), {0, 1}),
        ("UPDATE_BEFORE", updated, {1}),
        ("UPDATE_AFTER", updated, {2}),
        ("INSERT", range(count, count + 1000), {0, 2}),
    ]:
        found = changes.filter(pc.field("_change_type") == kind).sort_by("id")
        assert found["id"].to_pylist() == list(ids)
        assert set(found["v"].unique().to_pylist()) == versions
        assert pc.utf8_ltrim_whitespace(found["text"]).cast(pa.int64()) == found["id"]


def check_corpus_table(project, corpus, entry):
    file = corpus / entry["metadata"]
    metadata = json.loads(file.read_text())
    table = [file, *(f"--map-path={prefix}={corpus / entry['name']}" for prefix in entry["path_prefixes"])]
    schemas = {schema["schema-id"]: schema["fields"] for schema in metadata["schemas"]}
    snapshots = sorted(metadata["snapshots"], key=lambda snapshot: snapshot["timestamp-ms"])
    for snapshot in snapshots:
        # One writer made its ids unsigned, and Floeline shows the signed one with the same bits.
        snapshot["snapshot-id"] = ctypes.c_int64(snapshot["snapshot-id"]).value
    if len(seeds()) == 1 and len(snapshots) > 2:
        snapshots = [snapshots[len(snapshots) // 2 - 1], snapshots[-1]]

    def fields_at(snapshot):
        return schemas[snapshot.get("schema-id", metadata["current-schema-id"])]

    rows = {each["snapshot-id"]: project.scan(*table, "--snapshot", each["snapshot-id"]) for each in snapshots}
    for snapshot, found in rows.items():
        assert len(found) == entry.get("snapshot_rows", {}).get(str(snapshot), len(found))

    for start, end in zip(snapshots, snapshots[1:] + snapshots[:1], strict=True):
        before, after = rows[start["snapshot-id"]], rows[end["snapshot-id"]]
        changes = project.changes(*table, "--from", start["snapshot-id"], "--to", end["snapshot-id"])
        if fields_at(start) == fields_at(end):
            ids = {schema["schema-id"]: schema.get("identifier-field-ids", []) for schema in metadata["schemas"]}
            identifying = ids[end.get("schema-id", metadata["current-schema-id"])]
            identifier = [field["name"] for field in fields_at(end) if field["id"] in identifying]
            assert_net_changes(before, changes, after, identifier)
            continue
        # The earlier rows are known only in the columns that both schemas have.
        common = [field["name"] for field in fields_at(end) if field in fields_at(start)]
        removed, added = rows_of_kind(changes, *REMOVALS), rows_of_kind(changes, *ADDITIONS)
        assert not multiset(removed) & multiset(added)
        left, right = ([[row[name] for name in common] for row in side] for side in (before + added, after + removed))
        assert_same_rows(left, right)


def test_tables_of_the_corpus(project, shared, subtests):
    corpus = shared / "corpus"
    entries = [
        entry for entry in json.loads((corpus / "index.json").read_text()) if "multi-snapshot" in entry["features"]
    ]
    assert len(entries) >= 20
    for entry in entries:
        with subtests.test(entry["name"]):
            check_corpus_table(project, corpus, entry)
