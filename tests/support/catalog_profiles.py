"""Open catalogs that cannot be run here. Each refuses, in front of Java's REST catalog, what its source refuses."""

import json
import time
import uuid
from urllib.parse import urlsplit

from scripts.servers.registry import BUCKET
from tests.support.stand_ins import Gateway, RefusalError, error_reply, json_reply


def changes_in(body):
    """The tables' commits in a request."""
    return body.get("table-changes", [body] if "requirements" in body else [])


def updates_in(body, action):
    return [update for change in changes_in(body) for update in change["updates"] if update["action"] == action]


def refs_in(body):
    asserted = [it["ref"] for change in changes_in(body) for it in change["requirements"] if "ref" in it]
    changed = updates_in(body, "set-snapshot-ref") + updates_in(body, "remove-snapshot-ref")
    return {*asserted, *(update["ref-name"] for update in changed)}


class Profile(Gateway):
    """Refusals are how a client learns, so they are only noted in `refusals`. What does harm is in `violations`."""

    root = ""

    def __init__(self, servers):
        super().__init__(servers)
        self.refusals, self.violations = [], []
        self.uri = self.url + self.root

    def answer(self, request):
        path = request.path.removeprefix(self.root)
        body = json.loads(request.body or "{}")
        try:
            self.check(urlsplit(path).path, body)
        except RefusalError as refusal:
            self.refusals.append(refusal.message)
            return error_reply(refusal.status, "RefusedException", refusal.message)
        reply = self.ask_java(request.method, path, json.dumps(body).encode() if request.body else b"")
        if reply.status != 200 or not reply.body:
            return reply
        answer = json.loads(reply.body)
        if "overrides" in answer:
            self.configure(answer)
        elif "metadata" in answer:
            self.show(answer["metadata"])
        return json_reply(answer)

    def check(self, path, body):
        """Raises RefusalError. It may change `body`."""

    def configure(self, config):
        """May change the answer to /v1/config."""

    def show(self, metadata):
        """May change a table's metadata on its way to the client."""


class Nessie(Profile):
    """It has branches of the whole catalog, and shows of a table only its current snapshot."""

    def configure(self, config):
        config["overrides"]["nessie.is-nessie-catalog"] = "true"

    def check(self, path, body):
        for ref in refs_in(body) - {"main"}:
            raise RefusalError(409, f"Requirement failed: ref must be 'main', but is '{ref}'")
        if updates_in(body, "remove-snapshots"):
            raise RefusalError(500, "Nessie Catalog does not allow external snapshot management")

    def show(self, metadata):
        current = [it for it in metadata["snapshots"] if it["snapshot-id"] == metadata["current-snapshot-id"]]
        for snapshot in current:
            snapshot.pop("parent-snapshot-id", None)
        metadata |= {"snapshots": current, "snapshot-log": metadata["snapshot-log"][-1:], "metadata-log": []}
        metadata["refs"] = {name: ref for name, ref in metadata["refs"].items() if name == "main"}
        metadata["properties"].setdefault("gc.enabled", "false")


class Polaris(Profile):
    """It lists the endpoint for transactions, but a role may lack the right, and a federated catalog has none."""

    refusal = RefusalError(403, "Principal 'floeline' is not authorized for op COMMIT_TRANSACTION")

    def check(self, path, body):
        if path.endswith("/transactions/commit"):
            raise RefusalError(self.refusal.status, self.refusal.message)


class Lakekeeper(Profile):
    """At its strictest, which takes in older releases."""

    oldest_snapshot_s = 60
    allowed = ("previous-versions-max", "delete-after-commit.enabled", "compression-codec")

    def __init__(self, servers):
        super().__init__(servers)
        self._staged = {}

    def check(self, path, body):
        names = [
            *body.get("properties", {}),
            *(key for it in updates_in(body, "set-properties") for key in it["updates"]),
        ]
        for name in names:
            if name.startswith("write.metadata") and name.removeprefix("write.metadata.") not in self.allowed:
                raise RefusalError(409, f"Properties contain unsupported property: '{name}'")
        if "schema" in body:
            prefix = path.split("/")[2]
            body.setdefault("location", f"s3://{BUCKET}/{prefix}/{uuid.uuid4()}")
            self._staged[f"{path}/{body['name']}"] = body["location"]
        for update in updates_in(body, "set-location"):
            if update["location"] != self._staged.get(path):
                raise RefusalError(400, "The table was staged again, at another location")
        if any("last-column-id" not in update for update in updates_in(body, "add-schema")):
            raise RefusalError(400, "Cannot parse missing int: last-column-id")
        for update in updates_in(body, "add-snapshot"):
            if update["snapshot"]["timestamp-ms"] / 1000 < time.time() - self.oldest_snapshot_s:
                raise RefusalError(400, "Invalid snapshot timestamp: before last updated timestamp")


class Gravitino(Profile):
    """It has no transactions, and says so."""

    def configure(self, config):
        config["endpoints"] = [
            f"{method} /v1/{{prefix}}/namespaces{rest}"
            for rest in ("", "/{namespace}", "/{namespace}/tables", "/{namespace}/tables/{table}")
            for method in ("GET", "POST")
        ] + ["DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}", "POST /v1/{prefix}/tables/rename"]

    def check(self, path, body):
        if path.endswith("/transactions/commit"):
            self.violations.append("It was sent a transaction, which it does not list")
            raise RefusalError(404, "Not Found")


class Unity(Gravitino):
    """No branches or tags. It takes position delete files, but Databricks then reads the deleted rows."""

    root = "/api/2.1/unity-catalog/iceberg"

    def check(self, path, body):
        super().check(path, body)
        if refs_in(body) - {"main"}:
            raise RefusalError(400, "Branching and tagging are not supported")
        if any("added-position-delete-files" in it["snapshot"]["summary"] for it in updates_in(body, "add-snapshot")):
            self.refuse_position_deletes()

    def refuse_position_deletes(self):
        self.violations.append("It was sent position deletes")


class Unannounced(Unity):
    """Lacks what Unity does, and shows that only by refusing."""

    root = ""

    def refuse_position_deletes(self):
        raise RefusalError(400, "Row-level delete files are not supported in format version 2")


PROFILES = {it.__name__.lower(): it for it in (Nessie, Polaris, Lakekeeper, Gravitino, Unity, Unannounced)}
