"""Floeline keeps Iceberg tables equal to your queries and functions, reading only what changed."""

from floeline._cli import main
from floeline._errors import AuditError, Error, InputError, TransientError
from floeline._functions import changes, load, run, scan, sql
from floeline._native import Rows
from floeline._native import version as __version__
from floeline._processor import Processor, processor, spark_processor
from floeline._result import (
    Comments,
    Diff,
    Plan,
    Relation,
    Report,
    Result,
    Status,
    TargetDiff,
    TargetPlan,
    TargetResult,
    TargetVerification,
    TestResult,
    Verification,
)
from floeline._session import Session

__all__ = [
    "AuditError",
    "Comments",
    "Diff",
    "Error",
    "InputError",
    "Plan",
    "Processor",
    "Relation",
    "Report",
    "Result",
    "Rows",
    "Session",
    "Status",
    "TargetDiff",
    "TargetPlan",
    "TargetResult",
    "TargetVerification",
    "TestResult",
    "TransientError",
    "Verification",
    "__version__",
    "changes",
    "load",
    "main",
    "processor",
    "run",
    "scan",
    "spark_processor",
    "sql",
]
