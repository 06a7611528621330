import pytest

from scripts.servers import running
from scripts.spark_rig import QUICK_CONF, Spark
from tests.servers.topics import Topic


@pytest.fixture(scope="session")
def servers():
    """The variables of MinIO, PostgreSQL and a REST catalog on that MinIO. All tests share them, so use fresh names."""
    with running("s3", "rest", "postgres") as variables:
        yield variables


@pytest.fixture(scope="session")
def emulators():
    """The variables of Azurite and fake-gcs-server. Use fresh folders."""
    with running("azure", "gcs") as variables:
        yield variables


@pytest.fixture(scope="session")
def seaweedfs():
    """The variables of SeaweedFS, with a table bucket."""
    with running("seaweedfs") as variables:
        yield variables


@pytest.fixture(scope="session")
def spark():
    """One Spark for all tests. Call `spark.attach_rest(servers)` first."""
    with Spark(conf=QUICK_CONF) as spark:
        yield spark


@pytest.fixture(scope="session")
def kafka():
    """The variables of a Kafka broker, which `kafka.down("kafka")` stops for a while. Use fresh topics."""
    with running("kafka") as variables:
        yield variables


@pytest.fixture(scope="session")
def opensearch():
    """The variables of an OpenSearch node, which `opensearch.down("opensearch")` stops. Use fresh indexes."""
    with running("opensearch") as variables:
        yield variables


@pytest.fixture
def topic(kafka):
    """A fresh one, of two partitions."""
    return Topic(kafka)


@pytest.fixture
def debezium(kafka):
    """The variables of Kafka Connect, with a PostgreSQL of its own."""
    with running("postgres", "debezium", beside=kafka) as servers:
        yield servers
