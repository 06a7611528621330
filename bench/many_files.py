"""A run that finds ten new files among many that it has taken, against listing them, on disk and on MinIO."""

import io
import itertools
import json
import re
import subprocess
import sys
import tarfile
import urllib.parse
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from bench.latency import KEYS
from bench.measure import Sample, compare, describe_machine, timed
from bench.project import Project, temporary_project
from scripts.servers import running
from scripts.servers.registry import ACCESS_KEY, BUCKET, REGION, SECRET_KEY, aws_client

NEW_FILES = 10
ROWS_PER_FILE = 20


def _name(number: int) -> str:
    return f"orders-{number:09}.csv"


def _content(number: int) -> bytes:
    ids = range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)
    return ("id,shop,amount\n" + "".join(f"{id},shop {id % 97},{id % 1000}.25\n" for id in ids)).encode()


class Folder(Protocol):
    pattern: str

    def add(self, numbers: Iterable[int]) -> None: ...

    def list(self) -> None:
        """Learns each file's name, size and time, as quickly as can be."""


class DiskFolder:
    def __init__(self, path: Path) -> None:
        path.mkdir()
        self.path, self.pattern = path, f"{path}/*.csv"

    def add(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            (self.path / _name(number)).write_bytes(_content(number))

    def list(self) -> None:
        subprocess.run(["find", self.path, "-printf", r"%p %s %T@\n"], stdout=subprocess.DEVNULL, check=True)


class BucketFolder:
    def __init__(self, endpoint: str, name: str) -> None:
        self.client, self.prefix = aws_client("s3", endpoint), f"{name}/"
        self.pattern = f"s3://{BUCKET}/{self.prefix}*.csv"

    def add(self, numbers: Iterable[int]) -> None:
        # MinIO unpacks an archive that says so, which is far quicker than a request for each file.
        for some in itertools.batched(numbers, 5000, strict=False):
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for number in some:
                    entry, content = tarfile.TarInfo(self.prefix + _name(number)), _content(number)
                    entry.size = len(content)
                    tar.addfile(entry, io.BytesIO(content))
            unpack = {"snowball-auto-extract": "true"}
            self.client.put_object(Bucket=BUCKET, Key="files.tar", Body=archive.getvalue(), Metadata=unpack)

    def list(self) -> None:
        # The pages are not parsed, since Python's time for that would flatter Floeline.
        query = {"list-type": "2", "prefix": self.prefix}
        while True:
            request = AWSRequest("GET", f"{self.client.meta.endpoint_url}/{BUCKET}?{urllib.parse.urlencode(query)}")
            S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", REGION).add_auth(request)
            with urllib.request.urlopen(urllib.request.Request(request.url, headers=dict(request.headers))) as page:
                token = re.search(rb"<NextContinuationToken>(.*?)<", page.read())
            if not token:
                return
            query["continuation-token"] = token[1].decode()


def _measure(project: Project, name: str, many: Folder, one: Folder, files: int, repetitions: int) -> None:
    print(f"\nmany-files: {files:,} taken and {NEW_FILES} new, on {name}", flush=True)
    pipelines = []
    for folder, count in ((many, files), (one, 1)):
        folder.add(range(count))
        table = f"{name}_{count}".lower()
        pipelines.append(project.write_pipeline(table, {"f": {"files": folder.pattern}}, {"table": f"shop.{table}"}))
    first = project.run("run", pipelines[0])
    print(f"  the first run takes {first.seconds:.1f} s and {first.peak_bytes / 1e6:,.0f} MB", flush=True)
    project.run("run", pipelines[1])
    numbers = itertools.count(files)

    def take_new() -> Sample:
        many.add(itertools.islice(numbers, NEW_FILES))
        sample = project.run("run", pipelines[0], "--json")
        if project.last_json()["targets"][0]["inserted"] != NEW_FILES * ROWS_PER_FILE:
            sys.exit(f"bench: the run did not take just the new files:\n{project.last_output}")
        return sample

    jobs = {
        "listing": lambda: timed(many.list),
        "no-op, one file": lambda: project.run("run", pipelines[1]),
        "run": take_new,
    }
    listing, no_op, run = compare(jobs, repetitions)
    print(f"  => the no-op and {(run.seconds - no_op.seconds) / listing.seconds:.2f} listings", flush=True)


def main(files: int, repetitions: int) -> None:
    print(describe_machine())
    with temporary_project() as project:
        many, one = DiskFolder(project.path / "many"), DiskFolder(project.path / "one")
        _measure(project, "disk", many, one, files, repetitions)
        with running("s3", parent_folder=project.path) as servers:
            endpoint, settings = servers["S3_ENDPOINT"], project.path / "floeline.yaml"
            configuration = json.loads(settings.read_text())
            configuration["catalog"]["default"] |= {"s3.endpoint": endpoint} | KEYS
            settings.write_text(json.dumps(configuration))
            _measure(
                project, "MinIO", BucketFolder(endpoint, "many"), BucketFolder(endpoint, "one"), files, repetitions
            )
