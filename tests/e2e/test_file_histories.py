"""Seeded histories of a folder, with kills and a second runner, against a plain model. FLOELINE_SEEDS sets how many."""

import os
import random
import time
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.e2e.file_steps import from_files, settle
from tests.e2e.steps import run
from tests.support.project import wait_for

SEEDS = int(os.environ.get("FLOELINE_SEEDS", "1"))
ROUNDS = 8
TOTALS = "SELECT k, sum(n)::BIGINT AS n FROM f GROUP BY k"
MODES = {
    "append, replace": ({"on_rewrite": "replace"}, {}),
    "append, append": ({"on_rewrite": "append"}, {"sql": "SELECT k, n FROM f"}),
    "upsert": ({}, {"identifier": "k"}),
    "sync": ({}, {"write": "sync"}),
    "sync by identifier": ({}, {"write": "sync", "identifier": "k"}),
    "totals, replace": ({"on_rewrite": "replace"}, {"sql": TOTALS, "identifier": "k"}),
    "totals, append": ({"on_rewrite": "append"}, {"sql": TOTALS}),
}


@dataclass
class Taken:
    """A file as the last run saw it, and the places in Model.takes of its parts."""

    rows: list
    time_ns: int
    takes: list = field(default_factory=list)
    was_gone: bool = False


class Model:
    """The table of cases in docs/file-sources.md."""

    def __init__(self, source, target):
        self.target = target
        self.replaces = source.get("on_rewrite") == "replace" or target.get("write") == "sync"
        self.takes = []
        self.known = {}

    def look(self, folder):
        """`folder` has each file's rows and time."""
        before, changed = dict(self.known), {}
        for path, (rows, _) in folder.items():
            if path in before and not before[path].was_gone and rows[: len(before[path].rows)] == before[path].rows:
                changed[path] = before.pop(path)
        for path, (rows, time_ns) in folder.items():
            old = next((old for old, was in before.items() if (was.rows, was.time_ns) == (rows, time_ns)), None)
            if path not in changed and old:
                changed[path] = before.pop(old)
        for path, (rows, time_ns) in sorted(folder.items(), key=lambda entry: entry[1][1]):
            if (displaced := before.pop(path, None)) and self.replaces:
                for place in displaced.takes:
                    self.takes[place] = []
            taken = changed.setdefault(path, Taken([], time_ns))
            if len(rows) > len(taken.rows):
                taken.takes.append(len(self.takes))
                self.takes.append(rows[len(taken.rows) :])
            taken.rows, taken.time_ns = rows, time_ns
        for taken in before.values():
            taken.was_gone = True
        self.known = before | changed

    def rows(self):
        rows = [row for take in self.takes for row in take]
        if self.target.get("sql") == TOTALS:
            return Counter((key, sum(n for k, n in rows if k == key)) for key in dict(rows))
        return Counter(dict(rows).items() if "identifier" in self.target else rows)


class Folder:
    def __init__(self, project, rng):
        self.path, self.rng = project.path / "in", rng
        self.path.mkdir()
        self.rows, self.earlier = {}, []
        self.touched = set()

    def write(self, name, rows):
        (self.path / name).write_text("k,n\n" + "".join(f"{k},{n}\n" for k, n in rows))
        settle(self.path / name)
        self.rows[name] = rows
        self.earlier.append((name, rows))

    def some_rows(self, without=()):
        keys = sorted(set(range(12)) - {k for k, _ in without})
        return [(k, self.rng.randrange(3)) for k in self.rng.sample(keys, min(len(keys), self.rng.randint(1, 3)))]

    def change(self):
        """A file changes once between two runs, so that the model need not guess what a run can tell."""
        rng, new = self.rng, f"{self.rng.randrange(6)}.csv"
        old = rng.choice(sorted(self.rows)) if self.rows else None
        kind = (
            rng.choice(["add", "add", "copy", "rename", "grow", "edit", "revert", "touch", "delete"]) if old else "add"
        )
        names = {"add": {new}, "copy": {new}, "rename": {old, new}}.get(kind, {old})
        if names & self.touched:
            return
        self.touched |= names
        if kind in ("add", "edit"):
            self.write(names.pop(), self.some_rows())
        elif kind in ("copy", "touch"):
            self.write(names.pop(), self.rows[old])
        elif kind == "grow":
            self.write(old, self.rows[old] + self.some_rows(self.rows[old]))
        elif kind == "revert":
            self.write(old, rng.choice([rows for name, rows in self.earlier if name == old] or [self.rows[old]]))
        elif kind == "rename":
            (self.path / old).rename(self.path / new)
            self.rows[new] = self.rows.pop(old)
        else:
            (self.path / old).unlink()
            del self.rows[old]

    def state(self):
        self.touched.clear()
        return {name: (rows, (self.path / name).stat().st_mtime_ns) for name, rows in self.rows.items()}


def race(project, rng, usual_s):
    """Two runs at once, of which one or both are killed."""
    with project.start("run", "p.yaml") as first, project.start("run", "p.yaml") as second:
        time.sleep(usual_s * rng.uniform(0.6, 1.5))
        first.kill()
        if rng.random() < 0.5:
            second.kill()
        for process in (first, second):
            code, _, stderr = wait_for(process)
            assert code in (0, -9), stderr


@pytest.mark.local_only
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("mode", MODES)
def test_the_target_follows_the_model(project, mode, seed):
    rng = random.Random(f"{mode} {seed}")
    source, target = MODES[mode]
    from_files(project, source, **target)
    folder, model = Folder(project, rng), Model(source, target)
    folder.write("first.csv", folder.some_rows())
    model.look(folder.state())
    usual_s = project.seconds_to_run("run", "p.yaml")
    for turn in range(ROUNDS):
        for _ in range(rng.randint(1, 4)):
            folder.change()
        model.look(folder.state())
        if rng.random() < 0.5:
            race(project, rng, usual_s)
        run(project)
        assert Counter((row["k"], row["n"]) for row in project.rows("a.t")) == model.rows(), f"in round {turn}"
