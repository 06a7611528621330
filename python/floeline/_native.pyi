from collections.abc import Callable

import pyarrow as pa

from floeline._processor import Loaded

version: str

class Rows:
    """A stream of Arrow rows, which can be read once."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __arrow_c_schema__(self) -> object: ...
    def read_all(self) -> pa.Table:
        """A failure is raised as `floeline.Error`."""

class Executor:
    """Runs a driver's tasks. An outcome is the result, and for a failure its kind and message."""

    def __init__(self, memory_bytes: int, spill_dir: str, find_processor: Callable[[str], Loaded]) -> None: ...
    def run(self, task: bytes) -> tuple[bytes, str, bytes]: ...
    def read(self, task: bytes) -> Rows: ...
    def keep(self, task: bytes, rows: object) -> tuple[bytes, str, bytes]: ...

class Session:
    """Its other methods are those of include/floeline/session.h, with options as dicts and results as JSON."""

    def __init__(
        self, options: dict[str, object], load: Callable[[bytes, bytes, bool], Loaded], spark: object, runs_on_spark: bool
    ) -> None: ...
    def stop(self) -> None: ...

def run_command(
    words: list[bytes], load: Callable[[bytes, bytes, bool], Loaded], spark: object, owns_process: bool
) -> int: ...
