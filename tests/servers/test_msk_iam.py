"""Amazon MSK's sign-in, against a stand-in that speaks Kafka's protocol as far as SASL. botocore judges the token."""

import base64
import socketserver
import struct
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.e2e.steps import write_pipeline

SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36
SASL_AUTHENTICATION_FAILED = 58


def text(value):
    return struct.pack(">h", len(value)) + value


@contextmanager
def refusing_broker(messages):
    """Adds to `messages` what clients sign in with. Gives its address."""
    # In the compact encoding of version 3, which librdkafka asks for.
    versions = b"".join(struct.pack(">hhhb", key, 0, 1, 0) for key in (SASL_HANDSHAKE, SASL_AUTHENTICATE))
    replies = {
        API_VERSIONS: struct.pack(">hb", 0, 3) + versions + struct.pack(">ib", 0, 0),
        SASL_HANDSHAKE: struct.pack(">hi", 0, 1) + text(b"OAUTHBEARER"),
        SASL_AUTHENTICATE: struct.pack(">h", SASL_AUTHENTICATION_FAILED) + text(b"Access denied") + bytes(12),
    }

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while request := self.rfile.read(int.from_bytes(self.rfile.read(4))):
                key = int.from_bytes(request[:2])
                if key == SASL_AUTHENTICATE:
                    messages.append(request)
                reply = request[4:8] + replies[key]
                self.wfile.write(len(reply).to_bytes(4) + reply)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def test_the_token_is_a_url_signed_with_the_aws_credentials(project):
    credentials = Credentials("AKIDEXAMPLE", "a/secret+key", "a/session+token=")
    env = {
        "AWS_ACCESS_KEY_ID": credentials.access_key,
        "AWS_SECRET_ACCESS_KEY": credentials.secret_key,
        "AWS_SESSION_TOKEN": credentials.token,
        "AWS_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    messages = []
    with refusing_broker(messages) as brokers:
        properties = {"sasl.mechanism": "AWS_MSK_IAM", "security.protocol": "SASL_PLAINTEXT"}
        kafka = {"brokers": brokers, "topic": "t", "properties": properties}
        write_pipeline(project, {"table": "a.t"}, sources={"s": {"kafka": kafka}})
        assert "Access denied" in project.run("run", "p.yaml", env=env, expect=2).stderr

    token = messages[0].split(b"auth=Bearer ")[1].split(b"\x01")[0]
    url = urlsplit(base64.urlsafe_b64decode(token + b"==").decode())
    sent = dict(parse_qsl(url.query))
    request = AWSRequest("GET", "https://kafka.eu-west-1.amazonaws.com/", params={"Action": "kafka-cluster:Connect"})
    request.context["timestamp"] = sent["X-Amz-Date"]
    signer = SigV4QueryAuth(credentials, "kafka-cluster", "eu-west-1", expires=900)
    # The steps of add_auth(), which would take the time from the clock.
    signer._modify_request_before_signing(request)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert url.netloc == "kafka.eu-west-1.amazonaws.com"
    assert sent == dict(parse_qsl(urlsplit(request.url).query)) | {
        "X-Amz-Signature": signature,
        "User-Agent": "floeline",
    }
