"""What the tests of each way to install have in common."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa

from tests.e2e.steps import assert_holds
from tests.support.processors import use_program
from tests.support.project import BINARY, CHECKOUT

NEIGHBOURS = os.environ["FLOELINE_NEIGHBOURS"]
TOOLCHAIN = os.environ["FLOELINE_PREFIX"]
VERSION = subprocess.run([BINARY, "--version"], capture_output=True, text=True, check=True).stdout.split()[1]
# With no toolchain, and so no Python that has Floeline.
SYSTEM_PATH = "/usr/bin:/bin"


def call(*command, **options):
    __tracebackhide__ = True
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} exited with {done.returncode}\n{done.stdout[-5000:]}{done.stderr[-5000:]}"
    return done.stdout


def packaged(suffix):
    return max(CHECKOUT.glob(f"dist/floeline-{VERSION}-*{suffix}"), key=lambda file: file.stat().st_mtime)


def venv_with(folder, *requirements, python=None):
    """A new environment, with nothing else in it. FLOELINE_TEST_PYTHON names another Python than the toolchain's."""
    call(python or os.environ.get("FLOELINE_TEST_PYTHON", sys.executable), "-m", "venv", "--without-pip", folder)
    call(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", *requirements)
    return folder


def add_to_path(venv, folder):
    (next(venv.glob("lib/*/site-packages")) / "added.pth").write_text(f"{folder}\n")


def run_main_job(project, monkeypatch, program, example=None):
    """Loads a table, aggregates it, changes it, and brings the aggregate up to date. Without an example it is SQL."""
    __tracebackhide__ = True
    use_program(monkeypatch, program)
    project.env["PATH"] = SYSTEM_PATH
    if example:
        shutil.copytree(CHECKOUT / "examples" / example, project.path, dirs_exist_ok=True)
    else:
        sql = "SELECT channel_id, sum(views)::BIGINT AS views FROM videos GROUP BY ALL"
        target = {"table": "analytics.channel_views", "sql": sql, "identifier": ["channel_id"]}
        project.write(
            "channel_views.yaml", json.dumps({"sources": {"videos": {"table": "raw.videos"}}, "targets": target})
        )
    assert project.run("--version").stdout == f"floeline {VERSION}\n"
    project.write("1.parquet", pa.table({"video_id": [1, 2, 3], "channel_id": [1, 1, 2], "views": [10, 20, 30]}))
    project.write("2.csv", "video_id,channel_id,views\n3,2,31\n".encode("utf-16"))
    for file, strategy in [("1.parquet", "recompute"), ("2.csv", "incremental")]:
        project.run("load", "raw.videos", file, "--identifier", "video_id")
        assert project.run("run", "channel_views.yaml", "--json").json["targets"][0]["strategy"] == strategy
    assert_holds(project, "analytics.channel_views", "channel_id views", [(1, 30), (2, 31)])
    # Only Azure's SDK can say so, and it is in a library that is loaded on first use.
    assert "No Azure credentials" in project.run("load", "a.t", "abfss://box@lake/rows.csv", expect=2).stderr


def assert_stands_alone(folder: Path, binary: Path):
    """Nothing in the folder names the toolchain or the checkout, and the binary loads only glibc from elsewhere."""
    __tracebackhide__ = True
    found = subprocess.run(["grep", "-rlF", "-e", TOOLCHAIN, "-e", CHECKOUT, folder], capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (1, ""), found.stderr
    others = {line.split(".so")[0].strip() for line in call("ldd", binary).splitlines() if str(folder) not in line}
    glibc = {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "linux-vdso", "/lib64/ld-linux-x86-64"}
    assert others <= glibc
