"""A processor's default version, which changes with its code and not with its comments or layout."""

import ast
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, ModuleType

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
DECORATORS = ("processor", "spark_processor")


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def version_of(function: Callable[..., object]) -> str:
    """A digest of the function, and of the functions, classes and constants of its own file that it uses."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return ""
    try:
        statements = ast.parse("".join(inspect.findsource(code)[0])).body
    except (OSError, SyntaxError):
        return digest(_compiled(code))
    # A decorated function's code starts at its first decorator, which is above its statement's first line.
    around = [statement for statement in statements if (statement.end_lineno or 0) >= code.co_firstlineno]
    return digest(_with_all_used(around[:1], statements))


def version_of_name(module: ModuleType, name: str) -> str:
    """A digest of how the module defines a name, such as the arguments of `score = scorer(weight=3)`."""
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError, SyntaxError):
        return ""
    return digest(_with_all_used([statement for statement in statements if name in _bound(statement)], statements))


def version_of_imports(module: ModuleType, name: str, folder: Path) -> str:
    """A digest of the modules in `folder` that the name uses, directly or not. Empty if there are none."""
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError, SyntaxError):
        return ""
    roots = [statement for statement in statements if name in _bound(statement) or "*" in _bound(statement)]
    pending = list(_imported(_all_used(roots, statements), module.__package__ or ""))
    texts: dict[str, str] = {}
    while pending:
        other = pending.pop()
        stem = folder.joinpath(*other.split("."))
        file = next(filter(Path.is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))), None)
        if file is None or other in texts or other == module.__name__:
            continue
        try:
            body = [_without_notes(statement) for statement in ast.parse(file.read_bytes()).body]
        except SyntaxError:
            continue
        code = [one for one in body if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))]
        texts[other] = "\n".join(map(ast.unparse, code))
        pending += _imported(code, other if file.name == "__init__.py" else other.rpartition(".")[0])
    return digest(f"{other} {texts[other]}" for other in sorted(texts)) if texts else ""


def _imported(statements: list[ast.stmt], package: str) -> Iterator[str]:
    """The names of the modules that the statements may import, with their packages."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start: list[str] = []
            if isinstance(node, ast.ImportFrom):
                start = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
                start += node.module.split(".") if node.module else []
            for alias in node.names:
                parts = [part for part in start + alias.name.split(".") if part]
                yield from (".".join(parts[: length + 1]) for length in range(len(parts)))


def _compiled(code: CodeType) -> Iterator[str]:
    yield from (code.co_code.hex(), *code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _compiled(constant)
        else:
            yield repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _bound(node: ast.AST) -> Iterator[str]:
    """The names that a statement at the top of a file sets, or may change in place."""
    if isinstance(node, DEFINITIONS):
        yield node.name
        return
    if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        return
    if isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        yield from _root_name(node)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield from _root_name(node.value.func)
    for child in ast.iter_child_nodes(node):
        yield from _bound(child)


def _root_name(node: ast.expr) -> Iterator[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id


def _with_all_used(roots: list[ast.stmt], statements: list[ast.stmt]) -> list[str]:
    return [ast.unparse(statement) for statement in _all_used(roots, statements)]


def _all_used(roots: list[ast.stmt], statements: list[ast.stmt]) -> list[ast.stmt]:
    reached, pending = set(roots), list(roots)
    bindings = [(statement, set(_bound(statement))) for statement in statements]
    while pending:
        nodes = list(ast.walk(_without_notes(pending.pop())))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        new = [statement for statement, bound in bindings if bound & names and statement not in reached]
        reached.update(new)
        pending += new
    return [statement for statement in statements if statement in reached]


def _without_notes(statement: ast.stmt) -> ast.stmt:
    """Drops docstrings, and our decorator, whose arguments the run compares by itself."""
    for node in ast.walk(statement):
        if isinstance(node, DEFINITIONS):
            node.decorator_list = [
                decorator
                for decorator in node.decorator_list
                if ast.unparse(decorator).partition("(")[0].rpartition(".")[2] not in DECORATORS
            ]
            if ast.get_docstring(node) is not None:
                node.body = node.body[1:]
    return statement
