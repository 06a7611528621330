"""Targets that are C++ processors, through the program of cpp_processors.cc."""

import random

import pytest

from tests.e2e.steps import assert_holds
from tests.support.pipelines import Source, refusal, run_one, seeds, tally, write_pipeline
from tests.support.processors import use_program
from tests.support.project import BINARY


@pytest.fixture
def source(project, monkeypatch):
    use_program(monkeypatch, BINARY.with_name("cpp_processors"))
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "cpp": "scaled"})
    return Source(project, "raw.s", "id", "v").sync((1, 10), (2, 20))


@pytest.mark.parametrize("seed", seeds())
def test_any_history_equals_a_recompute(project, source, seed):
    draw = random.Random(seed)
    rows = {id: id for id in range(100)}
    strategies = []
    for _ in range(4):
        source.sync(*rows.items())
        strategies.append(run_one(project)["strategy"])
        assert_holds(project, "out.t", "id v", [(id, 2 * v) for id, v in rows.items()])
        rows |= {draw.randrange(120): draw.randrange(400) for _ in range(5)}
        del rows[draw.choice(list(rows))]
    assert strategies == ["recompute"] + ["incremental"] * 3
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


def test_a_new_version_recomputes(project, source):
    run_one(project)
    project.env["FACTOR"] = "3"
    assert tally(run_one(project)) == ("recompute", 0, 2, 0)
    assert_holds(project, "out.t", "id v", [(1, 30), (2, 60)])


def test_its_audits_hold(project, source):
    run_one(project)
    source.sync((1, -1), (2, 20))
    assert "v >= 0" in refusal(project, expect=3)
    source.sync((1, 900), (2, 21))
    assert run_one(project)["quarantined"] == 1
    assert_holds(project, "out.t", "id v", [(1, 20), (2, 42)])


def test_inputs_come_in_order_and_may_be_changes(project, source):
    other = Source(project, "raw.t", "id", "v").sync((7, 70), (8, 80))
    write_pipeline(project, {"t": "raw.t", "s": "raw.s"}, {"table": "out.t", "cpp": "second", "identifier": ["id"]})
    run_one(project)
    other.sync((8, 81))
    assert tally(run_one(project)) == ("incremental", 0, 1, 1)
    assert_holds(project, "out.t", "id v", [(8, 81)])


def test_failures_are_named(project, source):
    for name, expected in {
        "refusing": "refusing failed: No such currency",
        "throwing": "throwing failed: Too far",
        "null": "null pointer",
        "ragged": "ragged failed",
        "unfinished": "has no transform",
        "twin": "2 C++ processors named 'twin'",
        "scalde": "Did you mean 'scaled'?",
    }.items():
        write_pipeline(project, {"s": "raw.s"}, {"table": "out.t", "cpp": name})
        assert expected in refusal(project)
    assert "out.t" not in project.tables()


def test_where_it_cannot_run(project, monkeypatch, source):
    assert "cannot run on Spark" in refusal(project, "--engine", "spark")
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.u", "python": "logic:f"}, name="q")
    assert "both C++ and Python" in project.run("run", ".", expect=2).stderr
    use_program(monkeypatch, BINARY)
    assert "the program that is built with it" in refusal(project)
