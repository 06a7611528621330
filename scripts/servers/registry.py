"""The servers that `./dev with` knows. To add one, write a function and name it in SERVERS."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from confluent_kafka.admin import AdminClient

from scripts.jvm import QUICK_JVM
from scripts.servers.emulators import azurite, fake_gcs_server
from scripts.servers.launch import HOST, Server, ServerError, Site, fetch, free_ports

BUCKET = "warehouse"
TABLE_BUCKET = "tables"
REGION = "us-east-1"
ACCESS_KEY = "floeline"
SECRET_KEY = "loopback-only-secret"
AWS_VARIABLES = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
}
NOBODY = 65534


def aws_client(service: str, endpoint: str) -> Any:
    """A boto3 client for one of these servers."""
    session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name=REGION)
    return session.client(service, endpoint_url=endpoint, config=Config(proxies={}, retries={"total_max_attempts": 1}))


def java(site: Site, jars: str) -> list[str]:
    """A JVM that leaves the cores to what is being tested."""
    options = [*(["-XX:+UseSerialGC"] if site.runs_long else QUICK_JVM), f"-Djava.io.tmpdir={site.folder}"]
    return [str(site.prefix / "lib/jvm/bin/java"), *options, "-cp", f"{site.prefix}/{jars}/*"]


def minio(site: Site) -> Server:
    [port] = free_ports(1)
    endpoint = f"http://{HOST}:{port}"
    client = aws_client("s3", endpoint)
    return Server(
        command=[site.prefix / "bin/minio", "server", "--quiet", "--address", f"{HOST}:{port}", site.folder / "data"],
        environment={
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            # So that warehouse.localhost is the bucket.
            "MINIO_DOMAIN": "localhost",
        },
        variables=AWS_VARIABLES | {"S3_ENDPOINT": endpoint, "AWS_ENDPOINT_URL": endpoint},
        prepare=lambda: client.create_bucket(Bucket=BUCKET),
    )


def rest_catalog(site: Site) -> Server:
    [port] = free_ports(1)
    uri = f"http://{HOST}:{port}"
    storage = [f"file://{site.folder}/warehouse"]
    if endpoint := site.variables.get("S3_ENDPOINT"):
        storage = [f"s3://{BUCKET}", f"s3.endpoint={endpoint}", "s3.path-style-access=true", f"client.region={REGION}"]
    return Server(
        command=[*java(site, "jars"), Path(__file__).with_name("RestCatalog.java"), str(port), *storage],
        environment=AWS_VARIABLES,
        variables={"ICEBERG_REST_URI": uri},
        prepare=lambda: fetch(f"{uri}/v1/config"),
    )


def postgres(site: Site) -> Server:
    [port] = free_ports(1)
    prefix, data = site.prefix, site.folder / "data"
    # PostgreSQL refuses to run as root.
    user = NOBODY if os.geteuid() == 0 else None
    if user:
        os.chown(site.folder, user, user)
    options = ["--username=floeline", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
    created = subprocess.run(
        [prefix / "bin/initdb", *options, data], cwd=site.folder, env={}, user=user, group=user, capture_output=True
    )
    if created.returncode != 0:
        raise ServerError(f"initdb failed:\n{created.stderr.decode(errors='replace')}")
    uri = f"postgresql://floeline@{HOST}:{port}/postgres"
    logical = ["-c", "wal_level=logical"]
    return Server(
        command=[prefix / "bin/postgres", "-D", data, "-h", HOST, "-p", str(port), "-k", "", "-F", *logical],
        user=user,
        # Killed, it would leave its shared memory behind.
        stop_signal=signal.SIGQUIT,
        variables={"POSTGRES_URI": uri},
        prepare=lambda: subprocess.run([prefix / "bin/pg_isready", "--quiet", "--dbname", uri], check=True),
    )


def seaweedfs(site: Site) -> Server:
    """A look-alike of S3 Tables. It loses concurrent commits, so use it from one process at a time."""
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    names.append("s3.port.iceberg")
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint, uri = f"http://{HOST}:{ports['s3.port']}", f"http://{HOST}:{ports['s3.port.iceberg']}"
    options = [
        f"-ip={HOST}",
        f"-ip.bind={HOST}",
        f"-dir={site.folder}",
        "-master.telemetry=false",
        "-master.peers=none",
    ]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=64", "-filer", "-s3"]
    options += [f"-filer.localSocket={site.folder}/filer.sock", f"-s3.localSocket={site.folder}/s3.sock"]
    client = aws_client("s3tables", endpoint)

    def prepare() -> None:
        fetch(f"{uri}/v1/config")
        client.create_table_bucket(name=TABLE_BUCKET)

    return Server(
        command=[site.prefix / "bin/weed", "server", *options, *(f"-{name}={port}" for name, port in ports.items())],
        environment=AWS_VARIABLES,
        variables=AWS_VARIABLES
        | {
            "SEAWEEDFS_S3_ENDPOINT": endpoint,
            "SEAWEEDFS_REST_URI": uri,
            "SEAWEEDFS_WAREHOUSE": f"s3://{TABLE_BUCKET}/",
        },
        prepare=prepare,
    )


def kafka(site: Site) -> Server:
    """One KRaft node that takes records of 256 MiB. Its second port asks for SASL, its third for TLS too."""
    port, sasl_port, tls_port, controller_port = free_ports(4)
    brokers, sasl_brokers, tls_brokers = (f"{HOST}:{number}" for number in (port, sasl_port, tls_port))
    certificate = site.folder / "broker.pem"
    request = f"req -x509 -newkey rsa:2048 -noenc -subj /CN=kafka -addext subjectAltName=IP:{HOST} -keyout -"
    certificate.write_bytes(subprocess.run(["openssl", *request.split()], capture_output=True, check=True).stdout)
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{ACCESS_KEY}="{SECRET_KEY}";'
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "log.dirs": site.folder / "data",
        "listeners": f"PLAINTEXT://{brokers},SASL://{sasl_brokers},TLS://{tls_brokers},"
        f"CONTROLLER://{HOST}:{controller_port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,TLS:SASL_SSL,CONTROLLER:PLAINTEXT",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config": login,
        "listener.name.tls.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.tls.plain.sasl.jaas.config": login,
        "listener.name.tls.ssl.keystore.type": "PEM",
        "listener.name.tls.ssl.keystore.location": certificate,
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        "broker.session.timeout.ms": 3000,
        "broker.heartbeat.interval.ms": 1000,
        "num.partitions": 3,
        "log.cleaner.backoff.ms": 200,
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "message.max.bytes": 1 << 28,
        "replica.fetch.max.bytes": 1 << 28,
        "socket.request.max.bytes": 1 << 29,
    }
    file = site.folder / "server.properties"
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    jvm = [*java(site, "kafka-jars"), "-Xmx2g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    cluster_id = base64.urlsafe_b64encode(b"\0" + os.urandom(15)).decode().rstrip("=")
    formatted = subprocess.run(
        [*jvm, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", file], capture_output=True
    )
    if formatted.returncode != 0:
        raise ServerError(f"Kafka's storage tool failed:\n{formatted.stderr.decode(errors='replace')}")

    def prepare() -> None:
        socket.create_connection((HOST, port)).close()
        AdminClient({"bootstrap.servers": brokers, "log_level": 0}).list_topics(timeout=5)

    return Server(
        command=[*jvm, "kafka.Kafka", file],
        variables={
            "KAFKA_BROKERS": brokers,
            "KAFKA_SASL_BROKERS": sasl_brokers,
            "KAFKA_TLS_BROKERS": tls_brokers,
            "KAFKA_CERTIFICATE": str(certificate),
        },
        prepare=prepare,
    )


def debezium(site: Site) -> Server:
    """Kafka Connect, standalone, with Debezium's connector for PostgreSQL. Connectors are added by its REST API."""
    if "KAFKA_BROKERS" not in site.variables:
        raise ServerError("debezium needs kafka too")
    [port] = free_ports(1)
    url = f"http://{HOST}:{port}"
    settings = {
        "bootstrap.servers": site.variables["KAFKA_BROKERS"],
        "listeners": url,
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "offset.storage.file.filename": site.folder / "offsets",
        "offset.flush.interval.ms": 3000,
        # Scanning every class takes most of the start.
        "plugin.discovery": "service_load",
    }
    file, logging = site.folder / "connect.properties", site.folder / "log4j.properties"
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    logging.write_text(
        "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n"
        "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
    )
    options = ["-Xmx1g", f"-Dlog4j.configuration=file:{logging}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return Server(
        command=[*java(site, "debezium-jars"), *options, "org.apache.kafka.connect.cli.ConnectStandalone", file],
        variables={"CONNECT_URL": url},
        prepare=lambda: fetch(f"{url}/connectors"),
    )


def opensearch(site: Site) -> Server:
    """One node. It has no security plugin, and of the modules only the HTTP server, so that it starts quickly."""
    port, transport_port = free_ports(2)
    url, installed, home = f"http://{HOST}:{port}", site.prefix / "libexec/opensearch", site.folder
    shutil.copytree(installed / "modules/transport-netty4", home / "modules/transport-netty4")
    (home / "lib").symlink_to(installed / "lib")
    for name in ("bin", "config", "plugins"):
        (home / name).mkdir()
    settings = {
        "network.host": HOST,
        "http.port": port,
        "transport.port": transport_port,
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (home / "config/opensearch.yml").write_text(json.dumps(settings))
    (home / "config/log4j2.properties").write_text(
        "appender.out.type=Console\nappender.out.name=out\nrootLogger.level=warn\nrootLogger.appenderRef.out.ref=out\n"
    )
    # OpenSearch refuses to run as root.
    user = NOBODY if os.geteuid() == 0 else None
    if user:
        for folder in (home, home / "config"):
            os.chown(folder, user, user)
    options = ["-Xmx1g", f"-javaagent:{installed}/agent/opensearch-agent.jar", "-Dlog4j2.disable.jmx=true"]
    options += [f"-Dopensearch.path.home={home}", f"-Dopensearch.path.conf={home}/config"]
    return Server(
        command=[*java(site, "libexec/opensearch/lib"), *options, "org.opensearch.bootstrap.OpenSearch"],
        user=user,
        variables={"OPENSEARCH_URL": url},
        prepare=lambda: fetch(f"{url}/_cluster/health?wait_for_status=yellow&timeout=5s"),
    )


# In the order in which they start.
SERVERS: dict[str, Callable[[Site], Server]] = {
    "s3": minio,
    "rest": rest_catalog,
    "postgres": postgres,
    "seaweedfs": seaweedfs,
    "kafka": kafka,
    "debezium": debezium,
    "opensearch": opensearch,
    "azure": azurite,
    "gcs": fake_gcs_server,
}
