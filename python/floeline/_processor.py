"""A target's transformation as a Python function."""

from __future__ import annotations

import functools
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeAlias, TypedDict, TypeVar, overload

from floeline._errors import InputError
from floeline._version import version_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Names: TypeAlias = str | Sequence[str]
P = ParamSpec("P")
R = TypeVar("R")


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Declaration(TypedDict, total=False):
    identifier: Names
    scope: Mapping[str, Names]
    audits: Sequence[Mapping[str, object]]
    version: str | int
    inputs: Mapping[str, str]


def as_list(names: Names) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"Expected names, not {names!r}")
    return listed


class Processor(Generic[P, R]):
    """What `@floeline.processor` makes of a function. Calling it calls the function, as a unit test would."""

    def __init__(self, function: Callable[P, R], takes_frames: bool, declared: Declaration) -> None:
        if unknown := sorted(declared.keys() - Declaration.__annotations__.keys()):
            raise TypeError(f"A processor takes {', '.join(Declaration.__annotations__)}, and no '{unknown[0]}'")
        if not isinstance(declared.get("scope", {}), Mapping):
            raise TypeError("A scope gives columns for each input, such as scope={'videos': ['video_id']}")
        audits = declared.get("audits", ())
        if isinstance(audits, Mapping | str) or not all(isinstance(audit, Mapping) for audit in audits):
            raise TypeError("Audits are a list of dicts, such as audits=[{'not_null': ['channel']}]")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._takes_frames = takes_frames
        self._inputs = _inputs_of(function, declared.get("inputs", {}))
        self._identifier = as_list(declared.get("identifier", ()))
        self._scope = {self._inputs.get(key, key): as_list(names) for key, names in declared.get("scope", {}).items()}
        self._audits = [json.dumps(audit, ensure_ascii=False, default=str) for audit in audits]
        self._has_own_version = "version" in declared
        # Compute the version now, while the file still holds the code that was imported.
        self._version = str(declared["version"]) if "version" in declared else version_of(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)


def _inputs_of(function: Callable[..., object], named: Mapping[str, str]) -> dict[str, str]:
    """The input for each parameter. A parameter with a default gets none, unless `named` gives it one."""
    parameters = inspect.signature(function).parameters
    if unknown := sorted(named.keys() - parameters.keys()):
        raise TypeError(f"inputs names '{unknown[0]}', which is not one of the function's parameters")
    return {
        name: named.get(name, name)
        for name, parameter in parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and (parameter.default is parameter.empty or name in named)
    }


class Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Processor[P, R]: ...


@overload
def processor(function: Callable[P, R], /) -> Processor[P, R]: ...
@overload
def processor(**declared: Unpack[Declaration]) -> Decorator: ...
def processor(function: Callable[..., object] | None = None, /, **declared: Unpack[Declaration]) -> object:
    """Declares a target's transformation. Each parameter is given the source of its name, as a pyarrow Table, and the
    result is anything with `__arrow_c_stream__`.

    Args:
        identifier: The columns that identify a row of the result.
        scope: By input, columns such that result rows with a value there depend only on input rows with that value.
        audits: As in a pipeline file, such as `[{"not_null": ["channel"]}]`.
        version: A change recomputes a `sync` target. By default it follows the function's source.
        inputs: By parameter, what it is given in place of the source of its name, such as `changes.videos`.
    """
    declare = functools.partial(Processor, takes_frames=False, declared=declared)
    return declare if function is None else declare(function)


@overload
def spark_processor(function: Callable[P, R], /) -> Processor[P, R]: ...
@overload
def spark_processor(**declared: Unpack[Declaration]) -> Decorator: ...
def spark_processor(function: Callable[..., object] | None = None, /, **declared: Unpack[Declaration]) -> object:
    """As `processor`, for a function from PySpark's DataFrames to a DataFrame. It needs `--engine spark`."""
    declare = functools.partial(Processor, takes_frames=True, declared=declared)
    return declare if function is None else declare(function)


@contextmanager
def importing_from(folder: str) -> Iterator[None]:
    # Python trusts cached bytecode by the source's size and its time in whole seconds, which could hide a quick edit.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        if folder in sys.path:
            sys.path.remove(folder)


@dataclass(frozen=True, kw_only=True)
class Loaded:
    """A processor as a pipeline names it. It holds nothing native, so it can be pickled for an executor."""

    name: str
    folder: str
    function: Callable[..., Any]
    version: str
    parameters: list[str]
    inputs: list[str]
    identifier: list[str]
    scope: dict[str, list[str]]
    audits: list[str]
    takes_frames: bool
    # Changes with the folder and with any code in it, so that a rerun reuses no task that ran the old code.
    key: str

    def call(self, values: Sequence[object]) -> Any:
        """Calls the function with one value for each input."""
        given = dict(zip(self.parameters, values, strict=True))
        declared = inspect.signature(self.function).parameters.values()
        by_place = [given.pop(each.name, each.default) for each in declared if each.kind is each.POSITIONAL_ONLY]
        with importing_from(self.folder):
            return self.function(*by_place, **given)

    def transform(self, streams: Sequence[ArrowStream]) -> ArrowStream:
        try:
            import pyarrow as pa
        except ModuleNotFoundError:
            raise InputError("config", f"{self.name} needs pyarrow", "Install it: pip install pyarrow") from None
        inputs = [pa.RecordBatchReader.from_stream(rows).read_all() for rows in streams]
        result = self.call(inputs)
        # Read a RecordBatchReader here, where an exception from its generator still has its traceback.
        return as_stream(result.read_all() if isinstance(result, pa.RecordBatchReader) else result, self.name, inputs)


def as_stream(rows: Any, origin: str, inputs: Sequence[Any] = ()) -> ArrowStream:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(rows, pandas.DataFrame):
        from floeline._pandas import from_pandas

        rows = from_pandas(rows, inputs, origin)
    elif polars and isinstance(rows, polars.LazyFrame):
        rows = rows.collect()
    if not hasattr(rows, "__arrow_c_stream__"):
        raise InputError(
            "input",
            f"{origin} gave {'None' if rows is None else f'a {type(rows).__name__}'}, which is not a table",
            "Give a table of pyarrow, Polars, DuckDB or pandas, or anything else with __arrow_c_stream__.",
        )
    stream: ArrowStream = rows
    return stream
