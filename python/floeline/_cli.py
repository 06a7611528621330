"""The command line, in a process that has Python."""

import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NoReturn

from floeline import _errors, _native
from floeline._loading import Loader
from floeline._options import Path, encoded


def run_command(words: Sequence[Path], spark: object = None, owns_process: bool = False) -> int:
    _errors.take_cause()
    return _native.run_command([encoded(word) for word in words], Loader().load, spark, owns_process)


def main(argv: Sequence[Path] | None = None, spark: object = None) -> int:
    """Runs a command line, without the program's name, in this process, and gives its exit code.

    `--engine spark` uses the session `spark`, if there is one.
    """
    sys.stdout.flush()
    return run_command(sys.argv[1:] if argv is None else argv, spark)


def program() -> NoReturn:
    """The `floeline` command."""
    words = sys.argv[1:]
    if words and words[0] in ("scan", "changes", "sql"):
        # So that `floeline scan … | head` ends quietly.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        # Standard output is for results, so what a processor prints joins the log.
        with redirect_stdout(sys.stderr):
            sys.exit(run_command(words, owns_process=True))
    except KeyboardInterrupt:
        sys.exit(_errors.TransientError.exit_code)
