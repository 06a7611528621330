"""A forked command behaves as a new process does. The program here is a shell, which can show what it was given."""

import shutil
import signal
import subprocess

import pytest

from tests.support.fork_server import LIBRARY, can_fork, run_forked
from tests.support.project import BINARY, HANG_TIMEOUT_S

pytestmark = pytest.mark.skipif(not can_fork(BINARY), reason="a build with a sanitizer has no fork server")


@pytest.fixture
def shell(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    shutil.copy(BINARY.with_name(LIBRARY), folder)
    return shutil.copy(shutil.which("sh"), folder)


def test_it_gets_only_its_own_words_folder_and_variables(shell, tmp_path):
    script = 'read line; printf "[%s]" "$line" "$@" "$A" "$LD_PRELOAD" "$(pwd)"; echo log >&2; exit 3'
    for env in ({"A": "a=b"}, {}):
        result = run_forked([shell, "-c", script, "sh", "", "a\nb", b"\xff"], tmp_path, env, HANG_TIMEOUT_S)
        assert result == (3, f"[][][a\nb][\\xff][{env.get('A', '')}][][{tmp_path}]", "log\n")


def test_a_signal_and_a_hang_are_reported(shell, tmp_path):
    assert run_forked([shell, "-c", "kill -KILL $$"], tmp_path, {}, HANG_TIMEOUT_S) == (-signal.SIGKILL, "", "")
    with pytest.raises(subprocess.TimeoutExpired):
        run_forked([shell, "-c", "exec sleep 1000"], tmp_path, {}, 1)
    assert run_forked([shell, "-c", "echo next"], tmp_path, {}, HANG_TIMEOUT_S) == (0, "next\n", "")


@pytest.mark.no_cross_check
def test_no_test_takes_a_crash_for_an_exit_code(shell, project, monkeypatch):
    monkeypatch.setattr("tests.support.project.BINARY", shell)
    with pytest.raises(AssertionError, match="exit code -9"):
        project.run("-c", "kill -KILL $$", expect=None)
