import pytest

from scripts.spark_rig import QUICK_CONF, Spark


@pytest.fixture(scope="session")
def spark():
    """One Spark for all tests. Call `spark.attach(project.warehouse)` first."""
    with Spark(conf=QUICK_CONF) as spark:
        yield spark
