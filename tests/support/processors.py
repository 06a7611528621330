"""Pipelines whose targets are processors, and scripts that use the Python package."""

import subprocess
import sys
import textwrap

import pytest

from tests.support.pipelines import write_pipeline
from tests.support.project import BINARY, wait_for

PACKAGE_FOLDER = BINARY.parents[1] / "python"
needs_python = pytest.mark.skipif(
    not (PACKAGE_FOLDER / "floeline").exists(), reason="a build with a sanitizer has no Python package"
)
IMPORTS = "import floeline\nimport pyarrow as pa\nimport pyarrow.compute as pc\n"


def use_program(monkeypatch, path):
    """For the rest of the test, a project runs it in place of the build's own floeline."""
    monkeypatch.setattr("tests.support.project.BINARY", path)


def write_processor(project, code, sources=None, folder=".", name="p", **target):
    """Writes logic.py, and a pipeline whose target, out.t by default, is its function `f`. Its source is raw.s."""
    # Before any Floeline that is installed.
    project.env["PYTHONPATH"] = str(PACKAGE_FOLDER)
    project.write(f"{folder}/logic.py", IMPORTS + textwrap.dedent(code))
    target = {"table": "out.t", "python": "logic:f"} | target
    write_pipeline(project, sources or {"s": "raw.s"}, target, folder=folder, name=name)


def start_script(project, code):
    # A shell's background job ignores Ctrl-C, and so would the script.
    heed_ctrl_c = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    project.write("script.py", f"{IMPORTS}import pytest; {heed_ctrl_c}\n{textwrap.dedent(code)}")
    return subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=project.path,
        env=project.env | {"PYTHONPATH": str(PACKAGE_FOLDER)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, expect=0):
    """Gives its standard output and its standard error."""
    __tracebackhide__ = True
    with process:
        code, stdout, stderr = wait_for(process)
    assert code == expect, f"exit code {code}\n{stdout}{stderr}"
    return stdout, stderr


def run_script(project, code):
    """Runs Python in a process of its own, where its assertions must hold."""
    __tracebackhide__ = True
    return finish(start_script(project, code))[0]
