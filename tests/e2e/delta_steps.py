"""Steps that the tests of deltas share. The pipeline has one target, out.t."""

from tests.support.pipelines import run_one, tuples, write_pipeline
from tests.support.rows import assert_same_rows


def start(project, sql, *sources, **settings):
    """Publishes the query as out.t. It knows the source raw.a as `a`."""
    names = {source.name.removeprefix("raw."): source.name for source in sources}
    write_pipeline(project, names, {"table": "out.t", "sql": sql} | settings)
    run_one(project)


def assert_refreshes_to(project, *rows, options=()):
    __tracebackhide__ = True
    report = run_one(project, *options)
    assert_same_rows(tuples(project, "out.t"), rows)
    assert report["strategy"] == "incremental", report
    return report
