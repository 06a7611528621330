"""Catalog services that cannot be run here. Each speaks its own dialect in front of Java's REST catalog and MinIO."""

import hashlib
import json
import re
import time
import uuid
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPConnection
from urllib.parse import parse_qs, quote, unquote, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from scripts.servers.fault_proxy import FaultProxy, Faults, Reply
from scripts.servers.registry import ACCESS_KEY, REGION, SECRET_KEY, aws_client

ACCOUNT = "111122223333"
JSON = {"content-type": "application/json"}


def json_reply(value, status=200):
    return Reply(status, json.dumps(value).encode(), JSON)


def error_reply(status, kind, message, headers=None):
    body = {"error": {"message": message, "type": kind, "code": status}}
    return Reply(status, json.dumps(body).encode(), JSON | (headers or {}))


def s3_error_reply(status, code):
    return Reply(status, f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode())


def query_of(request):
    return {name: value for name, (value,) in parse_qs(urlsplit(request.path).query, keep_blank_values=True).items()}


def is_commit(request):
    return request.method == "POST" and bool(re.search(r"/tables/[^/]+$|/transactions/commit$", request.path))


class Gateway(FaultProxy):
    """Passes requests on to the Java server, unless `answer` is overridden or replaced."""

    def __init__(self, servers):
        super().__init__(faults=Faults(intercept=lambda request: self.answer(request)))
        self.servers = servers

    def answer(self, request):
        return self.ask_java(request.method, request.path, request.body)

    def ask_java(self, method, path, body=b""):
        with closing(HTTPConnection(urlsplit(self.servers["ICEBERG_REST_URI"]).netloc)) as connection:
            connection.request(method, path, body, JSON)
            response = connection.getresponse()
            return Reply(response.status, response.read(), JSON)


def signature_fault(request, service):
    """What botocore finds wrong with the request's signature, or None."""
    given = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/([^/]+/[^/]+)/aws4_request, ?SignedHeaders=(.+?), ?Signature=(\w+)",
        request.headers.get("authorization", ""),
    )
    if not given:
        return "Missing Authentication Token"
    key, scope, names, signature = given.groups()
    if key != ACCESS_KEY:
        return "The security token included in the request is invalid."
    if scope != f"{REGION}/{service}":
        return f"Credential should be scoped to {REGION}/{service}."
    signed = {name: request.headers.get(name, "") for name in names.split(";")}
    if unsigned := {name for name in request.headers if name == "host" or name.startswith("x-amz-")} - set(signed):
        return f"There were headers present in the request which were not signed: {unsigned}"
    if (
        abs(datetime.strptime(signed["x-amz-date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp() - time.time())
        > 300
    ):
        return "Signature expired"
    if signed.get("x-amz-content-sha256") not in (None, hashlib.sha256(request.body).hexdigest()):
        return "The provided x-amz-content-sha256 header does not match what was computed."
    copy = AWSRequest(request.method, f"http://{signed['host']}{request.path}", signed, request.body)
    copy.context["timestamp"] = signed["x-amz-date"]
    signer = SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), service, REGION)
    canonical = signer.canonical_request(copy)
    if signer.signature(signer.string_to_sign(copy, canonical), copy) != signature:
        # AWS quotes it too, session token and all.
        return f"The request signature we calculated does not match. The Canonical String should have been\n{canonical}"
    return None


@dataclass
class RefusalError(Exception):
    status: int
    message: str


class AwsCatalog(Gateway):
    """What S3 Tables and Glue share. Whatever it refuses, but for a signature, is also noted in `violations`."""

    service = ""
    # The prefix, with the name of the Java server's catalog as its group.
    prefix_pattern = ""
    routes = (
        r"(GET|POST) namespaces",
        r"(GET|HEAD|DELETE) namespaces/[^/]+",
        r"(GET|POST) namespaces/[^/]+/tables",
        r"(GET|HEAD|POST|DELETE) namespaces/[^/]+/tables/[^/]+",
    )

    def __init__(self, servers):
        super().__init__(servers)
        self.violations = []
        self.uri = f"{self.url}/iceberg"

    def answer(self, request):
        if fault := signature_fault(request, self.service):
            return Reply(
                403, json.dumps({"message": fault}).encode(), {"x-amzn-errortype": "InvalidSignatureException"}
            )
        try:
            return self._serve(request)
        except RefusalError as refusal:
            self.violations.append(f"{request.method} {request.path}: {refusal.message}")
            return error_reply(refusal.status, "BadRequestException", refusal.message)

    def _serve(self, request):
        url = urlsplit(request.path)
        if url.path == "/iceberg/v1/config":
            prefix = self.prefix_of(query_of(request).get("warehouse", ""))
            self.ask_java("GET", f"/v1/config?warehouse={re.fullmatch(self.prefix_pattern, prefix)[1]}")
            # With no list of endpoints, a client that does not know better assumes more than there are.
            return json_reply({"defaults": {"prefix": prefix}, "overrides": {}})
        match = re.fullmatch(f"/iceberg/v1/{self.prefix_pattern}/(.+)", url.path)
        if not match or not any(re.fullmatch(route, f"{request.method} {match[2]}") for route in self.routes):
            raise RefusalError(404, "Unknown operation")
        catalog, route = match.groups()
        body = json.loads(request.body or "{}")
        names = [*map(unquote, route.split("/")[1::2]), *body.get("namespace", [])]
        if "parent" in query_of(request) or len(body.get("namespace", [])) > 1 or "\x1f" in "".join(names):
            raise RefusalError(400, "Multipart namespaces are not supported")
        if "schema" in body:
            if body.get("stage-create") is not False:
                raise RefusalError(400, "Stage-create is currently not supported")
            names.append(body["name"])
        if any(requirement["type"] == "assert-create" for requirement in body.get("requirements", [])):
            raise RefusalError(400, "Stage-create is currently not supported")
        self.check(request, names, body)
        sent = json.dumps(body).encode() if request.body else b""
        return self.ask_java(request.method, f"/v1/{catalog}/{route}?{url.query}".rstrip("?"), sent)

    def prefix_of(self, warehouse):
        raise NotImplementedError

    def check(self, request, names, body):
        """Raises RefusalError. `names` are the namespace's and the table's. It may change `body`."""
        raise NotImplementedError


class S3Tables(AwsCatalog):
    """Any table bucket exists. `storage` is the S3 endpoint that goes with it."""

    service = "s3tables"
    prefix_pattern = quote(f"arn:aws:s3tables:{REGION}:{ACCOUNT}:bucket/", safe="") + "([a-z0-9-]+)"
    routes = (*AwsCatalog.routes, "POST tables/rename")

    def __init__(self, servers):
        super().__init__(servers)
        self.storage = FaultProxy(servers["S3_ENDPOINT"], Faults(intercept=self._guard_storage))
        self._bucket = f"{uuid.uuid4().hex}--table-s3"
        aws_client("s3", servers["S3_ENDPOINT"]).create_bucket(Bucket=self._bucket)

    def __enter__(self):
        self.storage.__enter__()
        return super().__enter__()

    def __exit__(self, *failure):
        self.storage.__exit__(*failure)
        super().__exit__(*failure)

    @staticmethod
    def arn(bucket):
        return f"arn:aws:s3tables:{REGION}:{ACCOUNT}:bucket/{bucket}"

    def prefix_of(self, warehouse):
        if not re.fullmatch(self.prefix_pattern, quote(warehouse, safe="")):
            raise RefusalError(404, "The specified bucket does not exist")
        return quote(warehouse, safe="")

    def check(self, request, names, body):
        if not all(re.fullmatch(r"[a-z0-9]([a-z0-9_]{0,253}[a-z0-9])?", name) for name in names):
            raise RefusalError(400, "The specified name isn't valid")
        if names and names[0].startswith("aws"):
            raise RefusalError(400, "The namespace is reserved")
        if "namespace" in body and set(body.get("properties", {})) - {"owner"}:
            raise RefusalError(400, "A namespace has no property but owner")
        if request.method == "DELETE" and len(names) == 2 and query_of(request).get("purgeRequested") != "true":
            raise RefusalError(400, "S3 Tables only supports dropping tables with purge enabled")
        if body.get("location"):
            raise RefusalError(400, "Specifying a table's location is not supported")
        if "schema" in body:
            body["location"] = f"s3://{self._bucket}/{uuid.uuid4()}"
        # AWS takes these, and then silently stops expiring the table's snapshots.
        properties = dict(body.get("properties", {}))
        for update in body.get("updates", []):
            properties |= update.get("updates", {})
            if update["action"] == "set-snapshot-ref" and update["ref-name"] != "main":
                raise RefusalError(400, f"The ref {update['ref-name']} would stop snapshot expiry")
        if {"history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"} & set(properties):
            raise RefusalError(400, "A retention property would stop snapshot expiry")

    def _guard_storage(self, request):
        (bucket, _, key), query = urlsplit(request.path).path.strip("/").partition("/"), query_of(request)
        is_removal = "delete" in query or (request.method == "DELETE" and "uploadId" not in query)
        if bucket != self._bucket or (key and not is_removal):
            return None
        self.violations.append(f"{request.method} {request.path}: a table bucket allows no listing or deleting")
        return s3_error_reply(403, "AccessDenied") if is_removal else s3_error_reply(405, "MethodNotAllowed")


class Glue(AwsCatalog):
    """Any catalog exists, with an id such as 111122223333:name."""

    service = "glue"
    prefix_pattern = f"catalogs/{ACCOUNT}:([a-z0-9-]+)"

    def prefix_of(self, warehouse):
        if not re.fullmatch(self.prefix_pattern, f"catalogs/{warehouse}"):
            raise RefusalError(404, "Catalog not found")
        return f"catalogs/{warehouse}"

    def check(self, request, names, body):
        if any(name != name.lower() for name in names):
            raise RefusalError(400, "Names are in lower case")
        if "schema" in body and not body.get("location"):
            raise RefusalError(400, "Location information cannot be null while creating an iceberg table")
        if query_of(request).get("purgeRequested") == "true":
            raise RefusalError(400, "PurgeRequested cannot be true for Glue iceberg tables")
