"""What runs in Spark's Python workers. They outlive a task, and so does the native executor with its connections."""

import gc
import os
import pickle
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from floeline import _errors, _native
from floeline._loading import forget_modules_in
from floeline._processor import Loaded

RETRY_MARK = "Floeline's task failed: "


@dataclass(frozen=True)
class Outcome:
    result: bytes
    # Whether the task failed in a way that a retry would not fix.
    has_failed: bool = False
    # The traceback of the processor that failed, if one did.
    traceback: str = ""


@dataclass(frozen=True)
class Terms:
    """What the driver sends with each task."""

    version: str
    memory_bytes: int
    # A broadcast of the pickled processors, fetched only by the tasks that call one.
    processors: Any

    def executor(self) -> _native.Executor:
        global _terms
        if self.version != _native.version:
            raise RuntimeError(f"{RETRY_MARK}The driver has Floeline {self.version}, and an executor {_native.version}")
        _terms = self
        if self.memory_bytes not in _executors:
            _executors[self.memory_bytes] = _native.Executor(self.memory_bytes, _local_folder(), _find_processor)
            # PySpark collects garbage after each task, which takes 40 ms if it must walk every imported module.
            gc.freeze()
        return _executors[self.memory_bytes]

    def run(self, task: bytes) -> Outcome:
        return outcome_of(*self.executor().run(task))


_executors: dict[int, _native.Executor] = {}
_terms: Terms | None = None
_unpacked: tuple[str, tempfile.TemporaryDirectory[str]] | None = None


def _find_processor(key: str) -> Loaded:
    global _unpacked
    assert _terms is not None
    pickled, sources = _terms.processors.value[key]
    loaded: Loaded | _errors.Error = pickle.loads(pickled)
    if isinstance(loaded, _errors.Error):
        raise loaded
    # Unpack its sources, for modules that it imports only when called. A worker may have run other code before.
    if _unpacked is None or _unpacked[0] != key:
        if _unpacked is not None:
            forget_modules_in(_unpacked[1].name)
        _unpacked = key, tempfile.TemporaryDirectory(prefix="floeline-", dir=_local_folder())
        for path, text in sources.items():
            Path(_unpacked[1].name, path).parent.mkdir(parents=True, exist_ok=True)
            Path(_unpacked[1].name, path).write_bytes(text)
    return replace(loaded, folder=_unpacked[1].name)


def _local_folder() -> str:
    return os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]


def outcome_of(result: bytes, failure_kind: str, message: bytes) -> Outcome:
    """Raises for a transient failure, so that Spark tries the task again, perhaps elsewhere."""
    if failure_kind == "transient":
        raise RuntimeError(RETRY_MARK + message.decode(errors="replace"))
    return Outcome(result, bool(failure_kind), _errors.take_traceback() if failure_kind else "")
