"""A `files:` source, and `load`, on objects in MinIO."""

import uuid

import pytest

from scripts.servers.fault_proxy import FaultProxy
from scripts.servers.registry import BUCKET, aws_client
from tests.e2e.steps import run, write_pipeline
from tests.servers.s3_support import use_s3


class Bucket:
    def __init__(self, servers):
        self.client, self.prefix = aws_client("s3", servers["S3_ENDPOINT"]), str(uuid.uuid4())
        self.pattern = f"s3://{BUCKET}/{self.prefix}/**/*.csv"

    def put(self, name, text):
        self.client.put_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}", Body=text.encode())

    def remove(self, name):
        self.client.delete_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}")


@pytest.fixture
def bucket(servers):
    return Bucket(servers)


def numbers(project):
    return sorted(row["n"] for row in project.scan("a.t"))


def test_objects_are_known_by_key_and_etag(project, servers, bucket):
    with FaultProxy(servers["S3_ENDPOINT"]) as proxy:
        use_s3(project, proxy.url)
        write_pipeline(project, {"table": "a.t"}, sources={"f": {"files": bucket.pattern, "on_rewrite": "replace"}})
        bucket.put("day=2026-01-01/old.csv", "n\n1\n")
        bucket.put("day=2026-01-01/log.csv", "n\n2\n")
        bucket.put("day=2026-01-01/notes.txt", "not a table")
        run(project)
        bucket.put("day=2026-01-01/old.csv", "n\n1\n")
        bucket.put("day=2026-01-01/log.csv", "n\n2\n3\n")
        bucket.put("day=2026-01-02/a b+c.csv", "n\n1\n")
        proxy.requests.clear()
        run(project)
        assert any("log.csv" in request.path for request in proxy.requests)
        assert not any("old.csv" in request.path for request in proxy.requests)
        assert numbers(project) == [1, 1, 2, 3]
        # A store has no renames.
        bucket.remove("day=2026-01-01/old.csv")
        bucket.put("day=2026-01-01/new.csv", "n\n1\n")
        bucket.put("day=2026-01-01/log.csv", "n\n9\n")
        run(project)
        assert numbers(project) == [1, 1, 1, 9]
        assert {str(row["day"]) for row in project.scan("a.t")} == {"2026-01-01", "2026-01-02"}


def test_a_mirror_is_not_emptied_by_a_folder_that_is_not_there(project, servers, bucket):
    def mirror(pattern, expect=0):
        write_pipeline(project, {"table": "a.t"}, sources={"f": {"files": pattern, "on_delete": "remove"}})
        return project.run("run", "p.yaml", expect=expect)

    use_s3(project, servers["S3_ENDPOINT"])
    bucket.put("a.csv", "n\n1\n")
    mirror(bucket.pattern)
    assert "there is nothing in" in mirror(bucket.pattern.replace("/**", "-typo/**"), expect=2).stderr
    assert numbers(project) == [1]
    bucket.remove("a.csv")
    bucket.put(".keep", "")
    mirror(bucket.pattern)
    assert numbers(project) == []


def test_a_load_takes_each_object_of_a_pattern_once(project, servers, bucket):
    use_s3(project, servers["S3_ENDPOINT"])
    assert "No object matches" in project.run("load", "a.t", bucket.pattern, expect=2).stderr
    for number in (1, 2):
        bucket.put(f"{number}.csv", f"n\n{number}\n")
        project.run("load", "a.t", bucket.pattern)
    assert numbers(project) == [1, 2]
