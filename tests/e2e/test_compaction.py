"""Compaction by the real program, judged by PyIceberg and DuckDB."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.rows import assert_same_rows, columns
from tests.support.table_files import add_equality_deletes, by_field_id, live_files, load, local, properties
from tests.support.values import awkward_table

STATISTICS = ("value_counts", "null_value_counts", "nan_value_counts", "lower_bounds", "upper_bounds")


def compact(project, *options):
    return project.run("maintain", "db.t", "--only=compact", "--json", *options).json["compact"]


def snapshot_id(project):
    return project.catalog.load_table("db.t").current_snapshot().snapshot_id


def scatter(project, *options):
    """Two hundred rows in four partitions, updated three times."""
    for version, ids in enumerate([range(200), range(0, 200, 3), range(0, 200, 7), range(0, 200, 11)]):
        rows = {"id": ids, "part": [id % 4 for id in ids], "version": [version] * len(ids)}
        load(project, rows, "--identifier=id", "--partition-by=part", *options)


@pytest.mark.parametrize("version", [2, 3])
def test_rows_and_lineage_stay_and_net_changes_read_nothing(project, version):
    scatter(project, f"--format-version={version}")
    lineage = ["--lineage"] if version == 3 else []
    rows, with_lineage, before = project.rows("db.t"), project.scan("db.t", *lineage), snapshot_id(project)

    planned = compact(project, "--dry-run")
    assert snapshot_id(project) == before
    done = compact(project)
    for count in ("partitions", "data_files_removed", "delete_files_removed", "data_files_added", "bytes_removed"):
        assert done[count] == planned[count], count
    assert (len(live_files(project, "db.t")), live_files(project, "db.t", content=1)) == (4, [])
    assert_same_rows(project.rows("db.t"), rows)
    assert_same_rows(project.scan("db.t", *lineage), with_lineage)
    assert compact(project)["commits"] == 0

    output = project.path / "changes.parquet"
    assert project.run("changes", "db.t", "--from", before, "--json", "-o", output).json["data_bytes_read"] == 0
    assert pq.read_metadata(output).num_rows == 0


def test_pyiceberg_can_read_a_table_once_its_equality_deletes_are_applied(project):
    load(project, {"id": [1, 2, 3], "n": [0, 0, 0]})
    add_equality_deletes(project, "db.t", {"id": [2, 3]})
    load(project, {"id": [3], "n": [1]})
    assert compact(project)["delete_files_removed"] == 1
    assert_same_rows(columns(project.rows("db.t"), "id", "n"), [(1, 0), (3, 1)])


def test_files_of_another_writer_and_of_an_old_spec_move_to_the_new_one(project):
    load(project, {"id": [1], "part": ["a"]})
    table = project.catalog.load_table("db.t")
    table.append(pa.table({"id": [2], "part": ["b"]}))
    with table.update_spec() as spec:
        spec.add_identity("part")
    for id in (3, 4):
        table.append(pa.table({"id": [id], "part": ["a"]}))
    compact(project)
    assert sorted(file["partition"]["part"] for file in live_files(project, "db.t")) == ["a", "b"]
    assert sorted(row["id"] for row in project.rows("db.t")) == [1, 2, 3, 4]


@pytest.mark.many_rows
def test_a_partition_larger_than_memory_comes_out_sorted(project):
    numbers = "SELECT range AS id, IF(range % 50 = 0, NULL, md5((range % 999)::VARCHAR)) AS name FROM range({}, {})"
    for start in (0, 100_000):
        rows = duckdb.sql(numbers.format(start, start + 100_000)).to_arrow_table()
        load(project, rows, "--sort-by=name desc nulls last", "--sort-by=id")
    compact(project, "--memory-limit=16MB")
    (file,) = live_files(project, "db.t")
    stored = pq.read_table(local(file["file_path"]))
    assert (stored.num_rows, file["sort_order_id"]) == (200_000, 1)
    assert stored == stored.sort_by([("name", "descending"), ("id", "ascending")])
    project.unchecked_tables.add("db.t")


@pytest.mark.parametrize(
    "order",
    [
        ["double desc nulls first"],
        ["float nulls last"],
        ["boolean desc", "string", "long"],
        ["binary desc", "uuid"],
        ["decimal38 desc"],
        ["bucket(3, int)", "month(timestamp) desc", "truncate(2, string) desc nulls last"],
    ],
    ids=", ".join,
)
def test_awkward_values_are_sorted_as_a_load_sorts_them(project, order):
    rows = awkward_table(random.Random(0), rows=60)
    options = [f"--sort-by={term}" for term in (*order, "id")]
    load(project, rows[:30], *options)
    load(project, rows[30:])
    load(project, rows, *options, name="db.loaded")
    compact(project)
    (ours,), (loaded,) = live_files(project, "db.t"), live_files(project, "db.loaded")
    assert pq.read_table(local(ours["file_path"]))["id"] == pq.read_table(local(loaded["file_path"]))["id"]


def test_copied_row_groups_of_every_type_keep_their_bytes_and_get_the_right_statistics(project):
    settings = properties({"write.parquet.row-group-size-bytes": 4000})
    parts = [awkward_table(random.Random(seed)) for seed in range(3)]
    for rows in parts:
        load(project, rows, *settings)
    load(project, pa.concat_tables(parts), *settings, name="db.encoded")
    inputs = [local(file["file_path"]) for file in live_files(project, "db.t")]

    compact(project)
    (copied,), (encoded,) = live_files(project, "db.t"), live_files(project, "db.encoded")
    for statistic in STATISTICS:
        assert by_field_id(copied, statistic) == by_field_id(encoded, statistic), statistic
    assert_same_rows(project.rows("db.t"), project.rows("db.encoded"))

    output = local(copied["file_path"])
    for file in inputs:
        first_group = pq.read_metadata(file).row_group(0)
        length = sum(first_group.column(index).total_compressed_size for index in range(first_group.num_columns))
        assert file.read_bytes()[len(b"PAR1") :][:length] in output.read_bytes()
    assert pq.ParquetFile(output, page_checksum_verification=True).read().num_rows == copied["record_count"]
    everything = "SELECT COLUMNS(*)::VARCHAR FROM read_parquet(?)"
    assert_same_rows(*(duckdb.execute(everything, [list(map(str, files))]).fetchall() for files in ([output], inputs)))


def test_row_groups_are_encoded_afresh_when_the_codec_or_the_schema_has_changed(project):
    for start in (0, 500):
        load(project, {"id": pa.arange(start, start + 500)}, *properties({"write.parquet.row-group-size-bytes": 2000}))
    with project.catalog.load_table("db.t").transaction() as transaction:
        transaction.set_properties({"write.parquet.compression-codec": "snappy"})
    compact(project)
    load(project, {"id": pa.arange(1000, 2000), "added": pa.arange(0, 1000)})
    compact(project)
    (file,) = live_files(project, "db.t")
    footer = pq.read_metadata(local(file["file_path"]))
    chunks = [footer.row_group(group).column(column) for group in range(footer.num_row_groups) for column in (0, 1)]
    assert {chunk.compression for chunk in chunks} == {"SNAPPY"}
    assert sum(row["added"] is None for row in project.rows("db.t")) == 1000


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.many_rows
def test_compaction_and_a_writer_that_commits_every_second_both_keep_committing(project, version):
    generator, model = random.Random(version), {}

    def write(turn, ids, *options):
        deleted = {id for id in ids if id in model and generator.random() < 0.1}
        kinds = ["DELETE" if id in deleted else "INSERT" for id in ids]
        rows = {"id": ids, "part": [id % 10 for id in ids], "turn": [turn] * len(ids), "_change_type": kinds}
        load(project, rows, "--identifier=id", *options)
        model.update(dict.fromkeys(ids, turn))
        for id in deleted:
            del model[id]

    def keep_writing():
        for turn in range(1, 6):
            next_turn = time.monotonic() + 1
            write(turn, generator.sample(range(21_000), 300))
            time.sleep(max(0, next_turn - time.monotonic()))

    write(0, list(range(20_000)), "--partition-by=part", f"--format-version={version}")
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        while not writer.done():
            compact(project)
        writer.result()

    assert_same_rows(columns(project.rows("db.t"), "id", "turn"), model.items())
    operations = [snapshot.summary.operation.value for snapshot in project.catalog.load_table("db.t").snapshots()]
    assert operations.count("overwrite") == 5
    assert "replace" in operations[: len(operations) - operations[::-1].index("overwrite")], operations
