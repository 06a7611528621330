"""Environments, views and shared reads on real servers."""

import json
from urllib.parse import unquote

import boto3
import pytest
from botocore.exceptions import ClientError

from scripts.servers.fault_proxy import FaultProxy
from scripts.servers.registry import BUCKET, REGION, aws_client
from tests.e2e.steps import assert_holds, load
from tests.e2e.test_projects import outcomes, shop  # noqa: F401
from tests.support.lakes import open_lake
from tests.support.processors import run_script
from tests.support.stand_ins import Gateway, error_reply


@pytest.fixture
def lake(request, servers):
    with open_lake(getattr(request, "param", "rest"), servers) as lake:
        yield lake


def keys_that_write_only(servers, pattern):
    """MinIO itself enforces the policy."""
    statements = [
        {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": [f"arn:aws:s3:::{BUCKET}*"]},
        {"Effect": "Allow", "Action": ["s3:*"], "Resource": [f"arn:aws:s3:::{BUCKET}/{pattern}"]},
    ]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    sts = aws_client("sts", servers["S3_ENDPOINT"])
    given = sts.assume_role(RoleArn="arn:aws:iam::000000000000:role/dev", RoleSessionName="dev", Policy=policy)
    return [given["Credentials"][name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]


class ReadOnlyProduction(Gateway):
    refused = ()

    def answer(self, request):
        is_allowed = request.method in ("GET", "HEAD") or "dev_" in unquote(request.path) or b'"dev_' in request.body
        if is_allowed:
            return super().answer(request)
        self.refused += (request.path,)
        return error_reply(403, "ForbiddenException", "Production is read-only")


def test_an_environment_needs_only_to_read_production(shop, servers):  # noqa: F811
    outcomes(shop)
    load(shop, "raw.orders", "id,customer,amount\n3,b,50\n")
    keys = keys_that_write_only(servers, "*dev_*")
    client = boto3.Session(*keys, region_name=REGION).client("s3", endpoint_url=servers["S3_ENDPOINT"])
    with pytest.raises(ClientError, match="AccessDenied"):
        client.put_object(Bucket=BUCKET, Key="raw/probe", Body=b"")

    own = dict(shop.lake.ours)
    with ReadOnlyProduction(servers) as catalog:
        names = ("client.access-key-id", "client.secret-access-key", "client.session-token")
        shop.lake.ours |= dict(zip(names, keys, strict=True)) | {"uri": catalog.url}
        shop.write("models/marts/top.sql", "SELECT upper(customer) AS customer FROM shop.totals")
        runs = outcomes(shop, "--env", "dev")
        assert [runs[name]["targets"][0]["strategy"] for name in ("totals", "top")] == ["incremental", "recompute"]
        assert_holds(shop, "dev_shop.top", "customer", [("A",), ("B",)])
        shop.run("diff", "models", "--env", "dev")
        shop.run("drop", "--env", "dev", "--yes")
        assert catalog.refused == ()
        assert shop.run("run", "models", expect=None).exit_code != 0
    shop.lake.ours = own
    assert_holds(shop, "shop.top", "customer", [("a",)])


@pytest.mark.parametrize("lake", ["rest", "postgres"], indirect=True)
def test_views(shop):  # noqa: F811
    shop.run("scan", "raw.orders")
    run_script(
        shop,
        """
        session = floeline.Session()
        for least in (10, 5, 10):
            session.create_view("staging.large", f"FROM raw.orders WHERE amount >= {least}")
        session.set_comments("staging.large", columns={"id": "The key"})
        session.set_comments("staging.large", "Large orders")
        assert session.comments("staging.large") == ("Large orders", {"id": "The key"})
        assert session.tables("staging") == [("staging.large", True)]
        session.sync("out.t", "SELECT id FROM staging.large")
        with pytest.raises(floeline.InputError):
            session.create_view("raw.orders", "SELECT 1 AS id")
        session.drop("staging.large")
        assert session.tables("staging") == []
        """,
    )
    assert_holds(shop, "out.t", "id", [(1,), (2,)])


@pytest.mark.parametrize("lake", ["glue", "s3tables"], indirect=True)
def test_a_catalog_without_views_says_so(shop):  # noqa: F811
    shop.run("scan", "raw.orders")
    run_script(
        shop,
        """
        session = floeline.Session()
        assert not session.has_views("staging.large")
        with pytest.raises(floeline.InputError, match="has no views"):
            session.create_view("staging.large", "FROM raw.orders")
        """,
    )


def test_a_folders_pipelines_fetch_a_common_source_once(project, servers):
    load(project, "raw.s", "id,n\n" + "".join(f"{row},{row * row}\n" for row in range(1000)))
    for number in range(6):
        project.write(f"models/m{number}.sql", f"-- table: out.m{number}\nSELECT id, n + {number} AS n FROM raw.s")
    with FaultProxy(servers["S3_ENDPOINT"]) as storage:
        project.lake.ours["s3.endpoint"] = storage.url
        outcomes(project, "--threads", "1")
        project.lake.ours["s3.endpoint"] = servers["S3_ENDPOINT"]
    reads = [each for each in storage.requests if each.method == "GET" and "/raw/" in each.path]
    fetched = [(each.path, each.headers.get("range")) for each in reads if ".parquet" in each.path]
    assert fetched and len(fetched) == len(set(fetched))
