"""A model's constraints, and its tests with `audit: true`, as audits that must pass before it is published."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import floeline
from dbt.adapters.floeline.sql_text import subquery, without_database

Audit = dict[str, object]


def audits_of_contract(model: Mapping[str, Any]) -> Iterator[Audit]:
    if not model.get("contract", {}).get("enforced"):
        return
    of_columns = [
        {**constraint, "columns": [column["name"]]}
        for column in model["columns"].values()
        for constraint in column.get("constraints", [])
    ]
    for constraint in of_columns + model.get("constraints", []):
        if constraint["type"] in ("not_null", "primary_key"):
            yield {"not_null": constraint["columns"]}
        if constraint["type"] in ("unique", "primary_key"):
            yield {"unique": constraint["columns"]}
        if constraint["type"] == "check":
            # As in SQL, a check holds unless it is false.
            yield {"check": f"({constraint['expression']}) IS NOT FALSE"}


def audits_of_tests(project: Any, manifest: Any, model_id: str) -> Iterator[Audit]:
    model = manifest.nodes[model_id]
    for child in manifest.child_map.get(model_id, []):
        test = manifest.nodes.get(child)
        if (
            test is None
            or test.resource_type != "test"
            or (getattr(test, "attached_node", None) or model_id) != model_id
        ):
            continue
        if _setting(test) is None:
            if _setting(model) and not _later_parents(manifest, test, model_id):
                yield _audit_of(project, manifest, test)
        elif _setting(test):
            if later := _later_parents(manifest, test, model_id):
                raise floeline.InputError(
                    "config",
                    f"The test {test.name} cannot be an audit, as {min(later)} may be built after {model.name}",
                    "Take out its `audit: true`, or add `-- depends_on: {{ ref(…) }}` to the model.",
                )
            yield _audit_of(project, manifest, test)


def _setting(node: Any) -> bool | None:
    setting: bool | None = (node.config.meta if "audit" in node.config.meta else node.config).get("audit")
    return setting


def _later_parents(manifest: Any, test: Any, model_id: str) -> set[str]:
    """What the test reads that dbt need not have built by the time it builds the model."""
    upstream, pending = set(), [model_id]
    while pending:
        if (node := pending.pop()) not in upstream:
            upstream.add(node)
            pending += manifest.parent_map.get(node, [])
    return {parent for parent in test.depends_on.nodes if parent in manifest.nodes and parent not in upstream}


def _audit_of(project: Any, manifest: Any, test: Any) -> Audit:
    # dbt-core imports the adapter.
    from dbt.compilation import Compiler

    compiled = Compiler(project).compile_node(copy.deepcopy(test), manifest, write=False).compiled_code
    rows = subquery(without_database(compiled, project.credentials.database))
    config = test.config
    warns = config.severity.lower() == "warn"
    threshold = config.warn_if if warns else config.error_if
    if (config.fail_calc, threshold) != ("count(*)", "!= 0"):
        rows = f"(SELECT {config.fail_calc} AS failures FROM {rows}) WHERE failures {threshold}"
    return {"name": test.name, "sql": f"SELECT * FROM {rows}", "on_fail": "warn" if warns else "fail"}
