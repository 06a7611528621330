"""Prometheus itself scrapes a pipeline that is being followed."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode

from tests.e2e.steps import load, write_pipeline
from tests.support.manual import Reader
from tests.support.telemetry import fetch, serving, wait_for

AWKWARD_NAME = 'a "quoted", {braced} café'


@contextmanager
def prometheus(folder, target):
    """Gives a function that asks its API. It refuses the folder's rules.yaml if that is wrong."""
    scrape = {"job_name": "floeline", "scrape_interval": "200ms", "static_configs": [{"targets": [target]}]}
    (folder / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [scrape], "rule_files": ["rules.yaml"]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    program = Path(os.environ["FLOELINE_SERVERS_PREFIX"]) / "bin/prometheus"
    command = [program, "--config.file=prometheus.yaml", f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen(command, cwd=folder) as server:

        def ask(path, **query):
            assert server.poll() is None, "Prometheus has stopped"
            with suppress(URLError):
                status, text = fetch(f"http://{address}/api/v1/{path}?{urlencode(query)}")
                return json.loads(text)["data"] if status == 200 else None

        try:
            yield ask
        finally:
            server.kill()


def test_prometheus_takes_every_series(project, tmp_path):
    Reader(project).follow("docs/operating.md", yaml=(tmp_path / "rules.yaml").write_text)
    load(project, "raw.s", "id\n1\n2\n")
    write_pipeline(project, {"table": "a.t", "audits": [{"name": AWKWARD_NAME, "check": "id > 1", "on_fail": "warn"}]})
    with serving(project, "run", "p.yaml", "--follow", "--metrics", "prometheus:0") as address:
        wait_for(lambda: "floeline_source_lag_seconds" in fetch(f"{address}/metrics")[1])
        lines = fetch(f"{address}/metrics")[1].splitlines()
        with prometheus(tmp_path, address.removeprefix("http://")) as ask:
            (up,) = wait_for(lambda: (ask("query", query="up") or {}).get("result"))
            assert up["value"][1] == "1", ask("targets")
            series = ask("query", query='{__name__=~"floeline_.+"}')["result"]
            metadata, rules = ask("metadata"), ask("rules")

    assert len(series) == sum(not line.startswith("#") for line in lines)
    by_name = {entry["metric"]["__name__"]: entry for entry in series}
    assert by_name["floeline_rows_inserted_total"]["value"][1] == "2"
    assert by_name["floeline_audit_failures_total"]["metric"]["audit"] == AWKWARD_NAME
    for name in by_name:
        assert metadata[name][0]["type"] == ("counter" if name.endswith("_total") else "gauge")
    assert set(re.findall(r"floeline_[a-z]\w+", json.dumps(rules))) <= by_name.keys() | {"floeline_sink_lag_seconds"}
