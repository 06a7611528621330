"""How ./dev gets its tools, with a stand-in for the release server and for the installer it serves."""

import hashlib
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.project import CHECKOUT

SYSTEM_TOOLS = "bash cat chmod curl cut dirname find flock grep mkdir mv nproc realpath rm sed sha256sum touch uname"

# Logs its arguments, and makes an environment whose cmake only marks the build folder as CMake would.
INSTALLER = r"""#!/usr/bin/env bash
echo "$*" >>"$HOME/installs"
[ ! -e "$HOME/offline" ] || exit 1
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" "$2/include"
touch "$2/include/duckdb.h"
cat >"$2/bin/cmake" <<'END'
#!/usr/bin/env bash
[ "$1" = -S ] || exit 0
touch "$4/build.ninja"
printf 'compiler=%s/bin/g++\nfolder=%s\n' "$FLOELINE_PREFIX" "$4" >"$4/CMakeCache.txt"
option=${!#}
echo "${option#-D}" | sed 's/=/:BOOL=/' >>"$4/CMakeCache.txt"
END
chmod +x "$2/bin/cmake"
"""


class Machine:
    """A home with no installer on PATH, and copies of ./dev that expect the stand-in's checksum."""

    def __init__(self, folder, releases_url):
        self.folder = folder
        self.home = folder / "my home"
        self.bin = folder / "bin"
        self.home.mkdir()
        self.bin.mkdir()
        for tool in SYSTEM_TOOLS.split():
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.env = {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "FLOELINE_MICROMAMBA_URL": releases_url,
            "FLOELINE_ENVIRONMENTS": str(folder / "environments"),
        }
        self.toolchain = (CHECKOUT / "scripts/toolchain.sh").read_text()
        version = re.search(r"^MICROMAMBA_VERSION=(.*)", self.toolchain, re.MULTILINE)[1]
        self.release = folder / "releases" / version / "micromamba-linux-64"
        self.release.parent.mkdir(parents=True)
        self.release.write_text(INSTALLER)

    def clone(self, name="my checkout"):
        checkout = self.folder / name
        (checkout / "scripts").mkdir(parents=True)
        for file in ("dev", "environment.yml"):
            shutil.copy(CHECKOUT / file, checkout)
        pin = f"MICROMAMBA_SHA256={hashlib.sha256(INSTALLER.encode()).hexdigest()}"
        toolchain = re.sub(r"MICROMAMBA_SHA256=\w{64}", pin, self.toolchain)
        # The stand-in's environments have no Node to fetch them with.
        (checkout / "scripts/toolchain.sh").write_text(toolchain + "install_page_libraries() { :; }\n")
        return checkout

    def dev(self, checkout, command="build", expect=0):
        result = subprocess.run([checkout / "dev", command], env=self.env, capture_output=True, text=True)
        assert result.returncode == expect, result.stderr
        return result

    def installs(self):
        log = self.home / "installs"
        return log.read_text().splitlines() if log.exists() else []

    def downloads(self):
        return [file.name for file in self.home.glob(".cache/floeline/micromamba-*/*")]


@pytest.fixture
def machine(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "releases")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Machine(tmp_path, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_downloads_micromamba_and_installs_from_conda_forge_alone(machine):
    checkout = machine.clone()
    machine.dev(checkout)
    assert machine.downloads() == ["micromamba"]
    [install] = machine.installs()
    assert f"--prefix {machine.folder}/environments/env-" in install
    assert "--override-channels --channel conda-forge gxx_linux-64=" in install
    assert "#" not in install


def test_a_wrong_checksum_runs_and_keeps_nothing(machine):
    machine.release.write_text(INSTALLER + "# another build\n")
    assert "wrong checksum" in machine.dev(machine.clone(), expect=1).stderr
    assert machine.downloads() == machine.installs() == []


def test_a_failed_download_says_what_to_do(machine):
    machine.release.unlink()
    assert re.search("could not download .* put micromamba", machine.dev(machine.clone(), expect=1).stderr)
    assert machine.downloads() == machine.installs() == []


@pytest.mark.parametrize("name", ["micromamba", "mamba", "conda"])
def test_an_installer_on_path_is_used(machine, name):
    machine.release.rename(machine.bin / name).chmod(0o755)
    machine.dev(machine.clone())
    assert machine.downloads() == []
    assert len(machine.installs()) == 1


def test_a_failed_install_is_tried_again(machine):
    checkout = machine.clone()
    (machine.home / "offline").touch()
    machine.dev(checkout, expect=1)
    (machine.home / "offline").unlink()
    machine.dev(checkout)
    assert len(machine.installs()) == 2


def test_checkouts_that_start_together_install_once(machine):
    checkouts = [machine.clone(f"checkout {number}") for number in range(4)]
    with ThreadPoolExecutor(len(checkouts)) as pool:
        list(pool.map(machine.dev, checkouts))
    assert len(machine.installs()) == 1


@pytest.mark.parametrize("change", ["nothing", "environment", "place"])
def test_the_build_folder_is_emptied_only_when_stale(machine, change):
    checkout = machine.clone()
    machine.dev(checkout)
    (checkout / "build/release/old.o").touch()
    if change == "environment":
        (checkout / "environment.yml").write_text("dependencies:\n  - cmake\n")
    if change == "place":
        checkout = checkout.rename(machine.folder / "moved")
    machine.dev(checkout)
    assert (checkout / "build/release/old.o").exists() == (change == "nothing")


def test_each_build_has_its_own_folder_and_option(machine):
    checkout = machine.clone()
    options = {"release": "QUICK:BOOL=ON", "optimised": "QUICK:BOOL=OFF", "lto": "LTO:BOOL=ON"}
    for name, option in options.items():
        machine.env["FLOELINE_BUILD"] = name
        machine.dev(checkout)
        assert f"FLOELINE_{option}" in (checkout / "build" / name / "CMakeCache.txt").read_text()


def test_a_folder_that_lost_its_option_gets_it_back(machine):
    checkout = machine.clone()
    machine.dev(checkout)
    cache = checkout / "build/release/CMakeCache.txt"
    cache.write_text(cache.read_text().replace("=ON", "=OFF"))
    machine.dev(checkout)
    assert "FLOELINE_QUICK:BOOL=ON" in cache.read_text()


def test_help_and_mistakes_install_nothing(machine):
    checkout = machine.clone()
    assert "spark-test" in machine.dev(checkout, "help").stdout
    assert "unknown command 'biuld'" in machine.dev(checkout, "biuld", expect=1).stderr
    assert machine.installs() == []
