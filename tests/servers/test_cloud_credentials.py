"""Each source of Google's and Azure's credentials, against mocks of the services that hand them out."""

import base64
import json
import ssl
import subprocess
from urllib.parse import parse_qsl, urlsplit

import pytest

from scripts.servers.emulators import AZURE_ACCOUNT, AZURE_KEY, azure_sas
from scripts.servers.fault_proxy import FaultProxy, Faults, Reply
from tests.e2e.steps import load
from tests.support.clouds import Azure, Gcs
from tests.support.lakes import Lake
from tests.support.stand_ins import json_reply

TOKEN = "granted-token"
GRANT = json_reply({"access_token": TOKEN, "expires_in": 3600})
pytestmark = pytest.mark.no_cross_check


class Login:
    """A catalog with no credentials, a mock that grants tokens, and a store that notes which it is shown."""

    def __init__(self, project, cloud, issuer, store):
        self.project, self.issuer, self.store, self.shown = project, issuer, store, set()
        self.reply = GRANT
        issuer.faults, store.faults = Faults(intercept=lambda _: self.reply), Faults(intercept=self._note)
        project.lake = Lake(*cloud.catalog(project.home))
        project.secrets |= {TOKEN, "hunter2", AZURE_KEY}
        self.properties = project.lake.ours = {k: v for k, v in project.lake.ours.items() if k not in cloud.login}
        self.properties |= cloud.address(store.url)

    def _note(self, request):
        # Azurite takes a bearer token only over TLS, so a SAS token goes in its place.
        if request.headers.get("authorization", "").startswith("Bearer "):
            self.shown.add(request.headers.pop("authorization"))
            if request.path.startswith(f"/{AZURE_ACCOUNT}/"):
                request.path += ("&" if "?" in request.path else "?") + azure_sas()

    def succeeds(self):
        """Gives the one request for a token."""
        load(self.project, "a.t", "id\n1\n")
        assert self.shown == {f"Bearer {TOKEN}"}
        [request] = self.issuer.requests
        return request

    def fails(self, expect=2):
        error = load(self.project, "a.t", "id\n1\n", expect=expect).json["error"]
        return f"{error['message']}\n{error['hint']}"

    def write(self, name, text):
        file = self.project.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return str(file)


def login_to(project, cloud, issuer):
    with issuer, FaultProxy(cloud.endpoint) as store:
        yield Login(project, cloud, issuer, store)


@pytest.fixture
def google(project, emulators):
    yield from login_to(project, Gcs(emulators), FaultProxy())


@pytest.fixture
def azure(project, emulators):
    """The SDK asks for tokens only over TLS."""
    key, certificate = project.home / "tls.key", project.home / "tls.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    openssl("req", "-x509", "-newkey", "ed25519", "-nodes", *subject, "-keyout", key, "-out", certificate)
    tls, issuer = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), FaultProxy()
    tls.load_cert_chain(certificate, key)
    issuer.socket = tls.wrap_socket(issuer.socket, server_side=True)
    project.env |= {"AZURE_AUTHORITY_HOST": issuer.url.replace("http:", "https:"), "SSL_CERT_FILE": str(certificate)}
    yield from login_to(project, Azure(emulators), issuer)


def form_of(request):
    return dict(parse_qsl(request.body.decode()))


def openssl(*arguments, text=b""):
    return subprocess.run(["openssl", *arguments], input=text, capture_output=True, check=True).stdout


def test_a_service_accounts_key_signs_for_a_token(google, project):
    key = openssl("genrsa", "2048").decode()
    account = {"type": "service_account", "client_email": "me@test", "private_key": key, "token_uri": google.issuer.url}
    project.env["GOOGLE_APPLICATION_CREDENTIALS"] = google.write("key.json", json.dumps(account))
    signed, _, signature = form_of(google.succeeds())["assertion"].rpartition(".")
    expected = openssl("dgst", "-sha256", "-sign", google.write("key.pem", key), text=signed.encode())
    assert base64.urlsafe_b64decode(signature + "==") == expected
    claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    assert (claims["iss"], claims["aud"], claims["exp"] - claims["iat"]) == ("me@test", google.issuer.url, 3600)


def test_gclouds_login_is_used_and_its_refusal_explained(google):
    user = {"type": "authorized_user", "client_id": "id", "client_secret": "hunter2", "refresh_token": "hunter2/more"}
    file = ".config/gcloud/application_default_credentials.json"
    google.write(file, json.dumps(user | {"token_uri": google.issuer.url}))
    assert form_of(google.succeeds())["refresh_token"] == "hunter2/more"
    google.reply = json_reply({"error": "invalid_grant", "error_description": "hunter2%2Fmore is revoked"}, 400)
    assert "invalid_grant: *** is revoked" in google.fails()


def test_the_metadata_server_is_asked_only_when_no_file_is_named(google, project):
    project.env["GCE_METADATA_HOST"] = urlsplit(google.issuer.url).netloc
    assert "No Google credentials" in google.fails()
    project.env["NO_GCE_CHECK"] = "false"
    for text, words in [
        ('{"hunter2', "not a JSON object"),
        ('{"type": "external_account"}', "'external_account' is not supported"),
        ('{"type": "service_account", "private_key": "hunter2"}', "not an RSA key"),
    ]:
        project.env["GOOGLE_APPLICATION_CREDENTIALS"] = google.write("key.json", text)
        assert words in google.fails()
    del project.env["GOOGLE_APPLICATION_CREDENTIALS"]
    assert google.succeeds().headers["metadata-flavor"] == "Google"


def test_a_token_near_its_end_is_renewed(google, project):
    project.env |= {"GCE_METADATA_HOST": urlsplit(google.issuer.url).netloc, "NO_GCE_CHECK": "false"}
    google.reply = json_reply({"access_token": TOKEN, "expires_in": 0})
    load(project, "a.t", "id\n1\n")
    assert len(google.issuer.requests) == len(google.store.requests) > 1


@pytest.mark.parametrize("source", ["properties", "environment", "workload"])
def test_a_principal_gets_a_token_from_entra(azure, project, source):
    if source == "properties":
        azure.properties |= {"adls.tenant-id": "tenant", "adls.client-id": "me", "adls.client-secret": "hunter2"}
    else:
        project.env |= {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "me"}
        proofs = {"AZURE_FEDERATED_TOKEN_FILE": azure.write("token", "hunter2")}
        project.env |= proofs if source == "workload" else {"AZURE_CLIENT_SECRET": "hunter2"}
    request = azure.succeeds()
    form = form_of(request)
    assert (request.path, form["client_id"]) == ("/tenant/oauth2/v2.0/token", "me")
    assert form["client_assertion" if source == "workload" else "client_secret"] == "hunter2"
    assert form["scope"] == "https://storage.azure.com/.default"

    azure.reply = json_reply({"error": "invalid_client", "error_description": "hunter2 is wrong\r\nTrace"}, 401)
    assert "invalid_client: *** is wrong\nCheck" in azure.fails()
    assert {each.path for each in azure.issuer.requests} == {request.path}


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({}, "No Azure credentials"),
        ({"adls.client-id": "me"}, "Set all three"),
        ({"adls.account-key": base64.b64encode(b"wrong").decode()}, "Check adls.account-key"),
        ({"adls.account-key": "hunter2!"}, "adls.account-key is whole"),
        ({"adls.sas-token": azure_sas("r")}, "Check adls.sas-token, what it is allowed"),
        ({"adls.sas-token": azure_sas(expiry="2001-01-01T00:00:00Z")}, "Check adls.sas-token"),
        ({"adls.account-key": AZURE_KEY, "warehouse": f"abfss://absent@{AZURE_ACCOUNT}/a"}, "Create the container"),
        ({"warehouse": f"{Azure.root}/a?sv=1&sig=hunter2"}, "'warehouse' must be written as"),
    ],
)
def test_a_wrong_azure_setting_is_named_and_no_secret_shown(azure, project, properties, words):
    azure.properties |= properties
    project.secrets.add("sig=")
    assert words in azure.fails()
    assert azure.issuer.requests == []


def test_a_signature_that_azure_quotes_is_not_shown(azure):
    def quote(request):
        message = f"<Error><Code>AuthenticationFailed</Code><Message>{request.headers['authorization']} is wrong"
        return Reply(403, f"{message}</Message></Error>".encode(), {"content-type": "application/xml"})

    azure.properties["adls.account-key"] = AZURE_KEY
    azure.store.faults = Faults(intercept=quote)
    assert "*** is wrong" in azure.fails()


def test_a_sas_token_in_a_pattern_is_refused_unseen(azure, project):
    assert "ends in a SAS" in project.run("load", "a.t", f"{Azure.root}/a.csv?sv=1&sig=hunter2", expect=2).stderr


def test_a_store_that_is_not_one_is_named(azure):
    azure.properties["adls.token"] = TOKEN
    azure.store.faults = Faults(intercept=lambda _: Reply(200, b"<html>"))
    assert "adls.blob-storage-authority" in azure.fails()
