"""A table's files, read and written beneath any engine."""

import json
import uuid
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import manifest
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record


def local(location):
    if "://" in location.removeprefix("file://"):
        pytest.skip("it needs the table's files on disk")
    return Path(location.removeprefix("file://"))


def avro_records(location):
    with local(location).open("rb") as file:
        return list(fastavro.reader(file))


def metadata_file(project, name):
    return local(project.catalog.load_table(name).metadata_location)


def edit_metadata(project, name, edit):
    """Changes the current metadata file in place."""
    file = metadata_file(project, name)
    metadata = json.loads(file.read_text())
    edit(metadata)
    file.write_text(json.dumps(metadata))


def manifests(project, name):
    return avro_records(project.catalog.load_table(name).current_snapshot().manifest_list)


def live_files(project, name, content=0):
    """The `data_file` records of the current snapshot: 0 is data, 1 position deletes."""
    entries = [entry for listed in manifests(project, name) for entry in avro_records(listed["manifest_path"])]
    return [
        entry["data_file"] for entry in entries if entry["status"] != 2 and entry["data_file"]["content"] == content
    ]


def by_field_id(file, statistic):
    return {pair["key"]: pair["value"] for pair in file[statistic] or []}


class _DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def add_file(project, name, rows, content, partition=(), writer_options=None, **fields):
    """Commits `rows` as one Parquet file, for which the manifest has no statistics but those in `fields`."""
    table = project.catalog.load_table(name)
    stem = f"{table.location()}/metadata/{uuid.uuid4()}"
    pq.write_table(rows, local(f"{stem}.parquet"), **writer_options or {})
    file = manifest.DataFile.from_args(
        content=content,
        file_path=f"{stem}.parquet",
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(*partition),
        record_count=rows.num_rows,
        file_size_in_bytes=local(f"{stem}.parquet").stat().st_size,
        **fields,
    )
    parent, id, sequence = table.current_snapshot(), table.metadata.new_snapshot_id(), table.last_sequence_number + 1
    kind = manifest.ManifestWriterV2 if content == manifest.DataFileContent.DATA else _DeleteManifestWriter
    with kind(table.spec(), table.schema(), table.io.new_output(f"{stem}-m.avro"), id, "deflate") as writer:
        writer.add(manifest.ManifestEntry.from_args(snapshot_id=id, data_file=file))
    output = table.io.new_output(f"{stem}-list.avro")
    with manifest.write_manifest_list(2, output, id, parent.snapshot_id, sequence, "deflate") as listing:
        listing.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=id,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=sequence,
        manifest_list=output.location,
        summary=Summary(Operation.OVERWRITE),
        schema_id=table.schema().schema_id,
    )
    move = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=id)
    project.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), move))
    return local(file.file_path)


def with_field_ids(project, name, columns):
    """The columns as an Arrow table whose fields have the ids of the table's."""
    schema, rows = project.catalog.load_table(name).schema(), pa.table(columns)
    ids = [{"PARQUET:field_id": str(schema.find_field(field.name).field_id)} for field in rows.schema]
    return rows.cast(pa.schema(map(pa.Field.with_metadata, rows.schema, ids)))


def add_data_file(project, name, columns, **statistics):
    return add_file(project, name, with_field_ids(project, name, columns), manifest.DataFileContent.DATA, **statistics)


def add_equality_deletes(project, name, columns, partition=()):
    rows = with_field_ids(project, name, columns)
    ids = [int(field.metadata[b"PARQUET:field_id"]) for field in rows.schema]
    project.unchecked_tables.add(name)
    return add_file(project, name, rows, manifest.DataFileContent.EQUALITY_DELETES, partition, equality_ids=ids)


def load(project, rows, *options, name="db.t", expect=0):
    """Loads an Arrow table, or a dict of columns, from a file of its own."""
    __tracebackhide__ = True
    file = project.write(f"input-{len(list(project.path.glob('input-*')))}.parquet", pa.table(rows))
    return project.run("load", name, file, *options, expect=expect)


def properties(settings):
    return [f"--property={key}={value}" for key, value in settings.items()]
