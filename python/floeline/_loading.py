"""Finds the processor that `python: module:function` names."""

import difflib
import importlib
import os
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from floeline._errors import InputError
from floeline._processor import Loaded, Processor, importing_from
from floeline._version import digest, version_of_imports, version_of_name

MOST_SOURCE_BYTES = 16 << 20


class Registered(NamedTuple):
    """What Spark's executors are sent."""

    processor: Loaded
    # The modules beside the pipeline file that the processor has imported.
    modules: dict[str, ModuleType]
    # The source files beside the pipeline file, which it may import later, by relative path.
    sources: dict[str, bytes]


registry: dict[str, Registered] = {}
"""By key, the latest processor of each name and folder."""

# For each folder that was imported from, the modules that the caller had imported before.
_spared: dict[str, set[str]] = {}
_lock = threading.RLock()


class Loader:
    """Loads one command's processors. Modules beside a pipeline file are imported afresh, so that edits are seen."""

    def __init__(self) -> None:
        self._folder: str | None = None

    def load(self, raw_reference: bytes, raw_folder: bytes, runs_on_spark: bool) -> Loaded:
        reference, folder = os.fsdecode(raw_reference), os.fsdecode(raw_folder)
        module_name, _, name = reference.partition(":")
        with _lock:
            if folder != self._folder:
                _forget_modules()
                _spared[folder] = set(sys.modules)
                self._folder = folder
            module = _import(module_name, folder)
            beside = {name: sys.modules[name] for name in _found_in(folder, list(sys.modules))}
        found = _function_in(module, name)
        declared = found if isinstance(found, Processor) else Processor(found, False, {})
        version = declared._version
        is_made_by_def = (getattr(found, "__module__", ""), getattr(found, "__qualname__", "")) == (
            module.__name__,
            name,
        )
        if not declared._has_own_version and not is_made_by_def:
            version = digest([version, version_of_name(module, name)])
        if not declared._has_own_version and (imports := version_of_imports(module, name, Path(folder))):
            version = digest([version, imports])
        sources = _sources_in(Path(folder)) if runs_on_spark else {}
        loaded = Loaded(
            key=digest([reference, folder, *(f"{path} {text!r}" for path, text in sources.items())]),
            name=reference,
            folder=folder,
            function=declared.function,
            version=version,
            parameters=list(declared._inputs),
            inputs=list(declared._inputs.values()),
            identifier=declared._identifier,
            scope=declared._scope,
            audits=declared._audits,
            takes_frames=declared._takes_frames,
        )
        if runs_on_spark:
            _register(Registered(loaded, beside, sources))
        return loaded


def _register(latest: Registered) -> None:
    for key, entry in list(registry.items()):
        if (entry.processor.name, entry.processor.folder) == (latest.processor.name, latest.processor.folder):
            del registry[key]
    registry[latest.processor.key] = latest


def _sources_in(folder: Path) -> dict[str, bytes]:
    """The source files of the folder's modules and packages, up to MOST_SOURCE_BYTES."""
    files = sorted(folder.glob("*.py"))
    files += sorted(file for marker in folder.glob("*/__init__.py") for file in marker.parent.rglob("*.py"))
    sources, room = {}, MOST_SOURCE_BYTES
    for file in files:
        with suppress(OSError):
            if (room := room - file.stat().st_size) < 0:
                break
            sources[str(file.relative_to(folder))] = file.read_bytes()
    return sources


def forget_modules_in(folder: str) -> None:
    for name in _found_in(folder, list(sys.modules)):
        del sys.modules[name]


def _locations(module: object) -> list[Path]:
    # Not getattr, which would wake a module that loads lazily.
    spec = getattr(module, "__dict__", {}).get("__spec__")
    if spec is None:
        return []
    return [Path(place) for place in spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])]


def _found_in(folder: str, names: Collection[str]) -> list[str]:
    tops = {
        name
        for name in names
        if "." not in name and any(str(place.parent) == folder for place in _locations(sys.modules[name]))
    }
    return [name for name in names if name.partition(".")[0] in tops]


def _forget_modules() -> None:
    for folder, spared in _spared.items():
        for name in _found_in(folder, sys.modules.keys() - spared):
            del sys.modules[name]
    _spared.clear()
    importlib.invalidate_caches()


def _import(name: str, folder: str) -> ModuleType:
    top = name.partition(".")[0]
    beside = PathFinder.find_spec(top, [folder])
    if beside and beside.origin:
        # Importing the running script would run it again.
        if name == top and _is_file_of(sys.modules.get("__main__"), beside.origin):
            return sys.modules["__main__"]
        if top in sys.modules and not _is_file_of(sys.modules[top], beside.origin):
            raise InputError(
                "config",
                f"{beside.origin} cannot be imported, since another module named {top} is in use",
                "Rename the file.",
            )
    try:
        with importing_from(folder):
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            "config",
            f"There is no module named {name}",
            f"Put {name.replace('.', '/')}.py beside the pipeline file, or install it for {sys.executable}.",
        ) from None


def _is_file_of(module: ModuleType | None, file: str) -> bool:
    own = getattr(module, "__file__", None)
    return own is not None and Path(own).resolve() == Path(file).resolve()


def _function_in(module: ModuleType, name: str) -> Any:
    found = getattr(module, name, None)
    if not callable(found):
        functions = [key for key, value in vars(module).items() if callable(value)]
        close = difflib.get_close_matches(name, functions, n=1)
        raise InputError(
            "config",
            f"The module {module.__name__} has no function named {name}",
            f"Did you mean '{close[0]}'?" if close else "Define it at the top of the module.",
        )
    return found
