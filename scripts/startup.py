"""Steps of the build that shorten the program's start.

`trim` copies two of the toolchain's libraries. Arrow's copy does without the SDKs of three clouds, ORC and
OpenTelemetry, some 80 libraries that serve only parts of Arrow which Floeline never calls. DuckDB's copy exports only
its C API, which spares the loader 40,000 searches for names that are DuckDB's own.

`stubs` writes a stand-in for each function that Floeline calls in some libraries. Its first call loads the library.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from scripts.package import elf

UNUSED_BY_US = re.compile(r"lib(absl|aws|azure|glog|google|opentelemetry|orc|protobuf)")
ARGUMENT_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9", "rax")
VECTOR_REGISTERS = 8


def _write_copy(image: bytearray, source: Path, target: Path, patchelf: str, *edits: str) -> None:
    draft = target.with_name(f"{target.name}.part")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(image)
    if edits:
        elf.output_of(patchelf, *edits, draft)
    elf.output_of(patchelf, "--force-rpath", "--set-rpath", source.parent, draft)
    draft.replace(target)


def trim_arrow(source: Path, target: Path, patchelf: str) -> None:
    dropped = [name for name in elf.output_of(patchelf, "--print-needed", source).split() if UNUSED_BY_US.match(name)]
    theirs = {
        symbol.name
        for name, path in elf.libraries_of(source, source.parents[1]).items()
        if UNUSED_BY_US.match(name)
        for symbol in elf.dynamic_symbols(path.read_bytes())
        if symbol.is_defined
    }
    image = bytearray(source.read_bytes())
    for symbol in elf.dynamic_symbols(image):
        if not symbol.is_defined and symbol.name in theirs:
            symbol.weaken(image)
    _write_copy(image, source, target, patchelf, *(word for name in dropped for word in ("--remove-needed", name)))


def trim_duckdb(source: Path, target: Path, patchelf: str) -> None:
    image = bytearray(source.read_bytes())
    for symbol in elf.dynamic_symbols(image):
        if symbol.is_defined and not symbol.name.startswith("duckdb_"):
            symbol.hide(image)
    _write_copy(image, source, target, patchelf)


def _binding_thunk() -> list[str]:
    """It calls floeline_bind() with the slot in r11, and then jumps to the function with its arguments as they were."""
    vectors = range(VECTOR_REGISTERS)
    return [
        ".Lbind:",
        *(f"push %{register}" for register in ARGUMENT_REGISTERS),
        f"sub ${16 * VECTOR_REGISTERS}, %rsp",
        *(f"movaps %xmm{n}, {16 * n}(%rsp)" for n in vectors),
        "mov %r11, %rdi",
        "call floeline_bind",
        "mov %rax, %r11",
        *(f"movaps {16 * n}(%rsp), %xmm{n}" for n in vectors),
        f"add ${16 * VECTOR_REGISTERS}, %rsp",
        *(f"pop %{register}" for register in reversed(ARGUMENT_REGISTERS)),
        "jmp *%r11",
    ]


def _stub(number: int, function: str, library: str) -> list[str]:
    """The slot is a LazyFunction of src/cli/lazy_libraries.h."""
    return [
        f".data; .balign 8; .Lslot{number}: .quad .Lfirst{number}, .Llibrary{number}, .Lname{number}",
        f'.section .rodata; .Llibrary{number}: .asciz "{library}"; .Lname{number}: .asciz "{function}"',
        f".text; .globl {function}; .hidden {function}; .type {function}, @function",
        f"{function}: jmp *.Lslot{number}(%rip)",
        f".Lfirst{number}: lea .Lslot{number}(%rip), %r11; jmp .Lbind",
    ]


def write_stubs(nm: str, patchelf: str, output: Path, libraries: Sequence[Path], callers: Sequence[Path]) -> None:
    called = set(elf.output_of(nm, "--undefined-only", "--format=just-symbols", *callers).split())
    lines = [".text", *_binding_thunk()]
    for library in libraries:
        soname = elf.output_of(patchelf, "--print-soname", library).strip()
        for symbol in elf.dynamic_symbols(library.read_bytes()):
            if symbol.is_defined and symbol.is_own_function and symbol.name in called:
                called.remove(symbol.name)
                lines += _stub(len(lines), symbol.name, soname)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text('asm(R"(\n' + "\n".join(lines) + '\n)");\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    trim = steps.add_parser("trim")
    trim.add_argument("patchelf")
    for name in ("arrow", "duckdb", "trimmed_arrow", "trimmed_duckdb"):
        trim.add_argument(name, type=Path)
    stubs = steps.add_parser("stubs")
    stubs.add_argument("nm")
    stubs.add_argument("patchelf")
    stubs.add_argument("output", type=Path)
    for name in ("--libraries", "--callers"):
        stubs.add_argument(name, type=Path, nargs="+", required=True)
    options = parser.parse_args()
    if options.step == "trim":
        trim_arrow(options.arrow.resolve(), options.trimmed_arrow, options.patchelf)
        trim_duckdb(options.duckdb.resolve(), options.trimmed_duckdb, options.patchelf)
    else:
        write_stubs(options.nm, options.patchelf, options.output, options.libraries, options.callers)


if __name__ == "__main__":
    main()
