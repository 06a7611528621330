"""Tokens, vended credentials and pages, against mocks in front of the real catalog; and wrong settings."""

import base64
import json
import re
import socket
import time
from urllib.parse import parse_qsl, quote

import pytest
from botocore.exceptions import ClientError
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import BadRequestError

from scripts.servers.fault_proxy import FaultProxy, Faults, Reply
from scripts.servers.registry import ACCESS_KEY, BUCKET, SECRET_KEY, aws_client
from tests.e2e.steps import assert_holds, load
from tests.support.lakes import open_lake
from tests.support.stand_ins import Gateway, error_reply, is_commit, json_reply, query_of, s3_error_reply

SECRET = "sesame/open+sesame"


@pytest.fixture
def lake(request, servers):
    with open_lake(getattr(request, "param", "rest"), servers) as lake:
        yield lake


def assert_stores_no_secret(project, servers):
    client = aws_client("s3", servers["S3_ENDPOINT"])
    for item in client.list_objects_v2(Bucket=BUCKET, Prefix=project.lake.theirs["warehouse"])["Contents"]:
        content = client.get_object(Bucket=BUCKET, Key=item["Key"])["Body"].read()
        assert not any(secret.encode() in content for secret in project.secrets), item["Key"]


class TokenServer(Gateway):
    """Takes only its newest token, for `uses` requests. Its refusals quote what they were sent."""

    def __init__(self, servers, project, expires_in=3600, uses=1000):
        super().__init__(servers)
        self.secrets, self.expires_in, self.uses = project.secrets, expires_in, uses
        self.forms, self.refusals, self._uses_left = [], 0, 0
        self.secrets |= {SECRET, quote(SECRET, safe="")}
        project.lake.ours["uri"] = self.url

    def answer(self, request):
        authorization = request.headers.get("authorization", "")
        if request.path.endswith("/tokens"):
            form = dict(parse_qsl(request.body.decode()))
            if authorization.startswith("Basic "):
                form["client_id"], form["client_secret"] = base64.b64decode(authorization[6:]).decode().split(":")
            if (form["client_id"], form["client_secret"]) != ("me", SECRET):
                return json_reply({"error": "invalid_client", "error_description": f"{request.body} {form}"}, 401)
            self.forms.append(form)
            self._uses_left = self.uses
            self.secrets.add(self.token)
            return json_reply({"access_token": self.token, "token_type": "bearer", "expires_in": self.expires_in})
        if authorization != f"Bearer {self.token}" or self._uses_left == 0:
            self.refusals += 1
            return error_reply(401, "NotAuthorizedException", f"Not valid: {request.headers}")
        self._uses_left -= 1
        return super().answer(request)

    @property
    def token(self):
        return f"token-number-{len(self.forms)}"


@pytest.mark.no_cross_check
def test_a_token_is_fetched_once_with_the_catalogs_headers(project, servers):
    project.lake.ours |= {"credential": f"me:{SECRET}", "audience": "a b", "header.X-Realm": "north"}
    with TokenServer(servers, project) as server:
        load(project, "a.t", "id\n1\n")
    grant = {"grant_type": "client_credentials", "client_id": "me", "client_secret": SECRET}
    assert server.forms == [grant | {"scope": "catalog", "audience": "a b"}]
    assert {request.headers["x-realm"] for request in server.requests} == {"north"}
    assert_stores_no_secret(project, servers)


@pytest.mark.no_cross_check
@pytest.mark.parametrize("ending", [{"expires_in": 0}, {"uses": 2}], ids=["expired", "revoked"])
def test_a_token_is_renewed(project, servers, ending):
    with TokenServer(servers, project, **ending) as server:
        client = {"client_id": "me", "client_secret": SECRET, "token_url": f"{server.url}/elsewhere/tokens"}
        project.lake.ours["auth"] = {"type": "oauth2", "oauth2": client}
        load(project, "a.t", "id\n1\n")
    assert len(server.forms) > 2
    assert (server.refusals == 0) == ("expires_in" in ending), "one that is known to have expired is never sent"
    assert_holds(project, "a.t", "id", [(1,)])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "'credential' or 'token'"),
        ({"token": SECRET, "header.X-Api-Key": "key-of-the-gate"}, "'token'"),
        ({"credential": f"you:{SECRET}"}, "'credential'"),
        ({"auth": {"type": "basic", "basic": {"username": "me", "password": SECRET}}}, "'auth.basic'"),
    ],
)
def test_a_refused_login_names_its_setting_and_shows_no_secret(project, servers, settings, named):
    project.lake.ours |= settings
    project.secrets |= {"key-of-the-gate", base64.b64encode(f"me:{SECRET}".encode()).decode()}
    with TokenServer(servers, project):
        result = load(project, "a.t", "id\n1\n", expect=2)
    assert "401" in result.json["error"]["message"] and named in result.json["error"]["hint"]


class VendingServer(Gateway):
    """Vends MinIO's temporary keys, and a token, with each table. Its `storage` takes each key for `uses` requests."""

    def __init__(self, servers, project, *, has_endpoint, lifetime_s=3600, uses=1000):
        super().__init__(servers)
        self.secrets, self.has_endpoint, self.lifetime_s, self.uses = project.secrets, has_endpoint, lifetime_s, uses
        self.storage = FaultProxy(servers["S3_ENDPOINT"], Faults(intercept=self._spend))
        self.renewals, self._uses_left = [], {}
        project.lake.ours = {
            "uri": self.url,
            "warehouse": project.lake.ours["warehouse"],
            "s3.endpoint": self.storage.url,
        }

    def answer(self, request):
        if is_commit(request) and request.headers.get("authorization") != "Bearer token-of-the-table":
            return error_reply(403, "ForbiddenException", "A commit takes the table's token")
        if request.path.endswith(("/credentials", "?snapshots=refs")):
            self.renewals.append(request.path.endswith("/credentials"))
            self.lifetime_s, self.uses = 3600, 1000
        if request.path.endswith("/credentials"):
            return json_reply(self._grant())
        reply = super().answer(request)
        body = json.loads(reply.body or "{}")
        if "endpoints" in body and self.has_endpoint:
            body["endpoints"].append("GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials")
        if "metadata" in body and not is_commit(request):
            if "vended-credentials" not in request.headers.get("x-iceberg-access-delegation", ""):
                return reply
            body |= self._grant()
        return json_reply(body, reply.status)

    def _grant(self):
        given = aws_client("sts", self.servers["S3_ENDPOINT"]).assume_role(
            RoleArn="arn:aws:iam::111122223333:role/any", RoleSessionName="test"
        )["Credentials"]
        self._uses_left[given["AccessKeyId"]] = self.uses
        self.secrets |= {given["SecretAccessKey"], given["SessionToken"], "token-of-the-table"}
        keys = {
            "s3.access-key-id": given["AccessKeyId"],
            "s3.secret-access-key": given["SecretAccessKey"],
            "s3.session-token": given["SessionToken"],
            "s3.session-token-expires-at-ms": str(int((time.time() + self.lifetime_s) * 1000)),
        }
        wrong = {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}
        prefixes = {"s3": wrong, f"s3://{BUCKET}/": keys, f"s3://{BUCKET}/elsewhere": wrong}
        return {
            "config": wrong | {"token": "token-of-the-table"},
            "storage-credentials": [{"prefix": prefix, "config": config} for prefix, config in prefixes.items()],
        }

    def _spend(self, request):
        key = re.search("Credential=([^/]+)", request.headers["authorization"])[1]
        self._uses_left[key] -= 1
        return s3_error_reply(400, "ExpiredToken") if self._uses_left[key] < 0 else None


@pytest.mark.no_cross_check
@pytest.mark.parametrize(
    ("has_endpoint", "ending"), [(True, {"lifetime_s": 0, "uses": 0}), (True, {"uses": 2}), (False, {"uses": 2})]
)
def test_vended_credentials_are_used_and_renewed(project, servers, has_endpoint, ending):
    with VendingServer(servers, project, has_endpoint=has_endpoint) as server, server.storage:
        load(project, "a.t", "id,n\n1,1\n2,2\n", "--identifier", "id")
        assert server.renewals == []
        vars(server).update(ending)
        load(project, "a.t", "id,n\n2,3\n")
    assert server.renewals == [has_endpoint]
    assert any(request.status == 0 for request in server.storage.requests) == ("lifetime_s" not in ending)
    assert_holds(project, "a.t", "id n", [(1, 1), (2, 3)])
    assert_stores_no_secret(project, servers)


@pytest.mark.parametrize("word", ["", "none", "None"])
def test_vended_credentials_can_be_turned_off(project, servers, word):
    class Insistent(Gateway):
        def answer(self, request):
            reply = super().answer(request)
            body = json.loads(reply.body or "{}")
            wrong = {"config": {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}}
            return json_reply(body | wrong if "metadata" in body else body, reply.status)

    with Insistent(servers) as server:
        project.lake.ours |= {"uri": server.url, "header.X-Iceberg-Access-Delegation": word}
        load(project, "a.t", "id\n1\n")
    project.lake.ours["uri"] = servers["ICEBERG_REST_URI"]
    assert not any("x-iceberg-access-delegation" in request.headers for request in server.requests)
    assert_holds(project, "a.t", "id", [(1,)])


@pytest.mark.no_cross_check
@pytest.mark.parametrize(
    ("lake", "setting"),
    [("s3tables", "s3.profile-name"), ("s3tables", "s3.role-arn"), ("glue", "glue.role-arn")],
    indirect=["lake"],
)
def test_aws_catalogs_sign_as_the_profile_or_role_that_is_named(project, setting):
    del project.lake.ours["client.access-key-id"], project.lake.ours["client.secret-access-key"]
    project.lake.ours[setting] = "lake"
    if setting.startswith("glue."):
        project.lake.ours |= {"s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
    (project.home / "keys").write_text(f"[lake]\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n")
    project.env |= {"AWS_ACCESS_KEY_ID": "someone", "AWS_SECRET_ACCESS_KEY": "else"}
    granted = f"<AccessKeyId>{ACCESS_KEY}</AccessKeyId><SecretAccessKey>{SECRET_KEY}</SecretAccessKey>"
    reply = Reply(200, f"<Credentials>{granted}<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>".encode())
    with FaultProxy(faults=Faults(intercept=lambda _: reply)) as sts:
        project.env |= {"AWS_SHARED_CREDENTIALS_FILE": str(project.home / "keys"), "AWS_ENDPOINT_URL_STS": sts.url}
        load(project, "a.t", "id\n1\n")
    assert bool(sts.requests) == setting.endswith("role-arn")
    assert_holds(project, "a.t", "id", [(1,)])


def test_configuration_and_pages(project):
    """Overrides beat the client, which beats defaults. A page may be empty, and a namespace closed."""
    pages = {
        ("namespaces", None): [[["a"]], [], [["closed"], ["b"]]],
        ("namespaces", "a"): [[["a", "in"]]],
        ("namespaces/a/tables", None): [[{"name": "t1"}], [{"name": "t2"}]],
        ("namespaces/a%7Cin/tables", None): [[{"name": "t3"}]],
        ("namespaces/b/tables", None): [[], [{"name": "t4"}]],
    }

    def answer(request):
        path, query = request.path.partition("?")[0], query_of(request)
        if path == "/api/v1/config":
            assert query == {"warehouse": "w &"}
            defaults = {"header.x-tier": "default", "namespace-separator": "%7C"}
            return json_reply({"defaults": defaults, "overrides": {"prefix": "over/ridden"}})
        assert request.headers["x-tier"] == "client"
        if "closed" in path:
            return error_reply(403, "ForbiddenException", "Closed")
        items = pages.get((path.removeprefix("/api/v1/over/ridden/"), query.get("parent")), [[]])
        number = len(query["pageToken"]) // 2
        following = "&=" * (number + 1) if number + 1 < len(items) else None
        return json_reply(
            {"identifiers" if "tables" in path else "namespaces": items[number], "next-page-token": following}
        )

    with FaultProxy(faults=Faults(intercept=answer)) as server:
        project.lake.ours = {
            "uri": f"{server.url}/api/",
            "warehouse": "w &",
            "prefix": "ours",
            "header.X-Tier": "client",
        }
        shown = project.run("sql", "SHOW TABLES", "--format", "csv").stdout
        assert sorted(re.findall(r"[\w.]+t\d", shown)) == ["a.in.t3", "a.t1", "a.t2", "b.t4"]
        server.faults = Faults(intercept=lambda _: json_reply({"namespaces": [], "next-page-token": "again"}))
        assert "circle" in project.run("sql", "SHOW TABLES", expect=2).stderr


@pytest.mark.parametrize(
    "reply",
    [Reply(404), Reply(302, headers={"location": "/login"}), Reply(200, f'{{"token": "{SECRET}'.encode())],
    ids=["missing", "redirected", "garbled"],
)
def test_a_server_that_is_no_catalog_names_the_uri(project, reply):
    project.secrets.add(SECRET)
    with FaultProxy(faults=Faults(intercept=lambda _: reply)) as server:
        project.lake.ours["uri"] = server.url
        assert "'uri'" in load(project, "a.t", "id\n1\n", expect=2).json["error"]["hint"]


@pytest.mark.parametrize("uri", ["http://127.0.0.1:{}", "postgresql://me:hunter2@127.0.0.1:{}/lake"])
def test_an_unreachable_catalog_names_the_uri(project, uri):
    project.secrets.add("hunter2")
    # A port that is ours, and on which nothing listens.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.lake.ours = {"uri": uri.format(closed.getsockname()[1])}
        assert "'uri'" in load(project, "a.t", "id\n1\n", expect=4).json["error"]["hint"]


@pytest.mark.parametrize("lake", ["postgres"], indirect=True)
def test_a_wrong_postgres_user_names_the_uri(project):
    project.secrets.add("hunter2")
    project.lake.ours["uri"] = project.lake.ours["uri"].replace("floeline@", "stranger:hunter2@")
    error = load(project, "a.t", "id\n1\n", expect=2).json["error"]
    assert "stranger" in error["message"] and "'uri'" in error["hint"]


@pytest.mark.parametrize("lake", ["s3tables", "glue"], indirect=True)
def test_wrong_aws_keys_name_their_settings_and_show_no_secret(project):
    wrong = {"client.secret-access-key": "not-the-secret", "client.session-token": SECRET}
    project.lake.ours |= wrong
    project.secrets |= set(wrong.values())
    error = load(project, "a.t", "id\n1\n", expect=2).json["error"]
    assert "signature" in error["message"] and "'client.secret-access-key'" in error["hint"]


@pytest.mark.parametrize("lake", ["s3tables"], indirect=True)
def test_the_stand_in_takes_pyicebergs_signatures_and_refuses_what_aws_does(project, lake):
    signing = {"type": "rest", "rest.sigv4-enabled": "true", "rest.signing-name": "s3tables"}
    catalog = load_catalog("other", **lake.ours | signing)
    load(project, "a.t", "id\n1\n")
    table = catalog.load_table("a.t")
    rows = table.scan().to_arrow()
    catalog.create_table("a.other", rows.schema)
    refused = [
        lambda: catalog.create_table_transaction("a.staged", rows.schema),
        lambda: catalog.create_table("a.Upper", rows.schema),
        lambda: catalog.create_namespace("a.nested"),
        lambda: catalog.drop_table("a.t"),
        lambda: table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "pin").commit(),
        lambda: table.io.delete(table.metadata_location),
        lambda: aws_client("s3", lake.ours["s3.endpoint"]).list_objects_v2(Bucket=table.location().split("/")[2]),
    ]
    for action in refused:
        with pytest.raises((BadRequestError, OSError, ClientError)):
            action()
        assert lake.stand_in.violations
        lake.stand_in.violations.clear()
