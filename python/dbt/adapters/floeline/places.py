"""Errors that name a line of a model's own file, where Floeline knows only the compiled query."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import floeline

COMPILED = "compiled-model"
PLACE = f"{COMPILED}:1"


@contextmanager
def naming_lines_of(model: Mapping[str, Any], compiled: str) -> Iterator[None]:
    try:
        yield
    except floeline.Error as error:
        file = Path(model["original_file_path"])

        def in_file(found: re.Match[str]) -> str:
            # The model's raw_code has lost the blank lines at its start.
            source = file.read_text(errors="replace") if file.is_file() else model["raw_code"]
            return f"{file}:{source_line(source, compiled, int(found[1]))}"

        error.message = re.sub(rf"{COMPILED}:(\d+)", in_file, error.message)
        raise


def source_line(source: str, compiled: str, line: int) -> int:
    """The line that gave that line of the compiled query, as far as a comparison of the two can tell."""
    before, after = ([text.strip() for text in code.split("\n")] for code in (source, compiled))
    for _, start, end, first, last in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if first < line <= last:
            if end - start == last - first:
                return start + line - first
            candidates = before[start:end]
            nearest = difflib.get_close_matches(after[line - 1], candidates, n=1, cutoff=0)
            return min(start + 1 + (candidates.index(nearest[0]) if nearest else 0), len(before))
    return len(source.rstrip().split("\n"))
