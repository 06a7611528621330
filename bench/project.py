"""A temporary Floeline project that can be put back to an earlier state."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot

from bench.measure import Sample
from bench.workload import Workload, cache_folder
from scripts.warehouse import open_catalog

LAUNCHER = Path(__file__).with_name("launch.py")
VIDEOS = "videos.stats"
PARTITIONING = "month(published_at)"
# Every engine gets the same level, since their defaults differ.
ZSTD_LEVEL = 1
COMPRESSION = {"write.parquet.compression-codec": "zstd", "write.parquet.compression-level": str(ZSTD_LEVEL)}
# For the benchmarks that time maintenance, or what comes of having none.
UNMAINTAINED = "--property=floeline.auto-maintenance=off"


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Project:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warehouse = path / "warehouse"
        self.last_output = ""
        self.follower_log = path / "follower.log"
        self._environment = {"HOME": str(path), "AWS_EC2_METADATA_DISABLED": "true"}
        self._saved_links: dict[Path, Path] = {}
        self._saved_catalog: dict[Path, bytes] = {}

    def configure(self) -> None:
        # Without a configuration here, one in a parent folder would choose the catalog.
        catalog = {"type": "sql", "uri": "sqlite:///warehouse/catalog.db", "warehouse": "warehouse"}
        (self.path / "floeline.yaml").write_text(json.dumps({"catalog": {"default": catalog}}))

    def run(self, *arguments: str | Path, tolerated_exit: int = 0) -> Sample:
        """Measures one whole floeline process."""
        report, binary = self.path / "usage", os.environ["FLOELINE_BINARY"]
        result = subprocess.run(
            [sys.executable, "-I", "-S", LAUNCHER, report, binary, *arguments],
            cwd=self.path,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        if result.returncode not in (0, tolerated_exit):
            sys.exit(f"bench: floeline {' '.join(map(str, arguments))} failed:\n{result.stdout}{result.stderr}")
        self.last_output = result.stdout
        seconds, peak_bytes = report.read_text().split()
        bytes_read = self.last_json().get("data_bytes_read", 0) if "--json" in arguments else 0
        return Sample(float(seconds), int(peak_bytes), bytes_read)

    @contextmanager
    def following(self, file: str, *arguments: str) -> Iterator[subprocess.Popen[str]]:
        """Follows a pipeline until the block ends. Its results are JSON on the process's `stdout`."""
        with (
            self.follower_log.open("w") as log,
            subprocess.Popen(
                [os.environ["FLOELINE_BINARY"], "run", file, "--follow", "--json", *arguments],
                cwd=self.path,
                env=self._environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            ) as follower,
        ):
            try:
                yield follower
            finally:
                follower.terminate()

    def last_json(self) -> Any:
        return json.loads(self.last_output)

    def load_videos(self, workload: Workload, *options: str) -> Sample:
        layout = ["--identifier=video_id", f"--partition-by={PARTITIONING}"]
        layout += [f"--property={key}={value}" for key, value in COMPRESSION.items()]
        return self.run("load", VIDEOS, *workload.base, *layout, *options)

    def write_pipeline(self, name: str, sources: Mapping[str, object], target: Mapping[str, object]) -> str:
        file = f"{name}.yaml"
        (self.path / file).write_text(json.dumps({"sources": sources, "targets": [target]}))
        return file

    def table(self, name: str = VIDEOS) -> Table:
        with closing(open_catalog(self.warehouse)) as catalog:
            return catalog.load_table(name)

    def snapshot(self, name: str = VIDEOS) -> Snapshot:
        snapshot = self.table(name).current_snapshot()
        assert snapshot
        return snapshot

    def set_property(self, key: str, value: str) -> None:
        with closing(open_catalog(self.warehouse)) as catalog:
            catalog.load_table(VIDEOS).transaction().set_properties({key: value}).commit_transaction()

    def describe_files(self) -> str:
        summary = self.snapshot().summary
        assert summary
        data, deletes, size = (
            int(summary[f"total-{what}"] or 0) for what in ("data-files", "delete-files", "files-size")
        )
        return f"{data:,} data files and {deletes:,} delete files, {size / 1e6:,.1f} MB"

    def save(self) -> None:
        # Iceberg's files never change, so a link keeps one that a run's upkeep deletes.
        for link in self._saved_links.values():
            link.unlink()
        self._saved_catalog = {file: file.read_bytes() for file in self.warehouse.glob("catalog.db*")}
        folder, files = Path(tempfile.mkdtemp(dir=self.path)), self._files() - self._saved_catalog.keys()
        self._saved_links = {file: folder / str(number) for number, file in enumerate(files)}
        for file, link in self._saved_links.items():
            link.hardlink_to(file)

    def restore(self) -> None:
        present = self._files()
        for file in present - self._saved_links.keys():
            file.unlink()
        for file in self._saved_links.keys() - present:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.hardlink_to(self._saved_links[file])
        for file, content in self._saved_catalog.items():
            file.write_bytes(content)
        # So that the timed run does not wait for earlier writes to reach the disk.
        os.sync()

    def run_from_saved(self, *arguments: str | Path) -> Sample:
        self.restore()
        return self.run(*arguments)

    def _files(self) -> set[Path]:
        return {file for file in self.warehouse.rglob("*") if file.is_file()}


@contextmanager
def temporary_project() -> Iterator[Project]:
    # Beside the workload, because the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(prefix="project-", dir=cache_folder()) as folder:
        project = Project(Path(folder))
        project.configure()
        yield project
