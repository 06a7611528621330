"""`write: history`, judged by a plain model of SCD type 2."""

import random
from datetime import UTC, datetime

import pytest

from tests.e2e.steps import assert_holds, load
from tests.support.pipelines import Source, refusal, run_one, seeds, tally, tuples, write_pipeline
from tests.support.rows import assert_same_rows

FILES = {"s": {"files": "in/*.csv", "columns": {"id": "long", "at": "long", "a": "string", "b": "string"}}}
HISTORY = {"table": "a.h", "identifier": ["id"], "write": "history"}
BY_AT = HISTORY | {"sequence_by": "at"}


def model(events, tracked):
    """Events are (id, at, a, b, is_delete). A version has the values of its last event."""
    versions = []
    for key, at, a, b, is_delete in sorted(set(events)):
        current = versions[-1] if versions and versions[-1][0] == key and versions[-1][5] is None else None
        if current and not is_delete and tracked and current[2] == a:
            current[1:4] = at, a, b
            continue
        if current:
            current[5] = at
        if not is_delete:
            versions.append([key, at, a, b, at, None])
    return [tuple(version) for version in versions]


def arrive(project, *events):
    lines = [f"{key},{at},{a},{b},{'DELETE' if is_delete else 'INSERT'}\n" for key, at, a, b, is_delete in events]
    number = len(list(project.path.glob("in/*.csv")))
    project.write(f"in/{number:03}.csv", "id,at,a,b,_change_type\n" + "".join(lines))


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("seed", [seed * 3 + part for seed in seeds() for part in range(3)])
def test_any_order_of_arrival_gives_the_models_table(project, seed, tracked):
    chance = random.Random(seed)
    places = chance.sample([(key, at) for key in range(5) for at in range(14)], 45)
    events = [(key, at, chance.choice("xy"), chance.choice("pqr"), chance.random() < 0.25) for key, at in places]
    arrivals = events + chance.choices(events, k=20)
    chance.shuffle(arrivals)
    layout = {"format_version": chance.choice([2, 3]), "partition_by": chance.choice([[], ["bucket(2, id)"], ["a"]])}
    query = chance.choice([{}, {"sql": 'SELECT id, "at", a, b, _change_type FROM s'}])
    write_pipeline(project, FILES, BY_AT | layout | query | ({"track": ["a"]} if tracked else {}))
    taken = 0
    while taken < len(arrivals):
        for _ in range(chance.choice([1, 1, 3])):
            batch = arrivals[taken : taken + chance.randint(1, 9)]
            taken += len(batch)
            arrive(project, *batch)
        run_one(project)
        if chance.random() < 0.15:
            project.run("maintain", "a.h")
        found = [tuple(row.values()) for row in project.scan("a.h")]
        assert_same_rows(found, model(arrivals[:taken], tracked), f"after {taken} events")
    assert tally(run_one(project, "--full"))[1:] == (0, 0, 0)


def test_a_filtered_out_event_closes_the_version_before_it(project):
    write_pipeline(project, FILES, BY_AT | {"sql": "FROM s WHERE a = 'x'"})
    arrive(project, (1, 1, "x", "p", False), (1, 2, "y", "p", False), (1, 3, "x", "q", False))
    run_one(project)
    assert_holds(project, "a.h", "b valid_from valid_to", [("p", 1, 2), ("q", 3, None)])


@pytest.mark.parametrize("sql", ["FROM s", "FROM changes.s", "SELECT id, max(v) AS v FROM s GROUP BY id"])
def test_a_tables_history_goes_by_the_times_of_the_runs(project, sql):
    source = Source(project, "raw.s", "id", "v")
    write_pipeline(project, {"s": "raw.s"}, HISTORY | {"sql": sql})
    for number, rows in enumerate([[(1, 1), (2, 2)], [(1, 5), (2, 2)], [(1, 5)], [(1, 5), (2, 2)]], 1):
        source.sync(*rows)
        target = run_one(project, "--at", day(number).isoformat())
    assert tally(target) == ("incremental", 1, 0, 0)
    expected = [(1, 1, day(1), day(2)), (1, 5, day(2), None), (2, 2, day(1), day(3)), (2, 2, day(4), None)]
    assert_same_rows(tuples(project, "a.h"), expected)


@pytest.mark.parametrize("sql", ["FROM s", "FROM changes.s"])
def test_a_row_that_leaves_a_table_and_returns_as_it_was_is_current_again(project, sql):
    source = Source(project, "raw.s", "id", "at", "v")
    write_pipeline(project, {"s": "raw.s"}, BY_AT | {"sql": sql})
    for rows, expected in [
        ([(1, 1, 0), (2, 1, 0)], [(1, 1, None), (2, 1, None)]),
        ([(1, 4, 1), (2, 1, 0)], [(1, 1, 4), (1, 4, None), (2, 1, None)]),
        ([(1, 4, 1)], [(1, 1, 4), (1, 4, None), (2, 1, 1)]),
        ([(1, 4, 1), (2, 1, 0)], [(1, 1, 4), (1, 4, None), (2, 1, None)]),
    ]:
        source.sync(*rows)
        run_one(project)
        assert_holds(project, "a.h", "id valid_from valid_to", expected)


def test_a_changed_query_starts_versions_only_where_rows_differ(project):
    Source(project, "raw.s", "id", "v").sync((1, 1), (2, 20), (3, 3))
    write_pipeline(project, {"s": "raw.s"}, HISTORY)
    run_one(project, "--at", day(1).isoformat())
    write_pipeline(project, {"s": "raw.s"}, HISTORY | {"sql": "SELECT id, least(v, 10) AS v FROM s WHERE id < 3"})
    assert tally(run_one(project, "--at", day(2).isoformat())) == ("recompute", 1, 2, 0)
    assert_holds(project, "a.h", "id v valid_to", [(1, 1, None), (2, 20, day(2)), (2, 10, None), (3, 3, day(2))])
    assert "earlier versions" in project.run("verify", "p.yaml", expect=2).stdout


def test_load_keeps_a_history_and_remembers_how(project):
    load(
        project,
        "a.h",
        "id,at,a,b\n1,1,x,p\n",
        "--identifier",
        "id",
        "--write",
        "history",
        "--sequence-by",
        "at",
        "--track",
        "a",
    )
    load(project, "a.h", "id,at,a,b\n1,3,x,q\n1,5,y,q\n")
    assert_holds(project, "a.h", "a b valid_from valid_to", [("x", "q", 1, 5), ("y", "q", 5, None)])
    assert "holds the versions" in load(project, "a.h", "id,at,a,b\n1,7,z,q\n", "--write", "append", expect=2).stderr


def test_new_and_widened_columns_reach_the_kept_events_too(project):
    write_pipeline(project, {"s": {"files": "in/*.csv"}}, BY_AT | {"track": ["a"]})
    project.write("in/0.csv", "id,at,a,n\n1,1,x,1\n1,5,x,5\n")
    run_one(project)
    project.write("in/1.csv", "id,at,a,n,note\n1,3,y,2.5,late\n")
    run_one(project)
    assert_holds(
        project,
        "a.h",
        "a n note valid_from valid_to",
        [("x", 1, None, 1, 3), ("y", 2.5, "late", 3, 5), ("x", 5, None, 5, None)],
    )


def test_a_quarantined_event_leaves_no_mark_until_it_is_replayed(project):
    write_pipeline(project, FILES, BY_AT | {"audits": [{"check": "a <> 'z'", "on_fail": "quarantine"}]})
    arrive(project, (1, 1, "x", "p", False), (1, 2, "z", "p", False), (1, 3, "y", "p", False))
    assert run_one(project)["quarantined"] == 1
    assert_holds(project, "a.h", "a valid_from valid_to", [("x", 1, 3), ("y", 3, None)])
    write_pipeline(project, FILES, BY_AT)
    project.run("replay", "p.yaml")
    assert_holds(project, "a.h", "a valid_from valid_to", [("x", 1, 2), ("z", 2, 3), ("y", 3, None)])


@pytest.mark.needs_staging
def test_staging_and_rollback_take_the_kept_events_along(project):
    write_pipeline(project, FILES, BY_AT | {"track": ["a"]})
    arrive(project, (1, 1, "x", "p", False))
    run_one(project)
    arrive(project, (1, 5, "x", "q", False), (2, 9, "x", "p", True))
    run_one(project, "--stage")
    project.run("publish", "p.yaml")
    assert len(project.rows("a.h__events")) == 2
    project.run("rollback", "p.yaml")
    assert (project.rows("a.h__events"), tuples(project, "a.h")) == ([], [(1, 1, "x", "p", 1, None)])


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"table": "a.h", "write": "history"}, "needs an identifier"),
        (HISTORY | {"track": ["nope"]}, "nope"),
        ({"table": "a.h", "identifier": ["id"], "track": ["a"]}, "needs 'write: history'"),
        (HISTORY | {"sql": "SELECT *, 1 AS valid_from FROM s"}, "makes itself"),
        (HISTORY | {"sql": "SELECT *, 1.5::DOUBLE AS f FROM s", "sequence_by": "f"}, "cannot tell the versions"),
        (BY_AT | {"on_update": "patch"}, "does not apply"),
    ],
)
def test_what_cannot_be_a_history_is_refused(project, target, message):
    arrive(project, (1, 1, "x", "p", False))
    write_pipeline(project, FILES, target)
    assert message in refusal(project)
    assert project.tables() == []


def test_two_rows_with_one_identifier_and_no_order_are_refused(project):
    arrive(project, (1, 1, "x", "p", False), (1, 2, "y", "p", False))
    write_pipeline(project, FILES, HISTORY)
    assert "id = 1" in refusal(project)
