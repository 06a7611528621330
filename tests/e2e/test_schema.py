"""The JSON Schema and the parser take the same keys and the same words."""

import copy
import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.support.project import CHECKOUT

pytestmark = [pytest.mark.embedded_only, pytest.mark.no_cross_check]

SCHEMA = json.loads((CHECKOUT / "docs/pipeline.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
EXAMPLE = yaml.safe_load((CHECKOUT / "tests/e2e/every_key.yaml").read_text())
NO_SUCH_WORD = "q" * 30


def rules_for(value, rule, path=()):
    """(path, value, rule) for each part of a value, and each rule that it is held to."""
    yield path, value, rule
    if "$ref" in rule:
        yield from rules_for(value, SCHEMA["definitions"][rule["$ref"].rpartition("/")[2]], path)
    for branch in rule.get("allOf", []) + rule.get("anyOf", []):
        if VALIDATOR.evolve(schema=branch).is_valid(value):
            yield from rules_for(value, branch, path)
    if isinstance(value, dict):
        for key, member in value.items():
            if inner := rule.get("properties", {}).get(key, rule.get("additionalProperties")):
                yield from rules_for(member, inner, (*path, key))
    elif isinstance(value, list) and "items" in rule:
        for place, item in enumerate(value):
            yield from rules_for(item, rule["items"], (*path, place))


def all_rules(rule):
    if isinstance(rule, dict | list):
        yield rule
        for inner in rule.values() if isinstance(rule, dict) else rule:
            yield from all_rules(inner)


def first_uses(keyword):
    """(path, value, rule) for the first use of each rule with this keyword. The example must use them all."""
    uses = {}
    for path, value, rule in rules_for(EXAMPLE, SCHEMA):
        if keyword in rule:
            uses.setdefault(id(rule), (path, value, rule))
    # A target has a key named properties, so a map of keys may look like a rule.
    rules = [rule for rule in all_rules(SCHEMA) if keyword in rule and (keyword == "enum" or "type" in rule)]
    assert [rule for rule in rules if id(rule) not in uses] == []
    return uses.values()


def complaint(project, path=(), value=EXAMPLE):
    """What the parser says of the example with `value` at `path`. The file after it is empty, so nothing is run."""
    holder = document = [copy.deepcopy(EXAMPLE)]
    *steps, last = (0, *path)
    for step in steps:
        holder = holder[step]
    holder[last] = value
    project.write("pipelines/a.yaml", json.dumps(document[0]))
    project.write("pipelines/z.yaml", "")
    error = project.run("test", "pipelines", "--json", expect=2).json["error"]
    return f"{error['message']} {error['hint']}", VALIDATOR.is_valid(document[0])


def listed(text):
    return set(re.split(", | or ", re.search(r"(?:The choices are|Its keys are|Give) (.*)\.$", text)[1]))


def test_both_take_the_example_which_has_every_key(project):
    Draft7Validator.check_schema(SCHEMA)
    assert project.run("schema").json == SCHEMA
    VALIDATOR.validate(EXAMPLE)
    project.write("pipelines/query.sql", "SELECT 1")
    assert "has no C++ processor named 'score'" in complaint(project)[0], "That is asked only of a file that parses"
    used = {(id(rule), key) for _, value, rule in rules_for(EXAMPLE, SCHEMA) if "properties" in rule for key in value}
    for path, _, rule in first_uses("properties"):
        assert [key for key in rule["properties"] if (id(rule), key) not in used] == [], path


def test_the_parser_knows_no_other_keys_or_words(project):
    project.write("pipelines/query.sql", "SELECT 1")
    for first, _, rule in first_uses("properties"):
        # The parser lists a Kafka source's keys apart from the others.
        is_source = rule is SCHEMA["definitions"]["source"]
        uses = {("sources", name): value for name, value in EXAMPLE["sources"].items()} if is_source else {first: {}}
        keys = set()
        for path, value in uses.items():
            text, is_valid = complaint(project, path, value | {NO_SUCH_WORD: 1})
            assert not is_valid, path
            keys |= listed(complaint(project, path, "not a map")[0] if "and more" in text else text)
        assert keys == rule["properties"].keys(), first
    for path, _, rule in first_uses("enum"):
        text, is_valid = complaint(project, path, NO_SUCH_WORD)
        assert not is_valid and listed(text) == set(rule["enum"]), path


def test_the_schema_takes_every_example_of_the_project(project):
    project.run("init")
    files = [*project.path.glob("pipelines/*.yaml"), *CHECKOUT.glob("examples/**/*.yaml")]
    texts = [file.read_text() for file in files]
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]:
        texts += re.findall(r"```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    pipelines = [text for text in texts if re.search(r"^sources:.*^targets:", text, re.DOTALL | re.MULTILINE)]
    assert len(pipelines) >= 6
    for text in pipelines:
        VALIDATOR.validate(yaml.safe_load(text))
    assert json.loads((project.path / "pipeline.schema.json").read_text()) == SCHEMA
