"""The release's tutorial and examples, as they were then, work with today's program."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.steps import assert_holds, load
from tests.released.archive import unpack
from tests.support.manual import Reader
from tests.support.pipelines import run_one
from tests.support.processors import PACKAGE_FOLDER, needs_python, use_program
from tests.support.project import BINARY, CHECKOUT

pytestmark = [pytest.mark.embedded_only, pytest.mark.local_only]


@pytest.fixture
def manual(tmp_path):
    unpack("manual", tmp_path / "manual")
    return tmp_path / "manual"


def test_the_tutorial(project, manual):
    Reader(project).follow(manual / "docs/tutorial.md")


def test_the_demo_and_its_pipeline(project, manual):
    command = [sys.executable, manual / "examples/demo/demo.py", "--rows", "2000", "--folder", project.path / "demo"]
    demo = subprocess.run(command, env=project.env | {"FLOELINE_BINARY": str(BINARY)}, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for text in ("(incremental)", "no_more_likes_than_views of", "failed on 3 rows", "nothing to do", "equal to its"):
        assert text in demo.stdout
    assert "1 passed" in project.run("test", manual / "examples/videos").stderr


def assert_adds_up_views(project, example):
    for rows, strategy in [("1,1,10\n2,1,20\n3,2,30\n", "recompute"), ("3,2,31\n", "incremental")]:
        load(project, "raw.videos", "video_id,channel_id,views\n" + rows, "--identifier", "video_id")
        assert run_one(project, path=example / "channel_views.yaml")["strategy"] == strategy
    assert_holds(project, "analytics.channel_views", "channel_id views", [(1, 30), (2, 31)])


@needs_python
def test_the_python_example(project, manual):
    project.env["PYTHONPATH"] = str(PACKAGE_FOLDER)
    assert_adds_up_views(project, manual / "examples/python")


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a library with a sanitizer needs that build's compiler")
def test_the_cpp_example(project, manual, monkeypatch):
    example, build, toolchain = manual / "examples/cpp", BINARY.parents[1], Path(os.environ["FLOELINE_PREFIX"])
    command = [toolchain / f"bin/{platform.machine()}-conda-linux-gnu-g++", "-std=c++20", "channel_views.cc"]
    command += [f"-I{CHECKOUT}/include", f"-I{toolchain}/include", "-lfloeline", "-larrow", "-o", "channel_views"]
    command += ["-fuse-ld=mold", "-fno-link-libatomic"]
    for folder in (build, toolchain / "lib"):
        command += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    subprocess.run(command, cwd=example, check=True)
    use_program(monkeypatch, example / "channel_views")
    assert_adds_up_views(project, example)
