"""A project of many models with nothing to do, against one of them."""

import sys
from functools import partial

from bench.measure import checked, compare
from bench.project import temporary_project
from bench.workload import Workload

LAYERS, WIDTH = 10, 20


def query_of(layer: int, place: int) -> str:
    """Each reads two models of the layer before."""
    left, right = (f"models.m{layer - 1}_{(place + step) % WIDTH}" if layer else "raw.counts" for step in (0, 1))
    return f"SELECT id, (a.n + b.n) % 1000 AS n FROM {left} a JOIN {right} b USING (id)"


def run(workload: Workload, repetitions: int) -> None:
    print(f"\nmany-models: {LAYERS * WIDTH} models with nothing to do")
    with temporary_project() as project:
        (project.path / "counts.csv").write_text("id,n\n" + "".join(f"{row},{row}\n" for row in range(1000)))
        project.run("load", "raw.counts", "counts.csv", "--identifier=id")
        (project.path / "models").mkdir()
        for layer in range(LAYERS):
            for place in range(WIDTH):
                text = f"-- table: models.m{layer}_{place}\n{query_of(layer, place)}\n"
                (project.path / f"models/m{layer}_{place}.sql").write_text(text)
        print(f"  The first run took {project.run('run', 'models').seconds:.1f} s")

        def require_idle() -> None:
            if "published" in project.last_output:
                sys.exit("bench: a run had something to do")

        paths = {"One": f"models/m{LAYERS - 1}_0.sql", "All": "models"}
        jobs = {name: checked(partial(project.run, "run", path), require_idle) for name, path in paths.items()}
        one, every = compare(jobs, repetitions)
        print(f"  All take {every.seconds / one.seconds:.1f} times as long as one.")
