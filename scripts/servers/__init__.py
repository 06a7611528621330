"""Real servers on free loopback ports, for `./dev with`, tests and benchmarks."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scripts.servers.launch import Process, ServerError, Site
from scripts.servers.registry import SERVERS


class Servers(dict[str, str]):
    """The environment variables that lead to running servers."""

    def __init__(self) -> None:
        super().__init__()
        self.processes: dict[str, Process] = {}

    @contextlib.contextmanager
    def down(self, name: str) -> Iterator[None]:
        """Kills a server, and afterwards starts it again with its data and ports. Call it from the main thread."""
        process = self.processes[name]
        process.stop()
        try:
            yield
        finally:
            process.start()
            process.wait_until_ready()


@contextlib.contextmanager
def running(
    *names: str, parent_folder: Path | None = None, beside: Servers | None = None, runs_long: bool = False
) -> Iterator[Servers]:
    """Starts the named servers, and gives the environment variables that lead to them. Their data goes with them.

    They may use those that run `beside` them.
    """
    if unknown := [name for name in names if name not in SERVERS]:
        raise ServerError(f"there is no server '{unknown[0]}'; choose from {', '.join(SERVERS)}")
    if "FLOELINE_SERVERS_PREFIX" not in os.environ:
        raise ServerError("FLOELINE_SERVERS_PREFIX is not set; run this through ./dev with, server-test or bench")
    prefix = Path(os.environ["FLOELINE_SERVERS_PREFIX"])
    variables = Servers()
    variables.update(beside or {})
    with contextlib.ExitStack() as stack:
        for name in (name for name in SERVERS if name in names):
            scratch = tempfile.TemporaryDirectory(prefix=f"floeline-{name}-", dir=parent_folder)
            folder = Path(stack.enter_context(scratch))
            server = SERVERS[name](Site(prefix, folder, variables, runs_long))
            variables.processes[name] = Process(name, server, folder)
            stack.callback(variables.processes[name].stop)
            variables.update(server.variables)
        for process in variables.processes.values():
            process.wait_until_ready()
        yield variables
