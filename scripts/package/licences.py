"""The licences of what a package bundles, from the records of the toolchain's own packages."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# They are compiled in, so no library of theirs is loaded.
COMPILED_IN = ("cli11", "cpp-httplib", "nanobind", "nlohmann_json", "xxhash")
HEADING = """\
Floeline is under the Apache License 2.0. This package also holds conda-forge's builds of the software below, each under
its own licence. Their sources are named by the recipe of each version at https://github.com/conda-forge. The libraries
are linked dynamically and can be replaced. They were stripped, and their names and search paths may have been changed.

"""


def records_of(libraries: Iterable[Path], prefix: Path) -> list[dict[str, Any]]:
    wanted = {str(library.relative_to(prefix)) for library in libraries}
    records = [json.loads(file.read_text()) for file in sorted((prefix / "conda-meta").glob("*.json"))]
    records = [record for record in records if record["name"] in COMPILED_IN or wanted.intersection(record["files"])]
    if unowned := wanted.difference(*(record["files"] for record in records)):
        raise SystemExit(f"dev: no package of the toolchain holds {min(unowned)}, so its licence is not known")
    return records


def write_licences(libraries: Iterable[Path], prefix: Path, installer: str, folder: Path) -> None:
    records = records_of(libraries, prefix)
    infos = {record["name"]: Path(record["extracted_package_dir"], "info") for record in records}
    if missing := [record for record in records if not infos[record["name"]].is_dir()]:
        infos |= _fetch_again(missing, installer)
    folder.mkdir(parents=True)
    lines = [f"{record['name']} {record['version']}: {record['license']}\n" for record in records]
    for licence in sorted(prefix.glob("share/floeline-page/*/LICENSE")):
        shutil.copytree(licence.parent, folder / licence.parent.name)
        lines.append(f"{licence.parent.name}, its makers' build, in the page: MIT\n")
    (folder / "README.txt").write_text(HEADING + "".join(lines))
    for name, info in infos.items():
        if (info / "licenses").is_dir():
            shutil.copytree(info / "licenses", folder / name)


def _fetch_again(records: list[dict[str, Any]], installer: str) -> dict[str, Path]:
    """The texts are not installed. They are only in the installer's cache, which may have been cleaned."""
    builds = [f"{record['name']}={record['version']}={record['build']}" for record in records]
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "environment")
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([installer, "create", *options, "--prefix", prefix, *builds], check=True)
        fetched = [json.loads(file.read_text()) for file in (prefix / "conda-meta").glob("*.json")]
    return {record["name"]: Path(record["extracted_package_dir"], "info") for record in fetched}
