import os
from collections import Counter, defaultdict
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from scripts.spark_rig import QUICK_CONF, Spark
from tests.support.bare_tasks import BareTasks
from tests.support.project import BINARY, Project

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

WITHOUT_STAGING = ("s3tables", "glue", "seaweedfs", "nessie", "unity", "unannounced")


def pytest_configure(config):
    config.addinivalue_line("markers", "local_only: skip it when FLOELINE_TEST_ENGINE is set")
    config.addinivalue_line("markers", "many_rows: under FLOELINE_TEST_ENGINE, leave tasks their usual size")
    config.addinivalue_line("markers", "embedded_only: skip it when FLOELINE_TEST_CATALOG names another catalog")
    config.addinivalue_line("markers", "needs_staging: skip it on a catalog that cannot stage tables or branches")
    config.addinivalue_line("markers", "needs_history: skip it on a catalog that shows only a table's latest snapshot")
    config.addinivalue_line("markers", "needs_delete_files: skip it on a catalog that refuses position deletes")


@pytest.fixture
def lake(request):
    """None, which is the embedded catalog, unless FLOELINE_TEST_CATALOG names one on the servers of `./dev with`."""
    if kind := os.environ.get("FLOELINE_TEST_CATALOG"):
        if request.node.get_closest_marker("embedded_only"):
            pytest.skip("it is about the embedded catalog")
        if request.node.get_closest_marker("needs_staging") and kind in WITHOUT_STAGING:
            pytest.skip(f"{kind} cannot stage")
        if request.node.get_closest_marker("needs_history") and kind == "nessie":
            pytest.skip("Nessie shows no earlier snapshots")
        if request.node.get_closest_marker("needs_delete_files") and kind == "unity":
            pytest.skip("Unity takes no position deletes")
        # Only then, since boto3 is slow to load.
        from tests.support.lakes import open_lake
    with open_lake(kind, os.environ) if kind else nullcontext() as lake:
        yield lake


@pytest.fixture(scope="session")
def engine():
    """None, which is the local engine, unless FLOELINE_TEST_ENGINE is `spark` or `bare-tasks`."""
    match os.environ.get("FLOELINE_TEST_ENGINE"):
        case "spark":
            with Spark(conf=QUICK_CONF) as spark:
                yield spark
        case "bare-tasks":
            yield BareTasks(BINARY.parents[1] / "python")
        case _:
            yield None


@pytest.fixture
def project(request, tmp_path, lake, engine):
    """An empty project. After the test, Floeline and PyIceberg must read the same rows from each of its tables."""
    if engine and request.node.get_closest_marker("local_only"):
        pytest.skip("it is about the local engine")
    with closing(Project(tmp_path, lake, engine)) as project:
        if engine and not request.node.get_closest_marker("many_rows"):
            # So that even a few rows make several tasks.
            project.write("floeline.yaml", "spark: {rows_per_task: 32}")
        yield project


@pytest.fixture(scope="session")
def shared():
    """The folder that holds corpus/ and data/."""
    if not os.environ.get("FLOELINE_SHARED"):
        pytest.skip("set FLOELINE_SHARED to the folder that holds corpus/ and data/")
    return Path(os.environ["FLOELINE_SHARED"]).resolve(strict=True)


# Here and not in the fixture, so that it follows only tests that passed, and a difference fails the test itself.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if "project" in item.funcargs and not item.get_closest_marker("no_cross_check"):
        item.funcargs["project"].cross_check()
    return result


def pytest_terminal_summary(terminalreporter):
    """Adds up what the random histories have recorded, in whichever process they ran."""
    totals = defaultdict(Counter)
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for heading, counts in dict(getattr(report, "user_properties", [])).get("totals", {}).items():
            totals[heading].update(counts)
    if cases := totals.pop("Cases", None):
        for heading, counts in sorted(totals.items()):
            terminalreporter.section(heading, "-")
            for name, count in counts.most_common(40):
                terminalreporter.line(f"{count:8,}  {name}")
        touched = cases.total() - cases["untouched"]
        share = f"{cases['incremental'] / max(touched, 1):.1%} of the {touched:,} with work to do were incremental"
        terminalreporter.section(f"{cases.total():,} cases checked; {share}", "-")
