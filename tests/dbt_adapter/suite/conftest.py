"""dbt's own fixtures, whose `project` takes the place of ours in this folder."""

import os

import pytest
from dbt.tests.fixtures.project import *  # noqa: F403


@pytest.fixture(scope="class")
def dbt_profile_target():
    return {"type": "floeline", "threads": 4}


@pytest.fixture(scope="class", autouse=True)
def only_the_embedded_catalog(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for name in list(os.environ):
            if name.startswith(("PYICEBERG_", "DBT_PROFILES", "DBT_TARGET")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="class")
def profile_user():
    return None


@pytest.fixture(autouse=True)
def without_cross_check(request):
    request.node.add_marker("no_cross_check")


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    """dbt's own would be in the checkout."""
    folder = str(tmp_path_factory.mktemp("logs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder)
        yield folder
