"""A layer includes only those that CMakeLists.txt puts above it, in the order that the manual gives."""

import re

from tests.support.project import CHECKOUT


def declared_layers():
    """Each layer, in order, with all that it may use."""
    layers = {}
    for name, rest in re.findall(r"(?m)^floeline_layer\((\w+)(.*)\)", (CHECKOUT / "CMakeLists.txt").read_text()):
        above = rest.partition("ABOVE")[2].partition("USES")[0].split()
        layers[name] = {name}.union(*(layers[other] for other in above))
    return layers


def test_no_layer_includes_one_that_it_does_not_depend_on():
    layers = declared_layers()
    strays = [
        f"{file.relative_to(CHECKOUT)} includes {included}"
        for name, allowed in layers.items()
        for file in (CHECKOUT / "src" / name).rglob("*.[ch]*")
        for included in re.findall(r'(?m)^#include "(\w+)/', file.read_text())
        if included in layers.keys() - allowed
    ]
    assert strays == []


def test_the_manual_lists_each_layer_after_those_that_it_uses():
    layers = declared_layers()
    listed = re.findall(r"(?m)^\| `(\w+)` \|", (CHECKOUT / "docs/architecture.md").read_text())
    assert sorted(listed) == sorted(folder.name for folder in (CHECKOUT / "src").iterdir())
    for place, name in enumerate(listed):
        assert layers.get(name, set()) <= set(listed[: place + 1]), name
