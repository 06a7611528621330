"""A standalone Spark cluster on loopback: a master, and workers of one core each, all in processes of their own."""

import contextlib
import json
import os
import signal
import tempfile
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.jvm import QUICK_JVM
from scripts.servers.launch import HOST, Process, Server, free_ports
from scripts.spark_rig import spark_environment, spark_prefix

DAEMON_OPTIONS = " ".join([*QUICK_JVM, "-Dspark.master.rest.enabled=false"])


@dataclass(frozen=True)
class Cluster:
    # What a driver needs to use it.
    conf: dict[str, str]
    workers: list[Process]

    def kill_executor(self, worker: int) -> int:
        """Ends a worker's executor with its Python processes, as a lost machine would. Gives how many it ended."""
        doomed = descendants(self.workers[worker].pid)
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return len(doomed)


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            children += map(int, (task / "children").read_text().split())
    return [found for child in children for found in (child, *descendants(child))]


@contextlib.contextmanager
def standalone_cluster(worker_count: int = 2, executor_memory: str = "1g") -> Iterator[Cluster]:
    port, page, *worker_pages = free_ports(2 + worker_count)
    url = f"spark://{HOST}:{port}"
    [home] = spark_prefix().glob("lib/python3.??/site-packages/pyspark")

    def state() -> Any:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{HOST}:{page}/json/") as reply:
            return json.load(reply)

    def has_workers() -> None:
        assert state()["aliveworkers"] == worker_count

    with contextlib.ExitStack() as stack:

        def start(role: str, *arguments: object) -> Process:
            folder = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix=f"floeline-{role}-", ignore_cleanup_errors=True))
            )
            if role == "worker":
                arguments = ("--work-dir", folder, *arguments)
            server = Server(
                command=[
                    home / "bin/spark-class",
                    f"org.apache.spark.deploy.{role}.{role.title()}",
                    "--host",
                    HOST,
                    *map(str, arguments),
                ],
                variables={},
                prepare=has_workers,
                environment=spark_environment(folder)
                | {
                    "SPARK_HOME": str(home),
                    "SPARK_LOCAL_DIRS": str(folder),
                    "SPARK_DAEMON_JAVA_OPTS": DAEMON_OPTIONS,
                },
                # A worker then ends its executors.
                stop_signal=signal.SIGTERM,
            )
            process = Process(f"Spark's {role}", server, folder)
            stack.callback(process.stop)
            return process

        master = start("master", "--port", port, "--webui-port", page)
        workers = [
            start("worker", "--webui-port", own, "--cores", 1, "--memory", executor_memory, url) for own in worker_pages
        ]
        master.wait_until_ready()
        conf = {
            "spark.master": url,
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.ui.enabled": "false",
            "spark.executor.memory": executor_memory,
            "spark.cores.max": str(worker_count),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        yield Cluster(conf, workers)
