import argparse
import base64
import hashlib
import os
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel

from scripts.package import elf
from scripts.package.licences import write_licences

ROOT = Path(__file__).resolve().parents[2]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
# The toolchain's packages are chosen for it, whatever older one their symbols would allow.
SYSROOT_GLIBC = 28
# Low, since every run of the checks makes both packages.
COMPRESSION_LEVEL = 3
DUCKDB = "libduckdb.so"
# Loaded on first use, so no other binary names it.
AZURE = "libfloeline_azure.so"


@dataclass(frozen=True)
class Packager:
    build: Path
    prefix: Path
    scratch: Path
    dist: Path
    libraries: dict[str, Path]

    def install(self, folder: Path, *options: str) -> None:
        subprocess.run(
            ["cmake", "--install", self.build, "--prefix", folder, *options], check=True, stdout=subprocess.DEVNULL
        )

    @property
    def trimmed(self) -> dict[str, Path]:
        """The copies that scripts/startup.py made, which load sooner."""
        return {path.name: path for path in (self.build / "lib/floeline").iterdir() if path.name != AZURE}

    def bundle(self, libraries: dict[str, Path], ours: list[Path], folder: Path, renamed: dict[str, str]) -> int:
        """Puts the libraries in `folder`, has `ours` load them there, and gives the oldest glibc that will do."""
        glibc = [
            elf.relocate(path, folder / renamed.get(name, name), self.prefix, "$ORIGIN", renamed)
            for name, path in libraries.items()
        ]
        for binary in ours:
            search_path = f"$ORIGIN/{os.path.relpath(folder, binary.parent)}"
            if binary.name == "floeline":
                search_path = f"{search_path}/floeline:{search_path}"
            glibc.append(elf.relocate(binary, binary, self.prefix, search_path, renamed))
        return max(SYSROOT_GLIBC, *glibc)

    def archive(self) -> Path:
        folder = self.scratch / f"floeline-{VERSION}-linux-x86_64"
        self.install(folder)
        # Users' C++ may call any part of Arrow, so its trimmed copy is the program's alone. DuckDB's serves both.
        (folder / "lib/floeline" / DUCKDB).unlink()
        ours = [
            folder / "bin/floeline",
            (folder / "lib/libfloeline.so").resolve(),
            *(folder / "lib/floeline").iterdir(),
        ]
        self.bundle(self.libraries | {DUCKDB: self.trimmed[DUCKDB]}, ours, folder / "lib", {})
        shutil.copytree(self.prefix / "include/arrow", folder / "include/arrow")
        shutil.copytree(self.scratch / "third-party", folder / "third-party")
        shutil.copy(ROOT / "LICENSE", folder)
        file = self.scratch / f"{folder.name}.tar.gz"
        with tarfile.open(file, "w:gz", compresslevel=COMPRESSION_LEVEL) as archive:
            archive.add(folder, folder.name, filter=without_owner)
        return Path(shutil.move(file, self.dist / file.name))

    def wheel(self, metadata: Path) -> Path:
        folder = metadata.parent
        self.install(folder, "--component", "python")
        self.install(folder, "--component", "older_pythons")
        # The loader would take another wheel's library of the same name for ours, or ours for theirs.
        ours = [*folder.glob("floeline/_native.*.so"), folder / "floeline" / AZURE]
        libraries = elf.needed_by(ours, self.libraries | self.trimmed)
        renamed = {name: name.replace(".so", "-floeline.so", 1) for name in libraries}
        glibc = self.bundle(libraries, ours, folder / "floeline.libs", renamed)
        shutil.copytree(self.scratch / "third-party", metadata / "licenses/third-party")
        tag = f"cp310-abi3-manylinux_2_{glibc}_x86_64"
        (metadata / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: floeline\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        file = self.scratch / f"floeline-{VERSION}-{tag}.whl"
        write_wheel(folder, f"{metadata.name}/RECORD", file)
        return Path(shutil.move(file, self.dist / file.name))


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_wheel(folder: Path, record_name: str, file: Path) -> None:
    records = []
    with zipfile.ZipFile(
        file, "w", zipfile.ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL, strict_timestamps=False
    ) as wheel:
        # The metadata goes last, as the format advises.
        for path in sorted(folder.rglob("*"), key=lambda path: (".dist-info" in str(path), path)):
            if path.is_file():
                name, content = str(path.relative_to(folder)), path.read_bytes()
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
                records.append(f'"{name}",sha256={digest},{len(content)}\n')
                wheel.write(path, name)
        wheel.writestr(record_name, "".join(records) + f"{record_name},,\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--installer", required=True, help="micromamba, mamba or conda")
    options = parser.parse_args()
    prefix, dist = Path(os.environ["FLOELINE_PREFIX"]).resolve(), ROOT / "dist"
    dist.mkdir(exist_ok=True)
    libraries = {
        name: path
        for binary in ("libfloeline.so", "python/floeline/_native.abi3.so", f"lib/floeline/{AZURE}")
        for name, path in elf.libraries_of(options.build / binary, prefix).items()
    }
    with tempfile.TemporaryDirectory(dir=options.build) as temporary, ThreadPoolExecutor() as pool:
        scratch = Path(temporary)
        write_licences(libraries.values(), prefix, options.installer, scratch / "third-party")
        with chdir(ROOT):
            metadata = scratch / "wheel" / prepare_metadata_for_build_wheel(str(scratch / "wheel"))
        packager = Packager(options.build, prefix, scratch, dist, libraries)
        made = [job.result() for job in [pool.submit(packager.wheel, metadata), pool.submit(packager.archive)]]
    # So that dist/floeline-*.whl is always one file.
    for earlier in {*dist.glob("floeline-*.whl"), *dist.glob("floeline-*.tar.gz")}.difference(made):
        earlier.unlink()
    for file in made:
        print(f"{file.relative_to(ROOT)}  {file.stat().st_size / 2**20:.0f} MB")


if __name__ == "__main__":
    main()
