"""Runs commands in forks of a program that has its libraries loaded already. fork_server.cc is the other end."""

import atexit
import os
import select
import signal
import struct
import subprocess
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

LIBRARY = "libfork_server.so"
NUMBER = struct.Struct("i")

# By program. A server runs one command at a time, so threads take one each.
_idle = defaultdict(list)


def can_fork(program):
    """An installed program has no such library beside it, and neither has one that is built with a sanitizer."""
    return Path(program).with_name(LIBRARY).exists()


def _start_server(program):
    server = subprocess.Popen(
        [program],
        cwd=Path(program).parent,
        # The loader would split a whole path at its spaces. It looks up each library's symbols now, not in each fork.
        env={"LD_PRELOAD": f"./{LIBRARY}", "LD_BIND_NOW": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(server.communicate)
    return server


def _encode(strings):
    return b"".join(os.fsencode(string) + b"\0" for string in [str(len(strings)), *strings])


def _receive(server, timeout_s):
    if not select.select([server.stdout], [], [], timeout_s)[0]:
        raise subprocess.TimeoutExpired(server.args, timeout_s)
    return NUMBER.unpack(os.read(server.stdout.fileno(), NUMBER.size))[0]


def run_forked(command, cwd, env, timeout_s):
    """Gives the exit code, standard output and standard error, as subprocess would."""
    program = command[0]
    try:
        server = _idle[program].pop()
    except IndexError:
        server = _start_server(program)
    text = {"mode": "r", "encoding": "utf-8", "errors": "backslashreplace"}
    with tempfile.NamedTemporaryFile(**text) as stdout, tempfile.NamedTemporaryFile(**text) as stderr:
        variables = [f"{name}={value}" for name, value in env.items()]
        server.stdin.write(_encode([cwd, stdout.name, stderr.name]) + _encode(command) + _encode(variables))
        server.stdin.flush()
        child = _receive(server, timeout_s)
        try:
            status = _receive(server, timeout_s)
        except BaseException:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
            raise
        _idle[program].append(server)
        return os.waitstatus_to_exitcode(status), stdout.read(), stderr.read()
