"""Runs the native driver's tasks on Spark. Spark carries only task specs and results, and never a row."""

import contextlib
import importlib.util
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from floeline import _errors, _native
from floeline._executor import RETRY_MARK, Outcome, Terms
from floeline._loading import registry
from floeline._processor import ArrowStream, Loaded

Result = TypeVar("Result")

POLL_S = 0.05
DEFAULTS = {
    "spark.app.name": "floeline",
    "spark.log.level": "ERROR",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
}
# With no cluster, nothing needs to reach this machine.
LOCAL_DEFAULTS = {
    "spark.master": "local[*,4]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


class ExecutorError(Exception):
    """Holds the traceback of a processor that failed on an executor."""


class Job:
    """One action, in a thread of its own so that the caller can still be stopped."""

    def __init__(self, context: Any, name: str, action: Callable[[], Sequence[Outcome]], tally: Any = None) -> None:
        from pyspark import InheritableThread

        self._context, self._tally, self._tag = context, tally, f"floeline-{uuid.uuid4()}"
        self._outcomes: Future[Sequence[Outcome]] = Future()

        def run() -> None:
            try:
                context.setJobDescription(f"Floeline: {name}")
                context.setInterruptOnCancel(True)
                context.addJobTag(self._tag)
                self._outcomes.set_result(action())
            except BaseException as error:
                self._outcomes.set_exception(error)

        InheritableThread(run, daemon=True).start()

    def wait(self) -> bool:
        """Waits briefly, and tells whether there are results."""
        return bool(wait([self._outcomes], POLL_S).done) or self._early_failure() is not None

    def done(self) -> int:
        return 0 if self._tally is None else len(self._tally.value)

    def cancel(self) -> None:
        # Cancelling fails if Spark itself has died, which must not hide the original failure.
        with contextlib.suppress(Exception):
            self._context.cancelJobsWithTag(self._tag)

    def results(self) -> list[bytes]:
        if failure := self._early_failure():
            self.cancel()
        outcomes = [failure] if failure else self._finished()
        if traceback := next((outcome.traceback for outcome in outcomes if outcome.has_failed), ""):
            _errors.keep_cause(ExecutorError(f"On an executor:\n{traceback.rstrip()}"))
        return [outcome.result for outcome in outcomes]

    def _early_failure(self) -> Outcome | None:
        return None if self._tally is None else next(filter(None, self._tally.value), None)

    def _finished(self) -> Sequence[Outcome]:
        from py4j.protocol import Py4JError

        try:
            return self._outcomes.result()
        except Exception as error:
            if isinstance(error, Py4JError) or RETRY_MARK in str(error):
                raise _failure_of_job(str(error)) from None
            # The error for a user's UDF ends with the exception that the UDF raised.
            if raised := re.findall(r"(?m)^\w+(?:Error|Exception): .*", str(error)):
                raise _errors.InputError(
                    "input",
                    f"A function that Spark called raised {raised[-1][:600]}",
                    "Mend the code or its input, and run it again.",
                ) from error
            raise


def _failure_of_job(report: str) -> _errors.Error:
    if "No module named 'floeline'" in report or "The driver has Floeline" in report:
        return _errors.InputError(
            "config",
            f"Spark's executors do not have Floeline {_native.version}",
            "Install floeline[spark] for the Python that they run, which PYSPARK_PYTHON names.",
        )
    ours = re.findall(f"RuntimeError: {RETRY_MARK}(.*)", report)
    reasons = ours or re.findall(r"(?m)^\w*(?:Error|Exception): (.*)", report) or re.findall(r"Exception: (.*)", report)
    reason = (reasons[-1] if reasons else report.partition("\n")[0])[:600]
    return _errors.TransientError(
        "transient", f"Spark gave up a stage: {reason}", "Run it again, which keeps the finished tasks."
    )


def _open_session(conf: dict[str, str]) -> Any:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    if SparkContext._active_spark_context is not None:
        return SparkSession.builder.getOrCreate()
    # Under spark-submit, or with a folder of defaults, the master is chosen there.
    is_configured = any(name in os.environ for name in ("PYSPARK_GATEWAY_PORT", "SPARK_CONF_DIR"))
    settings = DEFAULTS | conf
    if conf.get("spark.master", "" if is_configured else "local").startswith("local"):
        settings = LOCAL_DEFAULTS | settings
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        # This package may have been found by a path that the workers would not be given.
        paths = [str(Path(_native.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        settings.setdefault("spark.executorEnv.PYTHONPATH", os.pathsep.join(paths))
    if "spark.pyspark.python" not in conf:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    try:
        return SparkSession.builder.config(map=settings).getOrCreate()
    except Exception as error:
        reason = next(iter(re.findall(r"(?m)^: (.*)", str(error))), str(error).partition("\n")[0])
        raise _errors.InputError(
            "config",
            f"Spark did not start: {reason[:600]}",
            "It needs Java 17 or 21, on PATH or in JAVA_HOME. If that is there, check spark: conf.",
        ) from None


@contextlib.contextmanager
def _by_value(modules: dict[str, ModuleType]) -> Iterator[None]:
    """Has the modules beside a pipeline file pickled with whatever uses them, since executors do not have them."""
    from pyspark import cloudpickle

    # Another folder's modules may have taken their names since.
    displaced = {name: sys.modules[name] for name in modules.keys() & sys.modules.keys()}
    ours = [modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()]
    sys.modules.update(modules)
    for module in ours:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in ours:
            cloudpickle.unregister_pickle_by_value(module)
        for name in modules:
            del sys.modules[name]
        sys.modules.update(displaced)


def _pickled(processor: Loaded, modules: dict[str, ModuleType]) -> bytes:
    from pyspark import cloudpickle

    try:
        with _by_value(modules):
            pickled: bytes = cloudpickle.dumps(processor)
    except Exception as error:
        # Send the error in the processor's place, so that only the tasks that call it fail.
        pickled = pickle.dumps(
            _errors.InputError(
                "config",
                f"{processor.name} cannot be sent to Spark's executors: {error}",
                "Open connections and the like inside the function, or install its module on the executors.",
            )
        )
    return pickled


class Scheduler:
    """Submits one command's stages to Spark. python/src/spark.cc calls it."""

    def __init__(self, session: Any) -> None:
        if importlib.util.find_spec("pyspark") is None:
            raise _errors.InputError(
                "config", f"--engine spark needs PySpark, which {sys.executable} lacks", "Install floeline[spark]."
            )
        self._session = session
        self._context: Any = None
        self._slots = 1
        self._memory_bytes = 0
        self._processors: Any = None

    def start(self, conf: dict[str, str], task_memory_bytes: int) -> int:
        self._memory_bytes = task_memory_bytes
        if self._session is None:
            self._session = _in_thread(lambda: _open_session(conf))
        try:
            self._context = self._session.sparkContext
        except Exception:
            raise _errors.InputError(
                "usage",
                f"spark must be a classic SparkSession, not {type(self._session)}",
                "Spark Connect cannot run Floeline's tasks.",
            ) from None
        self._slots = self._context.defaultParallelism
        return self._slots

    def submit(self, stage: str, tasks: list[bytes]) -> Job:
        terms = self._terms(calls_processor=stage == "Processing")
        # If all tasks run at once, there is no progress to show and no later task to cancel after a failure.
        tally = self._context.accumulator([], _Concatenation()) if len(tasks) > self._slots else None

        def run(task: bytes) -> Outcome:
            outcome = terms.run(task)
            if tally is not None:
                tally.add([outcome if outcome.has_failed else None])
            return outcome

        return Job(self._context, stage, lambda: self._context.parallelize(tasks, len(tasks)).map(run).collect(), tally)

    def submit_frames(
        self, key: str, inputs: list[tuple[ArrowStream, list[bytes]]], keeping_task: bytes
    ) -> tuple[Job, ArrowStream]:
        """Returns the job, and an empty table with the result's columns."""
        from floeline import _frames

        terms = self._terms(calls_processor=False)
        processor, modules, _ = registry[key]
        # The processor's UDFs are pickled while it runs.
        with _by_value(modules):
            frame = _frames.call(self._session, processor, inputs, terms)
        job = Job(self._context, processor.name, lambda: _frames.keep(frame, keeping_task, terms))
        return job, _frames.no_rows_like(frame)

    def _terms(self, calls_processor: bool) -> Terms:
        if calls_processor and self._processors is None:
            pickled = {
                key: (_pickled(entry.processor, entry.modules), entry.sources) for key, entry in registry.items()
            }
            self._processors = self._context.broadcast(pickled)
        return Terms(_native.version, self._memory_bytes, self._processors if calls_processor else None)


class _Concatenation:
    def zero(self, _value: list[object]) -> list[object]:
        return []

    def addInPlace(self, values: list[object], more: list[object]) -> list[object]:
        values += more
        return values


def _in_thread(action: Callable[[], Result]) -> Result:
    """Runs the action off the main thread, where PySpark would install its own Ctrl-C handler."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()
