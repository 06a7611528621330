"""Runs clang-tidy in parallel, and remembers by content what passed, for every checkout."""

import hashlib
import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE_FOLDERS = (ROOT, ROOT / "include", ROOT / "src", ROOT / "tests")
GCC_ONLY = "-Wno-subobject-linkage"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@cache
def direct_includes(file: Path) -> frozenset[Path]:
    names = map(os.fsdecode, INCLUDE.findall(file.read_bytes()))
    candidates = (folder / name for name in names for folder in (file.parent, *INCLUDE_FOLDERS))
    return frozenset(candidate.resolve() for candidate in candidates if candidate.is_file())


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: tuple[str, ...]

    def inputs(self) -> set[Path]:
        """The source and the project's headers that it reaches."""
        found, pending = {self.source}, [self.source]
        while pending:
            new = direct_includes(pending.pop()) - found
            found |= new
            pending += new
        return found

    def command(self) -> list[str]:
        options = ["--quiet", f"--config-file={ROOT}/.clang-tidy"]
        if ROOT / "include/floeline/processor.h" in self.inputs():
            options.append("--header-filter=/(src|tests|examples|include/floeline)/")
        return ["clang-tidy", *options, str(self.source), "--", *self.flags]

    def key(self) -> str:
        # The environment's name is the hash of its versions, which stands for clang-tidy and for every other header.
        files = sorted({*self.inputs(), ROOT / ".clang-tidy"})
        parts = [Path(os.environ["FLOELINE_PREFIX"]).name, *self.command()]
        parts += (f"{file} {hashlib.sha256(file.read_bytes()).hexdigest()}" for file in files)
        return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def read_flags(build: Path) -> dict[Path, tuple[str, ...]]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"])] = tuple(word for word in words[1 : words.index("-o")] if word != GCC_ONLY)
    return flags


def find_units(build: Path, sources: list[Path]) -> list[Unit]:
    """The build's own batches, since most of a file's time goes to its headers, and then the sources in none."""
    flags = read_flags(build)
    # The fuzzers are in a build of their own, and need no more than the lowest layer's flags.
    base = next(flags[file] for file in sorted(flags) if "floeline_base.dir" in file.parts)
    # The others are nanobind's own.
    units = [Unit(*entry) for entry in flags.items() if entry[0].is_relative_to(ROOT)]
    built = {file for unit in units for file in unit.inputs()}
    return units + [Unit(source, (*base, f"-I{ROOT}/tests")) for source in sources if source not in built]


def check(unit: Unit) -> bool:
    passed = Path(os.environ["FLOELINE_CACHE"], "tidy", unit.key())
    if passed.exists():
        return True
    result = subprocess.run(unit.command(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    name = os.path.relpath(unit.source, ROOT)
    if result.returncode != 0:
        print(f"{name}: failed\n{result.stdout}", end="", flush=True)
        return False
    print(f"{name}: passed", flush=True)
    # A file edited meanwhile may not be the one that was checked.
    if unit.key() == passed.name:
        passed.parent.mkdir(exist_ok=True)
        passed.touch()
    return True


def check_all(build: Path, sources: list[Path], wanted: set[Path]) -> bool:
    """Checks each unit that includes a file in `wanted`."""
    units = [unit for unit in find_units(build, sources) if unit.inputs() & wanted]
    with ThreadPoolExecutor(int(os.environ.get("FLOELINE_JOBS", len(os.sched_getaffinity(0))))) as pool:
        return all(list(pool.map(check, units)))
