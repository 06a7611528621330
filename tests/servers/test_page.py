"""The page, while Kafka, OpenSearch and a REST catalog are slow or stopped."""

import threading
from contextlib import contextmanager

from scripts.servers.fault_proxy import FaultProxy, Faults
from tests.e2e.steps import load
from tests.support.destinations import Index, Topic
from tests.support.lakes import open_lake
from tests.support.page import page_of
from tests.support.pipelines import write_pipeline


@contextmanager
def gate(url):
    """Gives a proxy for the server, and an event. While that is clear, no request is answered."""
    is_open = threading.Event()
    is_open.set()
    with FaultProxy(url, Faults(intercept=lambda _: is_open.wait() and None)) as proxy:
        try:
            yield proxy.url, is_open
        finally:
            is_open.set()


def write_copy(project, name, table="out.t", **target):
    target = {"table": table, "identifier": "id"} | target
    write_pipeline(project, {"s": "raw.s"}, target, name=name, folder="pipelines")


def test_a_sink_that_never_answers_delays_only_its_own_lag(project, opensearch):
    load(project, "raw.s", "id\n1\n", "--identifier", "id")
    with gate(opensearch["OPENSEARCH_URL"]) as (url, is_open):
        write_copy(project, "a_search", sinks=[Index(url).sink()])
        project.run("run", "pipelines")
        for number in range(199):
            write_copy(project, f"m{number}", f"out.m{number}")
        is_open.clear()
        with page_of(project, "#pipeline=a_search") as page:
            page.wait_for("#summary", "199 never run")
            assert len(page.texts("#list a")) == 200
            page.wait_for("#runs", "published")
            page.wait_for("#lag", "There has been no answer for")
            assert page.texts("#list a")[0] == "a_searchunknown" and "as of" in page.texts("#age")[0]
            is_open.set()
            page.wait_for("#pipeline h2", "up to date")


def test_a_stopped_broker_and_a_silent_catalog_delay_only_their_own_pipelines(project, servers, kafka):
    load(project, "raw.s", "id\n1\n", "--identifier", "id")
    with open_lake("rest", servers) as lake, gate(servers["ICEBERG_REST_URI"]) as (url, is_open):
        project.write("floeline.yaml", str({"catalog": {"far": lake.ours | {"uri": url}}}))
        write_copy(project, "near")
        write_copy(project, "to_kafka", "out.sent", sinks=[Topic(kafka["KAFKA_BROKERS"]).sink()])
        write_copy(project, "far", "far:out.t")
        project.run("run", "pipelines")
        with page_of(project, "#pipeline=far") as page:
            page.wait_for("#summary", "3 up to date")
            with kafka.down("kafka"):
                is_open.clear()
                load(project, "raw.s", "id\n2\n")
                page.wait_for("#summary", "2 unknown1 behind")
                assert "There has been no answer for" in page.texts("#pipeline")[0]
                assert page.texts("#runs .badge") == ["published"], "What was known stays"
                is_open.set()
                page.wait_for("#pipeline h2", "behind")
