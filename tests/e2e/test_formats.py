"""Table properties, what a commit leaves alone, what a filter spares, and files that cannot be read."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.rows import assert_same_rows, columns
from tests.support.table_files import (
    add_data_file,
    add_equality_deletes,
    by_field_id,
    edit_metadata,
    live_files,
    load,
    local,
    manifests,
    metadata_file,
    properties,
)


def noisy_rows(count):
    chance = random.Random(0)
    return pa.table({"id": range(count), "noise": [chance.randbytes(20).hex() for _ in range(count)]})


def test_files_roll_at_the_target_size(project):
    load(project, noisy_rows(20_000), *properties({"write.target-file-size-bytes": 100_000}))
    files = live_files(project, "db.t")
    sizes = sorted(file["file_size_in_bytes"] for file in files)
    assert len(sizes) > 3 and sizes[len(sizes) // 2] > 40_000 and sizes[-1] < 125_000, sizes
    assert sizes == sorted(local(file["file_path"]).stat().st_size for file in files)


def test_data_and_delete_files_have_their_own_codecs(project):
    codecs = {"write.parquet.compression-codec": "gzip", "write.delete.parquet.compression-codec": "snappy"}
    load(project, {"id": [1, 2], "n": [0, 0]}, "--identifier=id", *properties(codecs))
    load(project, {"id": [1], "n": [1]})
    for content, codec in enumerate(["GZIP", "SNAPPY"]):
        footers = [pq.read_metadata(local(file["file_path"])) for file in live_files(project, "db.t", content)]
        assert {footer.row_group(0).column(0).compression for footer in footers} == {codec}


@pytest.mark.embedded_only
@pytest.mark.parametrize("page_version", ["1.0", "2.0"])
@pytest.mark.parametrize("has_dictionary", [True, False])
def test_zstd_pages_of_another_writer_are_read(project, page_version, has_dictionary):
    chance = random.Random(0)
    # Some pages are all NULL, and the noise is not worth compressing.
    rows = pa.table(
        {
            "id": range(1000),
            "kind": [None if 200 <= n < 500 else chance.choice("abc") for n in range(1000)],
            "noise": [chance.randbytes(20) for _ in range(1000)],
            "nothing": pa.nulls(1000, pa.string()),
        }
    )
    load(project, rows.slice(0, 1))
    options = {"data_page_version": page_version, "use_dictionary": has_dictionary, "max_rows_per_page": 100}
    add_data_file(project, "db.t", rows[1:], writer_options=options | {"compression": "zstd", "write_page_index": True})
    assert project.arrow("scan", "db.t").sort_by("id").to_pylist() == rows.to_pylist()
    some = project.arrow("scan", "db.t", "--where", "id >= 350 AND id < 620")
    assert some.sort_by("id").to_pylist() == rows[350:620].to_pylist()


@pytest.mark.embedded_only
def test_metadata_is_compressed_and_placed_as_the_properties_say(project):
    settings = {
        "write.metadata.compression-codec": "gzip",
        "write.avro.compression-codec": "uncompressed",
        "write.data.path": f"file://{project.path}/rows",
        "write.metadata.path": f"file://{project.path}/lists",
    }
    load(project, {"id": [1]}, *properties(settings))
    file = metadata_file(project, "db.t")
    assert (file.parent.name, json.loads(gzip.decompress(file.read_bytes()))["format-version"]) == ("lists", 2)
    data_path = live_files(project, "db.t")[0]["file_path"]
    assert local(data_path).parent == project.path / "rows"
    assert data_path.encode() in local(manifests(project, "db.t")[0]["manifest_path"]).read_bytes()


@pytest.mark.no_cross_check
@pytest.mark.parametrize(
    "key", ["write.parquet.compression-codec", "write.target-file-size-bytes", "write.metadata.compression-codec"]
)
@pytest.mark.embedded_only
def test_a_property_that_cannot_be_honoured_is_named(project, key):
    assert key in load(project, {"id": [1]}, *properties({key: "lzo"}), expect=2).stderr


def test_metrics_modes(project):
    modes = {"a": "none", "c": "truncate(2)", "d": "full"}
    settings = {f"write.metadata.metrics.column.{name}": mode for name, mode in modes.items()}
    load(
        project,
        {name: ["x" * 20] for name in "abcd"},
        *properties(settings | {"write.metadata.metrics.default": "counts"}),
    )
    (file,) = live_files(project, "db.t")
    assert by_field_id(file, "value_counts") == {2: 1, 3: 1, 4: 1}
    assert by_field_id(file, "lower_bounds") == {3: b"xx", 4: b"x" * 20}
    assert by_field_id(file, "upper_bounds") == {3: b"xy", 4: b"x" * 20}


def test_files_are_in_the_sort_order(project):
    load(project, {"a": [1, None, 2, 1], "b": ["y", "z", "x", None]}, "--sort-by=a desc nulls first", "--sort-by=b")
    (file,) = live_files(project, "db.t")
    stored = pq.read_table(local(file["file_path"])).to_pylist()
    assert columns(stored, "a", "b") == [(None, "z"), (2, "x"), (1, None), (1, "y")]
    assert file["sort_order_id"] == project.catalog.load_table("db.t").sort_order().order_id


@pytest.mark.parametrize(("enabled", "counts"), [("true", [1, 2, 1]), ("false", [1, 2, 3])])
def test_manifests_merge_once_enough_have_gathered(project, enabled, counts):
    settings = properties({"commit.manifest-merge.enabled": enabled, "commit.manifest.min-count-to-merge": 3})
    for id, count in enumerate(counts):
        load(project, {"id": [id]}, *settings)
        assert len(manifests(project, "db.t")) == count


@pytest.mark.parametrize("removes", [False, True])
def test_the_metadata_log_is_trimmed(project, removes):
    settings = {"write.metadata.previous-versions-max": 2, "write.metadata.delete-after-commit.enabled": removes}
    for id in range(4):
        load(project, {"id": [id]}, *properties(settings))
    current = metadata_file(project, "db.t")
    logged = {local(entry["metadata-file"]) for entry in json.loads(current.read_text())["metadata-log"]}
    stored = set(current.parent.glob("*.metadata.json"))
    assert len(logged) == 2 and logged < stored
    assert (stored == logged | {current}) == removes


def test_unknown_metadata_fields_survive_a_commit(project):
    def places(metadata):
        schema, spec = metadata["schemas"][0], metadata["partition-specs"][0]
        return [metadata, metadata["snapshots"][0], schema, schema["fields"][0], spec, spec["fields"][0]]

    def add_fields(metadata):
        for number, place in enumerate(places(metadata)):
            place["x-vendor"] = {"kept": [number, None]}

    load(project, {"id": [1]}, "--partition-by=id")
    edit_metadata(project, "db.t", add_fields)
    load(project, {"id": [2]})
    found = [place.get("x-vendor") for place in places(json.loads(metadata_file(project, "db.t").read_text()))]
    assert found == [{"kept": [number, None]} for number in range(6)]


def test_untouched_manifests_are_reused(project):
    load(project, {"id": [1, 2], "n": [0, 0]}, "--identifier=id", *properties({"write.merge.mode": "copy-on-write"}))
    (untouched,) = manifests(project, "db.t")
    load(project, {"id": [3, 4], "n": [0, 0]})
    before = manifests(project, "db.t")
    load(project, {"id": [3], "n": [1]})
    assert [listed for listed in manifests(project, "db.t") if listed in before] == [untouched]


@pytest.mark.parametrize(
    "layout",
    [
        ["--partition-by=truncate(5000, id)", *properties({"write.metadata.metrics.default": "none"})],
        properties({"write.target-file-size-bytes": 100_000}),
        properties({"write.parquet.row-group-size-bytes": 100_000}),
    ],
    ids=["partitions", "bounds", "row groups"],
)
def test_filters_and_projections_spare_bytes(project, layout):
    def bytes_read(rows, *command):
        report = project.run(*command, "--json", "-o", "rows.parquet").json
        assert pq.read_metadata(project.path / "rows.parquet").num_rows == rows
        return report["data_bytes_read"]

    load(project, noisy_rows(40_000), *layout)
    whole = bytes_read(40_000, "scan", "db.t")
    assert bytes_read(1, "scan", "db.t", "--where", "id = 7") < whole / 3
    assert bytes_read(2, "sql", "SELECT * FROM db.t WHERE id IN (7, 8)") < whole / 3
    assert bytes_read(9, "sql", "SELECT noise FROM db.t t WHERE t.id BETWEEN 1 AND 9 AND noise <> ''") < whole / 3


def cut(content):
    return content[: len(content) // 20]


def overwritten(content):
    return content[:8] + bytes(byte ^ 0x55 for byte in content[8:-8]) + content[-8:]


@pytest.mark.no_cross_check
@pytest.mark.parametrize("version", [2, 3])
def test_a_damaged_or_missing_file_is_an_error_that_names_it(project, version):
    load(project, {"id": [1, 2], "n": [0, 0]}, "--identifier=id", "--format-version", version)
    load(project, {"id": [1], "n": [1]})
    files = [local(live_files(project, "db.t", 1)[0]["file_path"])]
    if version == 2:
        files += [
            add_equality_deletes(project, "db.t", {"id": [9]}),
            local(live_files(project, "db.t")[0]["file_path"]),
            local(manifests(project, "db.t")[0]["manifest_path"]),
            local(project.catalog.load_table("db.t").current_snapshot().manifest_list),
            metadata_file(project, "db.t"),
        ]
    for file in files:
        content = file.read_bytes()
        for damaged in (None, b"", cut(content), overwritten(content)):
            file.unlink() if damaged is None else file.write_bytes(damaged)
            assert file.name in project.run("scan", "db.t", "-o", "rows.csv", expect=2).stderr
            assert not (project.path / "rows.csv").exists()
        file.write_bytes(content)


@pytest.mark.no_cross_check
@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"properties": {"encryption.key-id": "key"}}, "encrypted"),
        ({"format-version": 4}, "format version 4"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_reason(project, edit, reason):
    load(project, {"id": [1]})
    edit_metadata(project, "db.t", lambda metadata: metadata.update(edit))
    assert reason in project.run("scan", "db.t", expect=2).stderr
    assert reason in load(project, {"id": [2]}, expect=2).stderr


def test_version_1_is_read_but_not_written(project):
    rows = pa.table({"id": [1]})
    project.catalog.create_namespace("db")
    project.catalog.create_table("db.t", rows.schema, properties={"format-version": "1"}).append(rows)
    assert "format-version" in load(project, {"id": [2]}, expect=2).stderr
    assert_same_rows(project.scan("db.t"), rows)
