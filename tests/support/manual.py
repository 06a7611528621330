"""Follows a page of the manual as a reader would."""

import json
import re
import shlex
import subprocess

from tests.support.project import BINARY, CHECKOUT, HANG_TIMEOUT_S
from tests.support.telemetry import fetch, serving, wait_for

# What differs from one run to the next, or between a terminal and a pipe.
VARYING = [
    (r"^\[\S+ [0-9a-f]{16}\] ", ""),
    (r"^\S+/shop/", ""),
    (r"\b[0-9a-f]{16}\b|\b\d{15,}\b", "ID"),
    (r"^  time: .*", "time"),
    (r"just now|[\d.]+ ?(ms|s|min)( ago)?\b", "TIME"),
    (r"[\d.]+ K?B\b", "SIZE"),
    (r"\.{4,}", "..."),
    (r" +", " "),
]
BLOCK = re.compile(r"(?:(Add this to\s)?`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def steady(output):
    for pattern, stand_in in VARYING:
        output = re.sub(pattern, stand_in, output, flags=re.MULTILINE)
    return [line.strip() for line in output.strip().splitlines()]


def shape_of(value, path=""):
    """The path of every key."""
    if isinstance(value, list):
        return set().union(*(shape_of(item, path) for item in value))
    items = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(shape_of(item, f"{path}/{key}") for key, item in items))


def assert_like(example, real):
    """The real value has each key of the example."""
    __tracebackhide__ = True
    lacking = shape_of(json.loads(example)) - shape_of(real)
    assert not lacking, f"{real} lacks {lacking}"


def assert_in_cpp_examples(text):
    """Other tests build and run those."""
    sources = [" ".join(file.read_text().split()) for file in (CHECKOUT / "examples/cpp").glob("*.cc")]
    assert any(" ".join(text.split()) in source for source in sources)


class Reader:
    """Saves the files that a page names, and types its commands into one terminal."""

    def __init__(self, project, replacing=None, path=None):
        """`replacing` has the test's own addresses and times, by those in the page. `path` has further programs."""
        self.project, self.folder, self.replacing = project, project.path, replacing or {}
        self.path = ":".join(map(str, filter(None, [path, BINARY.parent, project.env["PATH"]])))

    def follow(self, page, **handlers):
        """A handler is given each block in its language that is not a file. `before` is called before each command."""
        text = (CHECKOUT / page).read_text()
        for shown, own in self.replacing.items():
            text = text.replace(shown, own)
        blocks = BLOCK.findall(text)
        assert blocks, f"{page} has no example"
        for adds, file, language, body in blocks:
            if language in ("sh", "console"):
                handlers.get("before", lambda: None)()
                steps = re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else body.splitlines()
                for step in steps:
                    self.type(*step.split("\n", 1))
            elif file:
                self.project.write(self.folder / file, ((self.folder / file).read_text() if adds else "") + body)
            else:
                assert language in handlers, f"nothing would run this block:\n{body}"
                handlers[language](body)

    def type(self, command, shown=None):
        words = shlex.split(command, comments=True)
        if words[0] == "cd":
            self.folder /= words[1]
        elif words[0] == "./dev":
            # One is this suite, and the other is run by test_the_demo.
            assert words[1:] in (["test"], ["demo"])
        elif words[:2] == ["floeline", "ui"]:
            with serving(self.project, *words[1:], cwd=self.folder) as address:
                wait_for(lambda: '"up_to_date"' in fetch(f"{address}/api/status")[1])
        elif "--follow" in words:
            with serving(self.project, *words[1:], "--metrics", "prometheus:0", cwd=self.folder) as address:
                wait_for(lambda: fetch(f"{address}/{'readyz' if words[1] == 'run' else 'healthz'}")[0] == 200)
        else:
            code, output = self.outcome_of(command)
            expected = (2, 3, 4) if "error: " in (shown or "") else (1,) if "# fails" in command else (0,)
            assert code in expected, f"{command}\n{output}"
            assert shown is None or steady(output) == steady(shown), f"{command}\n{output}"

    def outcome_of(self, command):
        self.project.name_lake()
        done = subprocess.run(
            ["bash", "-c", f"{{ {command}\n}} 2>&1"],
            cwd=self.folder,
            env=self.project.env | {"PATH": self.path},
            capture_output=True,
            text=True,
            timeout=HANG_TIMEOUT_S,
        )
        return done.returncode, done.stdout
