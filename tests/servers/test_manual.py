"""The pages of the manual whose examples need servers. Their addresses are replaced by those of the test's own."""

import json
import uuid
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psycopg2
import pytest

from scripts.servers.registry import ACCESS_KEY, BUCKET, SECRET_KEY, aws_client
from tests.e2e.steps import assert_holds, load
from tests.servers.topics import Topic, eventually
from tests.support import destinations
from tests.support.lakes import KEYS, open_lake
from tests.support.manual import Reader, assert_like
from tests.support.project import Project

SHOWN_ARN = "arn:aws:s3tables:us-east-1:111122223333:bucket/analytics"


def run_sql(uri, statements):
    with closing(psycopg2.connect(uri)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute(statements)


def test_the_guide_to_debezium(project, debezium):
    server, broker = urlsplit(debezium["POSTGRES_URI"]), debezium["KAFKA_BROKERS"]
    run_sql(server.geturl(), "CREATE DATABASE shop")
    topic = Topic(debezium, partitions=1, name="shop.public.orders")
    # Three rows; then an update, a delete and its tombstone.
    records = iter([0, 3, 6, 6])
    own = {'"localhost"': '"127.0.0.1"', "5432": str(server.port), "localhost:9092": broker}
    Reader(project, replacing=own | {"http://localhost:8083": debezium["CONNECT_URL"]}).follow(
        "docs/guides/debezium.md",
        sql=lambda statements: run_sql(server._replace(path="/shop").geturl(), statements),
        before=lambda: (count := next(records), eventually(lambda: topic.ends()[0] >= count)),
    )
    assert_holds(project, "raw.orders", "id country", [(1, "NO"), (2, "SE")])


def test_the_guide_to_aws(tmp_path, servers):
    folder = f"{BUCKET}/{uuid.uuid4()}"
    orders = b"order_id,country,amount,updated_at\n1,NO,10,2\n2,NO,5,1\n1,NO,99,1\n"
    client = aws_client("s3", servers["S3_ENDPOINT"])
    client.put_object(Bucket=BUCKET, Key=f"{folder.partition('/')[2]}/orders/1.csv", Body=orders)
    with open_lake("s3tables", servers) as lake, closing(Project(tmp_path, lake)) as project:
        project.env |= {name: value for name, value in servers.items() if name.startswith("AWS_")}
        own = {SHOWN_ARN: lake.ours["warehouse"], "s3://landing": f"s3://{folder}"}
        Reader(project, replacing=own).follow("docs/guides/aws.md")
        assert_holds(project, "analytics.revenue", "country revenue", [("NO", 15)])


def test_catalogs(project, servers):
    kinds = {"shared": "postgres", "lake": "rest", "prod": "s3tables", "glue": "glue"}
    with ExitStack() as stack:
        own = {name: stack.enter_context(open_lake(kind, servers)).ours for name, kind in kinds.items()}
        # This file has the lower priority, so it adds only the keys and the endpoints.
        (project.home / ".pyiceberg.yaml").write_text(json.dumps({"catalog": own}))
        project.env["CATALOG_TOKEN"] = "any"
        shown = {
            "postgresql://floeline:${PG_PASSWORD}@db/iceberg": own["shared"]["uri"],
            "https://catalog.example.com": own["lake"]["uri"],
            "warehouse: main": f"warehouse: {own['lake']['warehouse']}",
            SHOWN_ARN: own["prod"]["warehouse"],
            "s3://lake/tables": own["glue"]["warehouse"],
        }
        Reader(project, replacing=shown).follow("docs/catalogs.md")
        for name in ["default", *kinds]:
            load(project, f"{name}:a.t", f"name\n{name}\n")
        assert [project.scan(f"{name}:a.t") for name in kinds] == [[{"name": name}] for name in kinds]


@pytest.mark.no_cross_check
def test_storage(project, servers):
    project.env |= {"MINIO_KEY": ACCESS_KEY, "MINIO_SECRET": SECRET_KEY, "AWS_REGION": KEYS["client.region"]}
    own = {"https://catalog.example.com": "ICEBERG_REST_URI", "https://minio.example.com:9000": "S3_ENDPOINT"}
    Reader(project, replacing={shown: servers[name] for shown, name in own.items()}).follow("docs/storage.md")
    table = f"{destinations.fresh_name()}.t"
    load(project, table, "n\n1\n")
    assert project.scan(table) == [{"n": 1}]


def test_kafka_sources(project, kafka):
    topic = Topic(kafka)
    topic.send(*({"email_id": "a", "event_time": time} for time in (2, 1)), b"{")
    Reader(project, replacing={"localhost:9092": kafka["KAFKA_BROKERS"], "email-events": topic.name}).follow(
        "docs/kafka.md"
    )
    project.run("run", "events.yaml")
    assert_holds(project, "mail.events", "email_id event_time", [("a", 2)])


def test_sinks(project, kafka, opensearch):
    def check_report(example):
        assert_like(f"{{{example}}}", project.run("run", "video_performance.yaml", "--json").json)

    project.env |= {"KAFKA_BROKERS": kafka["KAFKA_BROKERS"], "OPENSEARCH_URL": opensearch["OPENSEARCH_URL"]}
    load(project, "raw.videos", "video_id,title,channel,views\na,Calving,Glacier Cam,10\n")
    name = destinations.fresh_name()
    own = {"topic: video-performance": f"topic: {name}", "index: videos": f"index: {name}"}
    Reader(project, replacing=own).follow("docs/sinks.md", json=check_report)
    rows = project.rows("analytics.video_performance")
    assert destinations.Topic(kafka["KAFKA_BROKERS"], name).rows() == rows
    found = destinations.Index(opensearch["OPENSEARCH_URL"], name).rows()
    assert found == [{"video_id": "a", "title": "Calving", "channel": "Glacier Cam"}]


def test_stored_state(project, opensearch):
    index = destinations.Index(opensearch["OPENSEARCH_URL"])
    load(project, "raw.videos", "video_id,views\n1,10\n")
    project.write("incoming/1.csv", "video_id,title\n1,Calving\n")
    sources = {"videos": {"table": "raw.videos"}, "incoming": {"files": "incoming/*.csv"}}
    target = {"table": "a.t", "sql": "FROM videos JOIN incoming USING (video_id)", "identifier": ["video_id"]}
    target |= {"write": "sync", "audits": [{"not_null": ["title"]}], "sinks": [index.sink()]}
    project.write("video_performance.yaml", json.dumps({"sources": sources, "targets": [target]}))
    project.run("run", "video_performance.yaml")
    project.write("incoming/2.csv", "video_id,title\n2,Drift\n")
    load(project, "raw.videos", "video_id,views\n2,5\n")
    project.run("run", "video_performance.yaml")
    project.write("orders/1.csv", "id,at\n1,1\n")
    rules = {"table": "a.orders", "identifier": ["id"], "sequence_by": "at", "on_update": "patch"}
    project.write("orders.yaml", json.dumps({"sources": {"s": {"files": "orders/*"}}, "targets": [rules]}))
    project.run("run", "orders.yaml")

    state = project.catalog.load_table("a.t").current_snapshot().summary["floeline.state"]
    rules = project.catalog.load_table("a.orders").properties["floeline.write-rules"]
    position = index.call("GET", "/floeline-positions/_doc/{}")["_source"]
    stored = iter([json.loads(state), json.loads(rules), position])
    Reader(project).follow("docs/stored-state.md", json=lambda example: assert_like(example, next(stored)))
