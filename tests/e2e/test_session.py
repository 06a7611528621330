"""floeline.Session, and the C++ class beneath it."""

import subprocess

import pytest

from tests.e2e.steps import assert_holds
from tests.e2e.test_projects import shop  # noqa: F401
from tests.support.processors import needs_python, run_script
from tests.support.project import BINARY

pytestmark = [needs_python, pytest.mark.embedded_only, pytest.mark.local_only]


def test_a_project_from_plan_to_drop(shop):  # noqa: F811
    run_script(
        shop,
        """
        session = floeline.Session()
        assert session.plan("models", select="big")[0].targets[0].creates_table
        seen = []
        session.run("models", variables={"least": 5}, on_result=seen.append)
        assert {result.outcome for result in seen} == {"published"} and len(seen) == 4
        assert {each.outcome for each in session.verify("models", variables={"least": 5})} == {"equal"}
        assert [each.state for each in session.status("models", select="names")] == ["up_to_date"]
        assert session.history("shop.big").read_all().num_rows == 1

        dev = floeline.Session(env="dev")
        dev.run("models", select=["big"])
        (difference,) = dev.diff("models")
        assert (difference.outcome, difference.targets[0].deleted) == ("different", 1)
        assert dev.drop_env().outcome == "dropped"

        assert session.run("models/big.sql", stage=True).outcome == "staged"
        assert session.publish("models/big.sql").targets[0].deleted == 1
        session.rollback("models/big.sql")
        assert session.alter("shop.names", rename_columns={"customer": "who"}).outcome == "altered"
        assert session.maintain("raw.orders", dry_run=True).table == "raw.orders"
        assert session.erase("raw.orders", "id = 1", dry_run=True).outcome == "planned"
        assert session.drop("shop.top", purge=True).outcome == "dropped"
        assert floeline.Relation("shop.big", False) in session.tables("shop")
        """,
    )
    assert_holds(shop, "shop.big", "id", [(1,), (2,), (3,)])


def test_sync_write_and_own_rows(project):
    run_script(
        project,
        """
        session = floeline.Session()
        session.load("raw.s", pa.table({"id": [1, 2, 2], "n": [10, 20, 21]}))
        total = lambda: session.sync("out.total", "SELECT sum(n)::INT AS n FROM raw.s").targets[0].strategy
        assert total() == "recompute"
        new = {"new": pa.table({"id": [2, 3], "n": [1, 2]})}
        session.write("raw.s", "FROM new", rows=new, key="id")
        assert sorted(session.scan("raw.s").read_all()["n"].to_pylist()) == [1, 2, 10]
        added = "SELECT id, a.n + b.n AS n FROM stored a JOIN incoming b USING (id)"
        session.write("raw.s", "FROM new", rows=new, key="id", merge=added)
        session.write("raw.s", "SELECT 4 AS id, 5 AS n", remove="FROM raw.s WHERE id = 1")
        assert total() == "incremental"

        with pytest.raises(floeline.AuditError) as failure:
            session.write("raw.s", "FROM new", rows=new, audits=[{"unique": "id"}])
        assert failure.value.result.outcome == "audit_failed"
        with pytest.raises(floeline.InputError, match="holds rows that this pipeline did not publish"):
            session.sync("raw.s", "SELECT 1 AS id")
        with pytest.raises(floeline.InputError, match="my.sql:11"):
            session.sql("SELECT\\n  nothing FROM raw.s", place="my.sql:10")
        with pytest.raises(floeline.InputError, match="Could not convert"):
            session.sql("SELECT ('x' || id)::INT FROM raw.s").read_all()
        with pytest.raises(floeline.InputError, match="--full excludes --where"):
            session.run("p.yaml", full=True, where="true")
        with pytest.raises(TypeError, match="full"):
            session.run("p.yaml", full="yes")

        session.set_comments("raw.s", "Counts", {"N": "How many"})
        assert session.comments("raw.s") == ("Counts", {"n": "How many"})
        """,
    )
    assert_holds(project, "raw.s", "id n", [(2, 2), (3, 4), (4, 5)])
    assert_holds(project, "out.total", "n", [(11,)])
    assert project.catalog.load_table("raw.s").schema().find_field("n").doc == "How many"


def test_threads_share_a_session_and_rows_outlive_it(project):
    run_script(
        project,
        """
        from concurrent.futures import ThreadPoolExecutor

        session = floeline.Session(concurrency=3, on_warning=print)
        session.load("raw.s", pa.table({"id": range(100)}))
        with ThreadPoolExecutor(8) as pool:
            sync = lambda n: session.sync(f"out.t{n}", f"FROM raw.s WHERE id < {n}").targets[0].inserted
            assert list(pool.map(sync, range(16))) == list(range(16))
        rows = session.scan("out.t9")
        del session, sync
        assert pa.table(rows).num_rows == 9
        """,
    )


def test_stop_ends_a_follower_and_the_session_goes_on(shop):  # noqa: F811
    run_script(
        shop,
        """
        session = floeline.Session()
        with pytest.raises(floeline.TransientError):
            session.run("models/names.sql", follow=True, on_result=lambda _: session.stop())
        assert session.run("models/names.sql").outcome == "up_to_date"
        """,
    )


def test_lists_and_nothing_as_arguments(shop):  # noqa: F811
    shop.write("t.sql", "-- table: out.t\nSELECT id FROM raw.orders WHERE customer IN $who")
    run_script(
        shop,
        """
        floeline.run("t.sql", variables={"who": ["b", "a,c"]})
        with pytest.raises(TypeError, match="who cannot be None"):
            floeline.run("t.sql", variables={"who": None})
        with pytest.raises(floeline.InputError, match="select is empty"):
            floeline.run("models", select=[])
        """,
    )
    assert_holds(shop, "out.t", "id", [(3,)])


def test_the_example_in_cpp(project):
    done = subprocess.run(
        [BINARY.with_name("cpp_session")], cwd=project.path, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == ["published: 2 inserted", "2 channels", "audit: audit_failed"]
    assert_holds(project, "analytics.channels", "channel_id views", [(1, 30), (2, 30)])
