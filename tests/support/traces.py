"""Looks for a value in everything that is stored, decoded by other implementations than ours."""

import gzip
import io
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq


def decoded(name, content):
    """The bytes as they are, and then all that they hold."""
    yield name.encode()
    yield content
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        with pq.ParquetFile(pa.BufferReader(content)) as file:
            yield repr(file.read().to_pylist()).encode()
            yield repr(file.metadata.to_dict()).encode()
    elif content.startswith(b"Obj\x01"):
        yield repr(list(fastavro.reader(io.BytesIO(content)))).encode()
    elif content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)


def stored_files(project):
    """Each name and content, in the warehouse and in the user's home."""
    for root in (project.warehouse, project.home):
        for path in Path(root).rglob("*"):
            yield str(path), path.read_bytes() if path.is_file() else b""


def traces(project, value):
    """The files and folders that hold the value, or as much of it as a bound would."""
    start = value[:15].encode()
    return sorted(
        name for name, content in stored_files(project) if any(start in part for part in decoded(name, content))
    )
