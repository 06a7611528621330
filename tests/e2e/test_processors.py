"""Targets that are Python functions, through the `floeline` program."""

import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.e2e.steps import assert_holds, metadata_locations
from tests.support.pipelines import Source, refusal, run_one, seeds, tally
from tests.support.processors import needs_python, write_processor

pytestmark = needs_python

TOTALS = """
    @floeline.processor(identifier=["k"], scope={"s": ["k"]})
    def f(s):
        print("given", s.num_rows)
        return s.group_by("k").aggregate([("v", "sum")])
"""
DOUBLED = """
    FACTOR = 2

    def scaled(values):
        return pc.multiply(values, FACTOR)

    @floeline.processor(identifier=["id"], scope={"s": ["id"]})
    def f(s):
        return pa.table({"id": s["id"], "v": scaled(s["v"])})
"""


@pytest.fixture
def source(project):
    return Source(project, "raw.s", "id", "k", "v").sync((1, 1, 10), (2, 1, 20), (3, 2, 30))


def totals_of(rows):
    totals = Counter()
    for _, key, value in rows:
        totals[key] += value
    return list(totals.items())


def test_the_schema_follows_what_a_processor_gives(project, source):
    write_processor(project, DOUBLED.replace('"v": scaled', '"k": s["k"], "v": scaled'))
    run_one(project)
    write_processor(project, DOUBLED.replace('scaled(s["v"])', 'pc.cast(s["v"], pa.string())'))
    run_one(project)
    source.sync((1, 1, 11), (2, 1, 20))
    assert tally(run_one(project)) == ("incremental", 0, 1, 1)
    assert sorted(project.rows("out.t"), key=str) == [{"id": 1, "v": "11"}, {"id": 2, "v": "20"}]


def test_only_the_changed_scopes_are_given(project, source):
    write_processor(project, TOTALS)
    assert tally(run_one(project)) == ("recompute", 2, 0, 0)
    source.sync((1, 1, 10), (2, 1, 20), (3, 2, 31))
    plan = project.run("plan", "p.yaml", "--json")
    assert plan.json["targets"][0]["strategy"] == "incremental" and "given" not in plan.stderr
    result = project.run("run", "p.yaml", "--json")
    assert tally(result.json["targets"][0]) == ("incremental", 0, 1, 0)
    assert "given 1\n" in result.stderr and result.stderr.count("given") == 1
    assert_holds(project, "out.t", "k v_sum", [(1, 30), (2, 31)])
    quiet = project.run("run", "p.yaml", "--json")
    assert quiet.json["outcome"] == "up_to_date" and "given" not in quiet.stderr


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("version", [2, 3])
def test_any_history_of_a_join_equals_a_recompute(project, seed, version):
    code = """
        @floeline.processor(identifier=["k"], scope={"s": ["k"], "weights": ["k"]})
        def f(s, weights):
            joined = s.join(weights, "k", join_type="inner")
            products = pa.table({"k": joined["k"], "v": pc.multiply(joined["v"], joined["w"])})
            return products.group_by("k").aggregate([("v", "sum")])
    """
    write_processor(project, code, {"s": "raw.s", "weights": "raw.weights"}, format_version=version)
    draw = random.Random(f"{seed} {version}")
    source, weights = Source(project, "raw.s", "id", "k", "v"), Source(project, "raw.weights", "k", "w")
    rows = {id: (id, id % 40, id) for id in range(200)}
    weight = dict.fromkeys(range(40), 1)
    strategies = []
    for _ in range(5):
        source.sync(*rows.values())
        weights.sync(*weight.items())
        strategies.append(run_one(project)["strategy"])
        expected = [(key, total * weight[key]) for key, total in totals_of(rows.values()) if key in weight]
        assert_holds(project, "out.t", "k v_sum", expected)
        for id in draw.sample(range(210), 2):
            rows[id] = (id, draw.randrange(42), draw.randrange(100))
        del rows[draw.choice(list(rows))], weight[draw.choice(list(weight))]
        weight[draw.randrange(42)] = draw.randrange(5)
    assert strategies == ["recompute"] + ["incremental"] * 4
    assert project.run("verify", "p.yaml", "--json").json["outcome"] == "equal"


@pytest.mark.local_only
def test_a_large_input_is_given_in_pieces(project):
    count = 1_200_000
    ids = pa.array(range(count), pa.int64())
    project.run("load", "raw.s", project.write("s.parquet", pa.table({"k": pc.bit_wise_and(ids, 1023), "v": ids})))
    write_processor(project, TOTALS)
    log = project.run("run", "p.yaml", "--memory-limit", "64MB").stderr
    pieces = [int(line.split()[1]) for line in log.splitlines() if line.startswith("given")]
    assert len(pieces) > 1 and sum(pieces) == count
    assert_holds(project, "out.t", "k v_sum", [(key, sum(range(key, count, 1024))) for key in range(1024)])


def test_a_plain_function_is_recomputed_whole(project, source):
    write_processor(project, "def f(s, least=20): return s.filter(pc.field('v') >= least)", identifier=["id"])
    run_one(project)
    source.sync((1, 1, 25), (2, 1, 20))
    plan = project.run("plan", "p.yaml").stdout
    assert tally(run_one(project)) == ("recompute", 1, 0, 1)
    assert_holds(project, "out.t", "id v", [(1, 25), (2, 20)])
    assert "Give it a scope" in plan


def test_an_edit_is_noticed_and_a_comment_is_not(project, source):
    write_processor(project, DOUBLED)
    run_one(project)
    write_processor(project, DOUBLED.replace("(s):", '(s):\n        "Twice."  # A note') + "    UNUSED = 1\n")
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    write_processor(project, DOUBLED.replace("FACTOR = 2", "FACTOR = 3"))
    target = run_one(project)
    assert tally(target) == ("recompute", 0, 3, 0) and "processor" in target["reason"]
    assert_holds(project, "out.t", "id v", [(1, 30), (2, 60), (3, 90)])


def test_an_edit_to_a_module_that_it_imports_is_noticed(project, source):
    project.write("helpers/__init__.py", "from .rates import FACTOR")
    project.write("helpers/rates.py", "FACTOR = 2")
    write_processor(project, DOUBLED.replace("FACTOR = 2", "from helpers import FACTOR"))
    run_one(project)
    project.write("helpers/rates.py", '"Rates."\nFACTOR = 2  # A note')
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    project.write("helpers/rates.py", "FACTOR = 1 + 2")
    run_one(project)
    assert_holds(project, "out.t", "id v", [(1, 30), (2, 60), (3, 90)])


def test_a_given_version_decides_alone(project, source):
    write_processor(project, DOUBLED, version=1)
    run_one(project)
    write_processor(project, DOUBLED.replace("FACTOR = 2", "FACTOR = 3"), version=1)
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    assert project.run("verify", "p.yaml", "--json", expect=3).json["targets"][0]["different"] == 3
    write_processor(project, DOUBLED.replace("FACTOR = 2", "FACTOR = 3"), version=2)
    assert tally(run_one(project)) == ("recompute", 0, 3, 0)


def test_the_arguments_of_a_factory_are_part_of_the_version(project, source):
    code = "def above(least): return lambda s: s.filter(pc.field('v') > least)\nf = above({})"
    write_processor(project, code.format(0), identifier=["id"])
    run_one(project)
    write_processor(project, code.format(10), identifier=["id"])
    assert tally(run_one(project)) == ("recompute", 0, 0, 1)


def test_a_column_that_appears_reaches_every_row(project, source):
    code = """
        import os

        @floeline.processor(identifier=["id"], scope={"s": ["id"]})
        def f(s):
            return s.append_column("half", pc.divide(s["v"], 2)) if os.path.exists("wide") else s
    """
    write_processor(project, code)
    run_one(project)
    project.write("wide", "")
    source.sync((1, 1, 12), (2, 1, 20), (3, 2, 30))
    assert run_one(project)["strategy"] == "recompute"
    assert_holds(project, "out.t", "id half", [(1, 6), (2, 10), (3, 15)])


def test_deletes_alone_need_no_call(project, source):
    write_processor(project, TOTALS)
    run_one(project)
    source.sync((1, 1, 10), (2, 1, 20))
    assert "given" not in project.run("run", "p.yaml").stderr
    assert_holds(project, "out.t", "k v_sum", [(1, 30)])


def test_files_are_appended_once(project):
    write_processor(project, "def f(new): return pa.table({'n': pc.negate(new['n'])})", {"new": {"files": "in/*.csv"}})
    project.write("in/1.csv", "n\n1\n2\n")
    run_one(project)
    project.write("in/2.csv", "n\n3\n")
    assert tally(run_one(project))[1:] == (1, 0, 0)
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"
    assert_holds(project, "out.t", "n", [(-1,), (-2,), (-3,)])


def test_changes_are_upserted(project, source):
    code = """
        @floeline.processor(identifier=["id"], inputs={"delta": "changes.s"})
        def f(delta):
            return delta.select(["id", "v", "_change_type"])
    """
    write_processor(project, code)
    run_one(project)
    source.sync((1, 1, 11), (3, 2, 30), (4, 2, 40))
    assert tally(run_one(project)) == ("incremental", 1, 1, 1)
    assert project.rows("out.t")[0].keys() == {"id", "v"}
    assert_holds(project, "out.t", "id v", [(1, 11), (3, 30), (4, 40)])


def test_an_update_that_a_processor_drops_removes_its_row(project, source):
    code = """
        @floeline.processor(identifier=["id"], inputs={"delta": "changes.s"})
        def f(delta):
            return delta.filter((pc.field("v") > 0) & (pc.field("_change_type") != "UPDATE_BEFORE"))
    """
    write_processor(project, code)
    run_one(project)
    source.sync((1, 1, -1), (2, 1, 21), (3, 2, 30))
    assert tally(run_one(project)) == ("incremental", 0, 1, 1)
    assert_holds(project, "out.t", "id v", [(2, 21), (3, 30)])


@pytest.mark.local_only
@pytest.mark.parametrize("scope", ['scope={"e": ["id"]}', ""])
def test_a_topics_deletes_get_through_a_processor_or_stop_the_run(project, scope):
    project.write(
        "steps.py",
        f"""
        import floeline, pyarrow.compute as pc

        @floeline.processor(identifier=["id"], {scope})
        def f(e):
            return e.filter(pc.field("v") > 0)
    """,
    )
    first = [{"id": id, "v": 1} for id in (1, 2, 3)]
    second = [{"id": 1, "_change_type": "DELETE"}, {"id": 2, "v": 2}, {"id": 2, "v": 0}]
    steps = [{"given": {"e": first}}, {"given": {"e": second}, "expect": {"out.t": [{"id": 3}]}}]
    pipeline = {
        "sources": {"e": {"kafka": {"brokers": "127.0.0.1:1", "topic": "e"}}},
        "targets": [{"table": "out.t", "python": "steps:f"}],
        "tests": [{"name": "it holds", "steps": steps}],
    }
    project.write("p.yaml", json.dumps(pipeline))
    assert ("passed none on" in project.run("test", "p.yaml", expect=0 if scope else 3).stdout) == (not scope)


@pytest.mark.parametrize(("given", "strategy"), [("s", "recompute"), ("changes.s", "incremental")])
def test_an_append_takes_each_row_once(project, given, strategy):
    source = Source(project, "raw.s", "id", "k", "v").append((1, 1, 10))
    code = DOUBLED.replace('identifier=["id"], scope={"s": ["id"]}', f'inputs={{"s": "{given}"}}')
    write_processor(project, code, write="append")
    run_one(project)
    source.append((2, 1, 20))
    assert tally(run_one(project)) == (strategy, 1, 0, 0)
    assert_holds(project, "out.t", "id v", [(1, 20), (2, 40)])


def test_declared_audits_join_the_files(project, source):
    code = """
        @floeline.processor(
            identifier="id",
            scope={"s": "id"},
            audits=[{"check": "v < 100", "on_fail": "quarantine"}, {"name": "few", "row_count": {"max": 1}}],
        )
        def f(s):
            return s
    """
    write_processor(project, code)
    assert "few" in refusal(project, expect=3)
    write_processor(project, code, audits=[{"name": "few", "row_count": {"max": 5}}, {"check": "v > 0"}])
    run_one(project)
    source.sync((1, 1, 500), (2, 1, 21), (3, 2, 30))
    assert run_one(project)["quarantined"] == 1
    assert_holds(project, "out.t", "id v", [(1, 10), (2, 21), (3, 30)])
    (withheld,) = project.rows("out.t_quarantine")
    assert "v < 100" in str(withheld) and "500" in str(withheld)
    source.sync((1, 1, 10), (2, 1, -1), (3, 2, 30))
    assert "v > 0" in refusal(project, expect=3)


def test_results_of_other_libraries_and_types(project, source):
    code = """
        import duckdb

        def f(s):
            return duckdb.connect().sql("SELECT id, v::VARCHAR AS text, [k] AS keys FROM s WHERE id < 3")

        def g(s):
            words = pa.array(["a", "b", None])
            views = words.cast(pa.string_view())
            table = pa.table({"view": views, "coded": pa.DictionaryArray.from_arrays([0, 1, None], views)})
            return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(max_chunksize=1)))
    """
    write_processor(project, code)
    run_one(project)
    assert_holds(project, "out.t", "id text keys", [(1, "10", [1]), (2, "20", [1])])
    write_processor(project, code, table="out.u", python="logic:g")
    run_one(project)
    assert_holds(project, "out.u", "view coded", [("a", "a"), ("b", "b"), (None, None)])


@pytest.mark.needs_staging
def test_staging_rollback_and_fixtures(project, source):
    write_processor(project, DOUBLED)
    run_one(project)
    source.sync((1, 1, 1))
    project.run("run", "p.yaml", "--stage")
    project.run("publish", "p.yaml")
    assert_holds(project, "out.t", "id v", [(1, 2)])
    project.run("rollback", "p.yaml")
    assert_holds(project, "out.t", "id v", [(1, 20), (2, 40), (3, 60)])
    pipeline = """
        sources: {s: {table: raw.s}}
        targets: [{table: out.t, python: "logic:f"}]
        tests: [{name: doubles, given: {s: [{id: 1, v: 4}]}, expect: {out.t: [{id: 1, v: %d}]}}]
    """
    project.run("test", project.write("q.yaml", pipeline % 8))
    project.run("test", project.write("q.yaml", pipeline % 9), expect=3)


def test_records_of_a_topic_are_upserted_in_order(project):
    write_processor(project, "def f(events): return pa.table({'id': events['id'], 'v': pc.negate(events['v'])})")
    pipeline = """
        sources: {events: {kafka: {brokers: "127.0.0.1:1", topic: events}}}
        targets: [{table: out.t, python: "logic:f", identifier: [id]}]
        tests:
          - name: negates
            steps:
              - {given: {events: [{id: 1, v: 4}, {id: 1, v: 5}]}, expect: {out.t: [{id: 1, v: -5}]}}
              - {given: {events: [{id: 2, v: 6}, {id: 1, v: 7}]}, expect: {out.t: [{id: 1, v: -7}, {id: 2, v: -6}]}}
    """
    assert project.run("test", project.write("p.yaml", pipeline), "--json").json["outcome"] == "passed"


def test_a_result_with_no_rows(project, source):
    write_processor(project, "def f(s): return s.filter(pc.field('v') > 100)", identifier=["id"])
    run_one(project)
    source.sync((1, 1, 101))
    run_one(project)
    assert_holds(project, "out.t", "id v", [(1, 101)])
    source.sync((1, 1, 10))
    assert tally(run_one(project))[1:] == (0, 0, 1)


def test_each_folder_has_its_own_modules(project, source):
    for name, factor in [("a", 2), ("b", 3)]:
        code = "import settings\ndef f(s): return pa.table({'v': pc.multiply(s['v'], settings.FACTOR)})"
        write_processor(project, code, folder=f"pipelines/{name}", name=name, table=f"out.{name}")
        project.write(f"pipelines/{name}/settings.py", f"FACTOR = {factor}")
    project.run("run", "pipelines")
    assert_holds(project, "out.a", "v", [(20,), (40,), (60,)])
    assert_holds(project, "out.b", "v", [(30,), (60,), (90,)])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def f(s): return None", "logic:f gave None, which is not a table"),
        ("def f(other): return other", "reads other, which is not one of the pipeline's sources"),
        ("def f(): pass", "logic:f has no inputs"),
        ("def ff(s): pass", "has no function named f\nDid you mean 'ff'?"),
        ("import absent", "raised ModuleNotFoundError: No module named 'absent' (logic.py:4)"),
        ("def f(s) return", "raised SyntaxError"),
        ("import sys\ndef f(s): sys.exit(0)", "logic:f raised SystemExit"),
        ("f = floeline.processor(identifer=['id'])(lambda s: s)", "no 'identifer'"),
        ("f = floeline.processor(scope={'t': ['k']})(lambda s: s)", "names t, which is not one of its inputs"),
        ("f = floeline.processor(scope={'s': ['kk']})(lambda s: s)", "names the column kk, which s lacks"),
        ("f = floeline.processor(scope={'s': ['k']})(lambda s: s.select(['v']))", "which its result lacks"),
        ("f = floeline.processor(scope={'s': ['k']})(lambda s: pa.table({'k': s['v']}))", "its scope does not hold"),
        ("f = floeline.processor(audits=[{'not_nul': ['k']}])(lambda s: s)", "audit 1 of logic:f:1: Unknown key"),
        ("f = floeline.processor(identifier=['k'])(lambda s: s)", "k = 1"),
        pytest.param(
            "f = floeline.spark_processor(lambda s: s)", "Run it with --engine spark", marks=pytest.mark.local_only
        ),
        ("def f(s): return pa.RecordBatchReader.from_batches(s.schema, (1 / 0 for _ in 'x'))", "division by zero"),
    ],
)
def test_a_mistake_is_named_and_publishes_nothing(project, source, code, expected):
    write_processor(project, code)
    assert expected in refusal(project)
    assert "out.t" not in project.tables()


def test_an_exception_comes_with_its_traceback(project, source):
    write_processor(project, "def ratio(v): return 1 / (v - 11)\ndef f(s): return pa.table({'r': map_all(s)})\n"
                    "def map_all(s): return [ratio(v) for v in s['v'].to_pylist()]")  # fmt: skip
    run_one(project)
    source.sync((1, 1, 11))
    before = metadata_locations(project)["out.t"]
    log = project.run("run", "p.yaml", expect=2).stderr
    assert "Traceback (most recent call last)" in log and "in map_all" in log and "_processor.py" not in log
    assert "logic:f raised ZeroDivisionError: division by zero (logic.py:4)" in log
    assert '"traceback":"Traceback' in project.run("run", "p.yaml", "--log-format", "json", expect=2).stderr
    assert metadata_locations(project)["out.t"] == before


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({"python": "logic.py:f"}, "Write module:function"),
        ({"python": "absent:f"}, "There is no module named absent"),
        ({"sql": "FROM s"}, "both 'sql' and 'python'"),
        ({"sequence_by": "v"}, "'sequence_by' needs an identifier"),
    ],
)
def test_a_mistake_in_the_file_has_its_line(project, target, expected):
    write_processor(project, "def f(s): return s", **target)
    message = refusal(project)
    assert message.startswith("p.yaml:") and expected in message


@pytest.mark.local_only
def test_without_python_the_program_says_so_and_still_has_a_status(project, source):
    write_processor(project, DOUBLED)
    run_one(project)
    project.env["FLOELINE_PYTHON"] = "/bin/false"
    assert "FLOELINE_PYTHON is /bin/false, which cannot import floeline" in refusal(project)
    assert project.run("status", "p.yaml", "--json").json["pipeline"] == "p"


def test_a_result_may_lack_its_columns_when_it_has_no_rows_and_one_is_missed_aloud(project):
    source = Source(project, "raw.s", "id", "v").sync((1, 10), (2, 20))
    code = """
        @floeline.processor(identifier="id", scope={"s": "id"})
        def f(s):
            kept = [row for row in s.to_pylist() if row["v"] > 5]
            return pa.Table.from_pylist([row if row["v"] < 50 else {"id": row["id"]} for row in kept])
    """
    write_processor(project, code)
    run_one(project)
    source.sync((1, 1), (2, 20))
    assert tally(run_one(project)) == ("incremental", 0, 0, 1)
    source.sync((1, 1), (2, 99))
    assert "The rows for out.t lack v" in project.run("run", "p.yaml").stderr
    assert_holds(project, "out.t", "id v", [(2, None)])
