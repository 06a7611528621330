"""Unpacks what write_lake.py packed: one folder for each project, and the release's manual."""

import json
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

ARCHIVE = Path(__file__).with_name("version-1.tar.xz")


def unpack(name, folder, archive=ARCHIVE):
    with tarfile.open(archive) as packed:
        inside = [entry for entry in packed if entry.name.startswith(f"{name}/")]
        packed.extractall(folder, [entry.replace(name=entry.name[len(name) + 1 :]) for entry in inside], filter="data")


def open_in_place(project, monkeypatch, name):
    """Such a project's tables are under /proc/self/cwd, so they open as they were stored, with no `relocate`."""
    unpack(name, project.path)
    # For PyIceberg.
    monkeypatch.chdir(project.path)


def make_killed_runs_recent(project):
    """A killed run's records are ignored after a day, so this moves their time to now."""

    def work_folder(intent):
        digest = subprocess.run(["xxhsum", "-H128"], input=intent.read_bytes(), capture_output=True, check=True)
        return intent.with_name(digest.stdout.split()[0].decode())

    intents = list(project.warehouse.glob("*/*/_floeline/runs/*/intent-*.json"))
    assert intents
    for intent in intents:
        old_folder = work_folder(intent)
        intent.write_text(json.dumps(json.loads(intent.read_text()) | {"time-ms": time.time_ns() // 1_000_000}))
        # The folder is named by the intent's hash. The old one stays, since the records give the paths of files in it.
        shutil.copytree(old_folder, work_folder(intent))
