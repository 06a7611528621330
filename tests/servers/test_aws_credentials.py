"""Each source of AWS credentials, against mocks of the services that hand them out. MinIO checks the keys."""

import json
from urllib.parse import parse_qsl

import pytest

from scripts.servers.fault_proxy import FaultProxy, Faults, Reply
from scripts.servers.registry import ACCESS_KEY, SECRET_KEY, aws_client
from tests.servers.s3_support import use_s3

ROLE = "arn:aws:iam::111122223333:role/pipelines"
TOKEN = "header.hunter2+claims.signature"
FAR_FUTURE = "2099-01-01T00:00:00Z"
WRONG_KEYS = {"AWS_ACCESS_KEY_ID": "nobody", "AWS_SECRET_ACCESS_KEY": "wrong"}


@pytest.fixture
def load(project, servers):
    """Loads a table with no keys in the catalog's properties."""

    def run(env, expect=0, **properties):
        project.write("rows.csv", "id\n1\n")
        use_s3(project, servers["S3_ENDPOINT"], **({"access_key_id": None, "secret_access_key": None} | properties))
        result = project.run("load", "db.t", "rows.csv", "--json", env=env, expect=expect)
        assert "hunter2" not in str(result)
        assert SECRET_KEY not in str(result)
        return result.json

    return run


@pytest.fixture(scope="module")
def session_keys(servers):
    """Temporary keys, which MinIO takes only with their token."""
    return aws_client("sts", servers["S3_ENDPOINT"]).assume_role(RoleArn=ROLE, RoleSessionName="test")["Credentials"]


def mock(answer):
    return FaultProxy(faults=Faults(intercept=answer))


def write_home(project, name, text):
    file = project.home / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    return str(file)


def web_identity(project, sts):
    token_file = write_home(project, "token", TOKEN + "\n")
    return {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": token_file, "AWS_ENDPOINT_URL_STS": sts.url}


def container(project, agent):
    return {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{agent.url}/v1/credentials",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": write_home(project, "token", TOKEN),
    }


def test_environment(load, session_keys):
    names = {"AccessKeyId": "ACCESS_KEY_ID", "SecretAccessKey": "SECRET_ACCESS_KEY", "SessionToken": "SESSION_TOKEN"}
    assert load({f"AWS_{name}": session_keys[key] for key, name in names.items()})["outcome"] == "published"


def test_profile(load, project):
    write_home(
        project, ".aws/credentials", f"[lake]\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n"
    )
    for keys in ({}, WRONG_KEYS):
        assert "'other'" in load(keys | {"AWS_PROFILE": "other"}, expect=2)["error"]["message"]
    assert load({"AWS_PROFILE": "lake"})["outcome"] == "published"
    assert load(WRONG_KEYS, profile_name="lake")["outcome"] == "up_to_date"


def granting_sts(session_keys):
    fields = "".join(f"<{k}>{v}</{k}>" for k, v in (session_keys | {"Expiration": FAR_FUTURE}).items())
    return mock(lambda _: Reply(200, f"<Credentials>{fields}</Credentials>".encode()))


def granting_agent(session_keys):
    keys = session_keys | {"Token": session_keys["SessionToken"], "Expiration": FAR_FUTURE}
    return mock(lambda _: Reply(200, json.dumps(keys).encode()))


def printing_keys(expiration):
    keys = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Expiration": expiration}
    return f"credential_process = echo '{json.dumps(keys)}'"


SSO = "sso_start_url = https://sso.test\nsso_region = us-east-1\nsso_account_id = 111122223333\nsso_role_name = a"
FAILING_PROFILES = [
    ("credential_process = false", "credential_process failed"),
    (printing_keys("2001-01-01T00:00:00Z"), "have expired"),
    (SSO, "SSO session"),
    ("aws_access_key_id = half", "no pair of keys"),
    (f"role_arn = {ROLE}", "needs one of"),
    (f"role_arn = {ROLE}\nsource_profile = gone", "'gone' gives no credentials: it does not exist"),
    (f"role_arn = {ROLE}\nsource_profile = NAME", "leads back"),
    (f"role_arn = {ROLE}\ncredential_source = Environment", "lacks AWS_ACCESS_KEY_ID"),
    (f"role_arn = {ROLE}\nweb_identity_token_file = absent-token", "absent-token"),
]


@pytest.mark.parametrize("named_by", ["property", "variable", "nothing"])
def test_a_failing_profile_is_never_replaced_by_the_machines_role(load, project, session_keys, named_by):
    name = "default" if named_by == "nothing" else "lake"
    properties = {"profile_name": name} if named_by == "property" else {}
    unset = [] if named_by == "nothing" else [(None, "does not exist"), ("region = us-east-1", "no pair of keys")]
    with granting_sts(session_keys) as sts, granting_agent(session_keys) as agent:
        machine = web_identity(project, sts) | container(project, agent)
        env = machine | ({"AWS_PROFILE": name} if named_by == "variable" else {})
        for settings, reason in FAILING_PROFILES + unset:
            heading = "[default]" if name == "default" else f"[profile {name}]"
            write_home(project, ".aws/config", f"{heading}\n{settings.replace('NAME', name)}\n" if settings else "")
            assert reason in load(env, expect=2, **properties)["error"]["message"]
        assert sts.requests == agent.requests == []
        write_home(project, ".aws/config", "[default]\nregion = us-east-1\n")
        assert load(machine)["outcome"] == "published"


def test_a_profile_runs_its_process(load, project):
    write_home(project, ".aws/config", f"[profile lake]\n{printing_keys(FAR_FUTURE)}\n")
    assert load({"AWS_PROFILE": "lake"})["outcome"] == "published"


@pytest.mark.parametrize(
    ("source", "caller"),
    [
        ("source_profile = base", "base-key"),
        ("source_profile = lake\naws_access_key_id = own-key\naws_secret_access_key = hunter2", "own-key"),
        ("credential_source = Environment", "nobody"),
        ("credential_source = EcsContainer", "container-key"),
        ("web_identity_token_file = TOKEN_FILE", None),
    ],
)
def test_a_profile_assumes_its_role(load, project, session_keys, source, caller):
    source = source.replace("TOKEN_FILE", write_home(project, "token", TOKEN))
    write_home(project, ".aws/config", f"[profile lake]\nrole_arn = {ROLE}\nrole_session_name = nightly\n{source}\n")
    write_home(project, ".aws/credentials", "[base]\naws_access_key_id = base-key\naws_secret_access_key = hunter2\n")
    with granting_sts(session_keys) as sts, granting_agent(session_keys | {"AccessKeyId": "container-key"}) as agent:
        env = WRONG_KEYS | container(project, agent) | {"AWS_ENDPOINT_URL_STS": sts.url}
        assert load(env, profile_name="lake")["outcome"] == "published"
        [request] = sts.requests
        sts.faults = Faults(intercept=lambda _: Reply(403, b"<Error><Code>AccessDenied</Code></Error>"))
        assert "the AWS profile 'lake'" in load(env, expect=2, profile_name="lake")["error"]["hint"]
    form = dict(parse_qsl(request.body.decode()))
    assert (form["RoleArn"], form["RoleSessionName"]) == (ROLE, "nightly")
    assert f"Credential={caller}/" in request.headers["authorization"] if caller else form["WebIdentityToken"] == TOKEN


def test_a_role_with_no_token_is_not_replaced_by_the_containers(load, project, session_keys):
    with granting_agent(session_keys) as agent:
        error = load(container(project, agent) | {"AWS_ROLE_ARN": ROLE}, expect=2)["error"]
    assert "AWS_WEB_IDENTITY_TOKEN_FILE" in error["hint"] and agent.requests == []


def test_web_identity(load, project, session_keys):
    with granting_sts(session_keys) as sts:
        assert load(web_identity(project, sts))["outcome"] == "published"
    [request] = sts.requests
    assert dict(parse_qsl(request.body.decode())) == {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": ROLE,
        "RoleSessionName": "floeline",
        "WebIdentityToken": TOKEN,
    }


def test_a_refused_web_identity_says_why(load, project):
    refusal = f"<Error><Code>InvalidIdentityToken</Code><Message>{TOKEN} is not trusted</Message></Error>"
    with mock(lambda _: Reply(400, refusal.encode())) as sts:
        error = load(web_identity(project, sts), expect=2)["error"]
    assert "InvalidIdentityToken: *** is not trusted" in error["message"]
    assert "AWS_ROLE_ARN" in error["hint"]


def test_container(load, project, session_keys):
    with granting_agent(session_keys) as agent:
        assert load(container(project, agent))["outcome"] == "published"
    assert [(r.path, r.headers["authorization"]) for r in agent.requests] == [("/v1/credentials", TOKEN)]


def test_a_refusing_container_agent_is_named(load, project):
    with mock(lambda _: Reply(403)) as agent:
        assert "AWS_CONTAINER_CREDENTIALS_FULL_URI" in load(container(project, agent), expect=2)["error"]["hint"]


def test_assumed_role(load, servers):
    keys = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    with FaultProxy(servers["S3_ENDPOINT"]) as minio:
        load(keys | {"AWS_ENDPOINT_URL": minio.url}, role_arn=ROLE, endpoint=minio.url)
    first, *others = minio.requests
    assert b"Action=AssumeRole&" in first.body
    assert others
    assert all("x-amz-security-token" in request.headers for request in others)
