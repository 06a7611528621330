"""Floeline's failures as exceptions, and users' exceptions as Floeline's failures."""

import sysconfig
import threading
import traceback
from pathlib import Path
from typing import ClassVar, NoReturn

from floeline._result import Result, parsed


class Error(Exception):
    """A failure, as `--json` reports it. A plain `Error`, not a subclass, means a bug in Floeline."""

    exit_code: ClassVar[int] = 1

    def __init__(self, kind: str, message: str, hint: str = "", result: Result | None = None) -> None:
        super().__init__(kind, message, hint, result)
        self.kind, self.message, self.hint, self.result = kind, message, hint, result

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class InputError(Error):
    """Wrong usage, configuration or input. Running it again will not help."""

    exit_code = 2


class AuditError(Error):
    """An audit failed, and nothing was published."""

    exit_code = 3


class TransientError(Error):
    """A transient failure, or a sink that is still behind. Run it again."""

    exit_code = 4


def error_of(kind: str, message: str, hint: str = "", result: Result | None = None) -> Error:
    classes = {"internal": Error, "audit": AuditError, "transient": TransientError, "interrupted": TransientError}
    return classes.get(kind, InputError)(kind, message, hint, result)


# The native side knows a failure only as text, so the exception behind it waits here.
_latest = threading.local()


def keep_cause(cause: BaseException) -> None:
    _latest.cause = cause


def take_cause() -> BaseException | None:
    """Returns the exception behind this thread's latest failure, and forgets it."""
    cause: BaseException | None = vars(_latest).pop("cause", None)
    return cause


def take_traceback() -> str:
    cause = take_cause()
    if not isinstance(cause, Exception | SystemExit):
        return ""
    report = traceback.TracebackException.from_exception(cause)
    report.stack[:] = [frame for frame in report.stack if not _is_machinery(frame)]
    return _encodable("".join(report.format()))


def describe(exception: BaseException, origin: str) -> tuple[str, str, str]:
    """The kind, message and hint of the error for an exception. An empty kind leaves the choice to the caller."""
    if isinstance(exception, Error):
        _latest.cause = exception.__cause__
        return exception.kind, _encodable(exception.message), _encodable(exception.hint)
    _latest.cause = exception
    if isinstance(exception, KeyboardInterrupt):
        return "interrupted", "Stopped by a signal", "Run it again to finish the work."
    if isinstance(exception, MemoryError):
        return "transient", f"{origin} ran out of memory", "Give it a scope, so that it gets its input in pieces."
    first_line = str(exception).strip().partition("\n")[0][:500]
    message = f"{origin} raised {type(exception).__name__}{': ' if first_line else ''}{first_line}"
    frames = [frame for frame in traceback.extract_tb(exception.__traceback__) if not _is_machinery(frame)]
    # Name the user's own last frame, since a line inside a library would not tell them where to look.
    own = [frame for frame in frames if not _is_library(frame.filename)] or frames[:1]
    if own:
        message += f" ({Path(own[-1].filename).name}:{own[-1].lineno})"
    return "", _encodable(message), "Mend the code or its input, and run it again."


def raise_native(result: bytes, *parts: bytes) -> NoReturn:
    """`result` is the JSON of the run that failed, or empty."""
    kind, message, hint = (part.decode(errors="backslashreplace") for part in parts)
    cause = take_cause()
    if isinstance(cause, KeyboardInterrupt):
        raise cause
    raise error_of(kind, message, hint, parsed(Result, result) if result else None) from cause


def _is_machinery(frame: traceback.FrameSummary) -> bool:
    folder = Path(frame.filename).parent
    return folder == Path(__file__).parent or folder.name == "importlib" or frame.filename.startswith("<frozen ")


def _is_library(file: str) -> bool:
    path = Path(file)
    return not path.is_absolute() or "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("stdlib"))


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
