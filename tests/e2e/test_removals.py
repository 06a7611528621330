"""An upsert removes the rows that leave its query: by a delete, an update out of the WHERE, or a new identifier."""

import json

import pytest

from tests.support.pipelines import Source, refusal, run, run_one, tally, tuples, write_pipeline
from tests.support.rows import assert_same_rows

SOURCES = {"s": "raw.s", "d": "raw.d"}


@pytest.fixture
def source(project):
    return Source(project, "raw.s", "id", "k", "active").sync((1, 10, 1), (2, 20, 1), (3, 30, 1))


@pytest.fixture
def lookup(project):
    return Source(project, "raw.d", "k", "label").sync((10, 100), (20, 200), (30, 300))


def start(project, sql, identifier=("id",), **target):
    sources = {name: table for name, table in SOURCES.items() if table in project.tables()}
    write_pipeline(project, sources, {"table": "out.t", "sql": sql, "identifier": list(identifier), **target})
    run(project)


@pytest.mark.parametrize("target", [{}, {"sequence_by": "k"}])
@pytest.mark.parametrize(
    "condition",
    ["active = 1", "active = 1 OR _change_type = 'DELETE'", "active = 1 AND _change_type <> 'UPDATE_BEFORE'"],
)
def test_an_update_out_of_the_where_removes_the_row(project, source, condition, target):
    start(project, f"FROM changes.s WHERE {condition}", **target)
    source.sync((1, 11, 0), (2, 21, 1))
    assert tally(run_one(project)) == ("incremental", 0, 1, 2)
    assert tuples(project, "out.t") == [(2, 21, 1)]
    source.sync((1, 12, 1), (2, 21, 1))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(1, 12, 1), (2, 21, 1)])


def test_an_update_of_the_identifier_moves_the_row(project, source):
    start(project, "SELECT k, id, _change_type FROM changes.s", ["k"])
    source.sync((1, 20, 1), (2, 10, 1), (3, 31, 1))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(20, 1), (10, 2), (31, 3)])


def test_an_unnested_row_loses_the_elements_that_are_gone(project, source):
    start(project, "SELECT id, unnest(range(k // 10)) AS n, _change_type FROM changes.s", ["id", "n"])
    source.sync((1, 0, 1), (2, 20, 1), (3, 10, 1))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(2, 0), (2, 1), (3, 0)])


def test_a_row_leaves_even_if_its_lookup_has_gone_first(project, source, lookup):
    start(project, "SELECT id, label, _change_type FROM changes.s JOIN d USING (k)")
    lookup.sync((30, 300))
    source.sync((2, 21, 1), (3, 30, 0))
    run(project)
    assert tuples(project, "out.t") == [(3, 300)]


@pytest.mark.parametrize("join", ["", "JOIN d USING (k)"])
@pytest.mark.parametrize(("moved", "stays"), [(1, 2), (2, 1)])
def test_an_identifier_that_another_row_gives_stays(project, lookup, join, moved, stays):
    source = Source(project, "raw.s", "id", "k").sync((1, 10))
    start(project, f"SELECT k, id, _change_type FROM changes.s {join}", ["k"])
    source.sync((1, 10), (2, 10))
    run(project)
    source.sync((moved, 20), (stays, 10))
    run(project)
    assert_same_rows(tuples(project, "out.t"), [(20, moved), (10, stays)])


@pytest.mark.parametrize("join", ["", "JOIN d USING (k)"])
def test_the_newest_row_that_gives_an_identifier_has_it(project, lookup, join):
    source = Source(project, "raw.s", "id", "k", "v").sync((1, 10, 100), (2, 20, 5), (3, 30, 9), (4, 30, 8), (5, 30, 7))
    start(project, f"SELECT k, id, v, _change_type FROM changes.s {join} WHERE v > 0", ["k"], sequence_by="v")
    for rows, expected in [
        ([(1, 10, -1), (2, 20, 5), (4, 30, 8), (5, 30, 7)], [(20, 2, 5), (30, 4, 8)]),
        ([(2, 10, 6), (4, 30, 8)], [(10, 2, 6), (30, 4, 8)]),
        ([(2, 30, 1), (4, 10, 2), (6, 20, 1)], [(30, 2, 1), (10, 4, 2), (20, 6, 1)]),
    ]:
        source.sync(*rows)
        run(project)
        assert_same_rows(tuples(project, "out.t"), expected)


@pytest.mark.parametrize("join", ["", "JOIN d USING (k)"])
def test_a_row_that_never_passed_removes_nothing(project, source, lookup, join):
    source.sync((1, 10, 1), (2, 10, 0), (3, 10, 0))
    start(project, f"SELECT k, id, _change_type FROM changes.s {join} WHERE active = 1", ["k"])
    source.sync((1, 10, 1), (2, 10, 2), (4, 10, 0))
    run(project)
    assert tuples(project, "out.t") == [(10, 1)]


@pytest.mark.parametrize("join", ["", "JOIN d USING (k)"])
@pytest.mark.parametrize(
    ("condition", "left"), [("_change_type <> 'DELETE'", [(1,), (3,)]), ("_change_type = 'INSERT'", [(1,), (2,), (3,)])]
)
def test_changes_that_the_query_passes_over_by_type_remove_nothing(project, source, lookup, join, condition, left):
    start(project, f"SELECT id, _change_type FROM changes.s {join} WHERE active = 1 AND {condition}")
    source.sync((2, 20, 0), (3, 30, 1))
    run(project)
    assert_same_rows(tuples(project, "out.t"), left)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT label AS id, _change_type FROM changes.s JOIN d USING (k)", "id does not follow from the changed row"),
        ("SELECT id, s._change_type FROM changes.s JOIN changes.d USING (k)", "come in different runs"),
    ],
)
def test_a_query_whose_removals_cannot_be_told_is_refused(project, source, lookup, sql, cause):
    write_pipeline(project, SOURCES, {"table": "out.t", "sql": sql, "identifier": ["id"]})
    assert cause in project.run("plan", "p.yaml", expect=2).stderr
    assert cause in refusal(project)


def test_files_of_changes_carry_deletes_through_a_filter(project):
    target = {"table": "out.t", "sql": "FROM f WHERE active", "identifier": ["id"]}
    write_pipeline(project, {"f": {"files": "in/*.csv"}}, target)
    for number, rows in enumerate(["1,true,INSERT\n2,true,INSERT\n3,true,INSERT", "1,,DELETE\n2,false,UPDATE_AFTER"]):
        project.write(f"in/{number}.csv", f"id,active,_change_type\n{rows}\n")
        run(project)
    assert tuples(project, "out.t") == [(3, True)]


def play(project, target, *steps, expect=0):
    """Gives a topic's records to a fixture. Each step is its records, and the rows that must then be there."""
    lookups = {"d": [{"k": 1, "label": "one"}]}
    fixture = [{"given": {"e": records} | lookups, "expect": {"out.t": rows}} for records, rows in steps]
    pipeline = {
        "sources": {"e": {"kafka": {"brokers": "127.0.0.1:1", "topic": "e"}}, "d": {"table": "raw.d"}},
        "targets": [{"table": "out.t", "identifier": ["id"]} | target],
        "tests": [{"name": "it holds", "steps": fixture}],
    }
    if "sql" not in target:
        del pipeline["sources"]["d"], lookups["d"]
        for step in fixture:
            del step["given"]["d"]
    project.write("p.yaml", json.dumps(pipeline))
    return project.run("test", "p.yaml", expect=expect).stdout


@pytest.mark.local_only
@pytest.mark.parametrize(
    "sql",
    [
        "FROM e WHERE k = 1",
        "SELECT id, label, _change_type, FROM e JOIN d USING (k) -- A comment.",
        "WITH r AS (FROM e) SELECT id + 0 AS id, _change_type FROM d CROSS JOIN r WHERE r.k IN (SELECT k FROM d)",
    ],
)
def test_a_topics_deletes_and_updates_pass_filters_and_joins(project, sql):
    first = [{"id": id, "k": 1} for id in range(1, 6)]
    second = [
        *({"id": 1, "_change_type": "DELETE"}, {"id": 2, "k": 2}),
        *({"id": 3, "k": 2}, {"id": 3, "k": 1}, {"id": 4, "k": 1}, {"id": 4, "k": 2}, {"id": 6, "k": 2}),
    ]
    play(project, {"sql": sql}, (first, [{"id": id} for id in range(1, 6)]), (second, [{"id": 3}, {"id": 5}]))


@pytest.mark.local_only
def test_a_topics_removal_holds_against_older_records(project):
    target = {"sql": "SELECT id, v FROM e WHERE k = 1", "sequence_by": "v"}
    play(
        project,
        target,
        ([{"id": 1, "k": 1, "v": 5}, {"id": 2, "k": 1, "v": 5}], [{"id": 1}, {"id": 2}]),
        ([{"id": 1, "k": 2, "v": 7}, {"id": 1, "k": 1, "v": 6}, {"id": 2, "k": 2, "v": 4}], [{"id": 2}]),
        ([{"id": 1, "k": 1, "v": 6}], [{"id": 2}]),
    )


@pytest.mark.local_only
def test_a_topics_before_image_removes_the_old_identifier(project):
    def update(old, new):
        return [{"id": old, "_change_type": "UPDATE_BEFORE"}, {"id": new, "_change_type": "UPDATE_AFTER"}]

    play(
        project,
        {},
        ([{"id": 1}, {"id": 2}], [{"id": 1}, {"id": 2}]),
        (update(1, 3) + update(2, 2), [{"id": 2}, {"id": 3}]),
    )


@pytest.mark.local_only
@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ({"sql": "FROM e WHERE k = 1", "on_update": "patch"}, "patches may lack the columns"),
        ({"sql": "SELECT label AS id FROM e JOIN d USING (k)"}, "does not follow from the changed row"),
    ],
)
def test_a_topics_query_whose_removals_cannot_be_told_is_refused(project, target, cause):
    assert cause in play(project, target, ([{"id": 1, "k": 1}], []), expect=3)
