"""A layer includes only those that CMakeLists.txt puts above it, in the order that the manual gives."""

import re
from collections import Counter

import pytest

from tests.support.project import CHECKOUT

MOST_FILES_IN_A_FOLDER = 30


def declared_layers(root):
    """Each layer, in order, with all that it may use."""
    layers = {}
    for name, rest in re.findall(r"(?m)^floeline_layer\((\w+)([^)]*)\)", (root / "CMakeLists.txt").read_text()):
        above = rest.partition("ABOVE")[2].partition("USES")[0].split()
        layers[name] = {name}.union(*(layers[other] for other in above))
    return layers


def included_layers(source, file):
    """The compiler looks for a header beside the file that includes it, and then in src."""
    for name in re.findall(r'(?m)^\s*#\s*include\s*["<]([^">]+)', file.read_text()):
        headers = [(folder / name).resolve() for folder in (file.parent, source)]
        if header := next((each for each in headers if each.is_file() and each.is_relative_to(source)), None):
            yield header.relative_to(source).parts[0]


def stray_includes(root):
    source = root.resolve() / "src"
    return [
        f"{file.relative_to(source)} includes {included}"
        for name, allowed in declared_layers(root).items()
        for file in (source / name).rglob("*")
        if file.suffix in (".cc", ".h")
        for included in included_layers(source, file)
        if included not in allowed
    ]


def crowded_folders(root):
    counts = Counter(str(file.parent.relative_to(root)) for file in (root / "src").rglob("*") if file.is_file())
    return {folder: count for folder, count in counts.items() if count > MOST_FILES_IN_A_FOLDER}


def plant(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_no_layer_includes_one_that_it_does_not_depend_on():
    assert stray_includes(CHECKOUT) == []


@pytest.mark.parametrize("header", ['"high/part/b.h"', "<high/part/b.h>", '"../../../high/part/b.h"'])
def test_a_stray_include_is_found_in_a_sub_folder(tmp_path, header):
    files = {
        "CMakeLists.txt": "floeline_layer(low HOT)\nfloeline_layer(high\n  ABOVE low USES fmt::fmt)\n",
        "src/low/part/a.h": "#include <vector>\n",
        "src/low/part/deeper/stray.cc": f'#include "low/part/a.h"\n#include {header}\n',
        "src/high/part/b.h": '#include "low/part/a.h"\n',
    }
    plant(tmp_path, files)
    assert stray_includes(tmp_path) == ["low/part/deeper/stray.cc includes high"]


def test_no_folder_is_crowded():
    assert crowded_folders(CHECKOUT) == {}


def test_a_crowded_sub_folder_is_found(tmp_path):
    plant(tmp_path, {f"src/low/{number}.h": "" for number in range(30)})
    plant(tmp_path, {f"src/low/part/{number}.h": "" for number in range(31)})
    assert crowded_folders(tmp_path) == {"src/low/part": 31}


def test_the_manual_lists_each_layer_after_those_that_it_uses():
    layers = declared_layers(CHECKOUT)
    section = (CHECKOUT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    listed = re.findall(r"(?m)^\| `(\w+)` \|", section)
    assert sorted(listed) == sorted(folder.name for folder in (CHECKOUT / "src").iterdir())
    for place, name in enumerate(listed):
        assert layers.get(name, set()) <= set(listed[: place + 1]), name
