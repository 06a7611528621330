"""What can be checked of deploy/ without a cluster."""

import re

import pytest
import yaml

from tests.support.project import CHECKOUT

pytestmark = pytest.mark.no_cross_check

MANIFESTS = sorted((CHECKOUT / "deploy/kubernetes").glob("*.yaml"))
OBJECTS = [each for file in MANIFESTS for each in yaml.safe_load_all(file.read_text())]
(PROJECT,) = [each["data"] for each in OBJECTS if each["kind"] == "ConfigMap"]


def pods():
    for each in OBJECTS:
        if each["kind"] in ("CronJob", "Deployment"):
            yield each["spec"].get("jobTemplate", each)["spec"]["template"]["spec"]


def test_the_manifests_name_only_what_they_define(project):
    version = project.run("--version").stdout.split()[1]
    names = {(each["kind"], each["metadata"]["name"]) for each in OBJECTS}
    for pod in pods():
        (container,) = pod["containers"]
        assert {
            ("ServiceAccount", pod["serviceAccountName"]),
            ("ConfigMap", pod["volumes"][0]["configMap"]["name"]),
        } <= names
        assert container["args"][1] in PROJECT and container["image"].endswith(f":{version}")
        if "spark" in container["args"]:
            assert set(re.findall(r"\$\{(\w+)", PROJECT["floeline.yaml"])) == {
                each["name"] for each in container["env"]
            }


def test_their_commands_and_files_parse(project):
    for pod in pods():
        # The project is empty, so each stops at its missing file, before it would listen or connect.
        words = [word.replace("0.0.0.0:9464", "127.0.0.1:0") for word in pod["containers"][0]["args"]]
        assert words[1] in project.run(*words, expect=2).stderr
    for name, text in PROJECT.items():
        project.write(f"pipelines/{name}", text)
    # A pipeline's own settings for Spark are read by the same code, and at once.
    project.write(
        "pipelines/videos.yaml", PROJECT["videos.yaml"] + "spark:" + PROJECT["floeline.yaml"].split("\nspark:")[1]
    )
    variables = {"POD_IP": "127.0.0.1", "POD_NAME": "driver", "POD_NAMESPACE": "default"}
    assert "has no tests" in project.run("test", "pipelines", expect=2, env=variables).stderr
