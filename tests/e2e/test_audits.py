"""Nothing unaudited becomes visible."""

import datetime as dt
import shlex

import pytest

from tests.e2e.steps import assert_holds, counts, load, main_snapshot, run, write_pipeline

NOW = dt.datetime.now(dt.UTC).isoformat()
HEADER = "id,kind,n,parent,seen\n"
GOOD = HEADER + "".join(f"{i},a,{i},1,{NOW}\n" for i in range(1, 9))
# Each of the first four rows breaks one row-by-row rule, and the batch as a whole breaks the others.
BAD = HEADER + "".join(
    f"{row},2001-01-01T00:00:00Z\n" for row in ("1,,1,1", "2,z,2,1", "3,a,-3,1", "4,a,4,99", "5,a,4,1")
)
ROW_RULES = {
    "has_kind": {"not_null": ["kind"]},
    "known_kind": {"accepted_values": {"column": "kind", "values": ["a", "b"]}},
    "positive": {"check": "n > 0"},
    "has_parent": {"references": {"columns": ["parent"], "table": "raw.s", "to": ["id"]}},
}
RULES = ROW_RULES | {
    "one_each": {"unique": ["n"]},
    "enough": {"row_count": {"min": 6}},
    "steady": {"row_count": {"max_drop": "10%"}},
    "fresh": {"freshness": {"column": "seen", "max_age": "1d"}},
    "never_falls": {"sql": "SELECT id FROM target JOIN previous USING (id) WHERE target.n < previous.n"},
    "no_deletes": {"sql": "FROM changes.target WHERE _change_type = 'DELETE'"},
    "as_source": {"sql": "FROM s WHERE n < 0"},
}
FAILING_ROWS = dict.fromkeys(RULES, 1) | {"never_falls": 2, "no_deletes": 3}


def publish_good_then_load_bad(project, rules, on_fail, **target):
    load(project, "raw.s", GOOD, "--identifier", "id")
    audits = [rule | {"name": name, "on_fail": on_fail} for name, rule in rules.items()]
    write_pipeline(project, {"table": "a.t", "audits": audits} | target)
    assert "warning" not in run(project).stderr
    load(project, "raw.s", BAD, "--write", "sync")


def inspect(project, result):
    """The rows that each command in a failed run's hint prints."""
    commands = [shlex.split(line) for line in result.json["error"]["hint"].splitlines()[1:]]
    assert all(command[0] == "floeline" for command in commands)
    return [project.run(*command[1:], "--json").json_lines for command in commands]


def assert_nothing_is_staged(project, table):
    metadata = project.catalog.load_table(table).metadata
    assert list(metadata.refs) == ["main"]
    assert {snapshot.snapshot_id for snapshot in metadata.snapshots} == {e.snapshot_id for e in metadata.snapshot_log}


@pytest.mark.needs_staging
def test_every_rule_can_stop_a_run_and_shows_its_rows(project):
    publish_good_then_load_bad(project, RULES, "fail")
    before = main_snapshot(project, "a.t")
    run(project, expect=3)
    failed = run(project, expect=3)
    assert main_snapshot(project, "a.t") == before
    assert all(f"Audit {name} of a.t failed" in failed.stderr for name in RULES)
    assert dict(zip(RULES, map(len, inspect(project, failed)), strict=True)) == FAILING_ROWS
    assert len(project.catalog.load_table("a.t").metadata.refs) == 2, "failed runs must not pile up branches"

    load(project, "raw.s", GOOD + f"9,b,9,1,{NOW}\n")
    assert counts(run(project)) == (1, 0, 0, 0)
    assert_nothing_is_staged(project, "a.t")


def test_every_rule_can_warn(project):
    publish_good_then_load_bad(project, RULES, "warn")
    result = run(project)
    assert all(f"warning: Audit {name} of a.t failed" in result.stderr for name in RULES)
    assert counts(result) == (0, 5, 3, 0)


def test_quarantine_withholds_failing_rows_and_keeps_their_published_versions(project):
    publish_good_then_load_bad(project, ROW_RULES, "quarantine")
    assert counts(run(project)) == (0, 1, 3, 4)
    run(project, "--full")
    assert_holds(project, "a.t", "id kind n parent", [(i, "a", min(i, 4), 1) for i in range(1, 6)])
    assert_holds(project, "a.t_quarantine", "reason", [(f"failed the audit {name}",) for name in ROW_RULES])


def test_a_row_that_fails_several_audits_is_quarantined_once_by_the_first(project):
    load(project, "raw.s", "id\n" + "".join(f"{i}\n" for i in range(1, 8)), "--identifier", "id")
    checks = {"small": "id < 6", "odd": "id % 2 = 1", "large": "id > 2"}
    audits = [{"name": name, "check": check, "on_fail": "quarantine"} for name, check in checks.items()]
    write_pipeline(project, {"table": "a.t", "audits": audits})
    assert counts(run(project)) == (2, 0, 0, 5)
    reasons = [(f"failed the audit {name}",) for name in ["small", "small", "odd", "odd", "large"]]
    assert_holds(project, "a.t_quarantine", "reason", reasons)


def test_too_much_quarantine_fails_the_run(project):
    publish_good_then_load_bad(project, ROW_RULES, "quarantine", max_quarantine=3)
    assert "max_quarantine" in run(project, expect=3).stderr
    assert project.tables() == ["a.t", "raw.s"] and len(project.rows("a.t")) == 8


def test_rows_changed_spares_rows_that_were_there(project):
    load(project, "raw.s", "id,n\n1,-1\n", "--identifier", "id")
    write_pipeline(project, {"table": "a.t"})
    run(project)
    load(project, "raw.s", "id,n\n2,2\n")
    write_pipeline(project, {"table": "a.t", "audits": [{"check": "n > 0"}]})
    run(project, expect=3)
    write_pipeline(project, {"table": "a.t", "audits": [{"check": "n > 0", "rows": "changed"}]})
    run(project)
    load(project, "raw.s", "id,n\n3,-3\n")
    assert inspect(project, run(project, expect=3)) == [[{"id": 3, "n": -3}]]


@pytest.mark.needs_staging
def test_a_first_run_that_fails_creates_nothing(project):
    load(project, "raw.s", "id\n1\n2\n")
    write_pipeline(project, {"table": "a.fine"}, {"table": "a.t", "audits": [{"check": "id < 2"}]})
    assert inspect(project, run(project, expect=3)) == [[{"id": 2}]]
    assert project.tables() == ["raw.s"]


@pytest.mark.parametrize("staging", ["branch", "none"])
def test_targets_are_published_together_or_not_at_all(project, staging):
    load(project, "raw.s", "id,n\n1,1\n", "--identifier", "id")
    total = {"table": "a.total", "sql": "SELECT sum(n)::BIGINT AS n FROM s", "audits": [{"check": "n < 10"}]}
    write_pipeline(project, {"table": "a.copy", "staging": staging}, total | {"staging": staging})
    run(project)
    load(project, "raw.s", "id,n\n2,20\n")
    assert inspect(project, run(project, expect=3)) == [[{"n": 21}]]
    assert_holds(project, "a.copy", "n", [(1,)])
    assert_holds(project, "a.total", "n", [(1,)])

    load(project, "raw.s", "id,n\n2,2\n")
    run(project)
    assert_holds(project, "a.copy", "n", [(1,), (2,)])
    assert_holds(project, "a.total", "n", [(3,)])
    assert_nothing_is_staged(project, "a.copy")
    assert_nothing_is_staged(project, "a.total")


def test_a_reference_never_sees_the_old_rows_of_a_target(project):
    def refer_to(table):
        audit = {"references": {"columns": ["parent"], "table": table, "to": ["id"]}}
        write_pipeline(project, {"table": "a.other"}, {"table": "a.t", "audits": [audit]})

    load(project, "raw.s", "id,parent\n1,1\n2,1\n", "--identifier", "id")
    for table, advice in [("a.other", "a pipeline of its own"), ("a.t", "table: target")]:
        refer_to(table)
        assert advice in run(project, expect=2).json["error"]["hint"]
    refer_to("target")
    run(project)
    load(project, "raw.s", "id,parent\n2,1\n", "--write", "sync")
    assert run(project, expect=3).json["audits"][0]["failing_rows"] == 1
