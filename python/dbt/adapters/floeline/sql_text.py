"""Just enough reading of SQL to tell what a statement does. The queries within it stay as they are written."""

from __future__ import annotations

import re
from dataclasses import dataclass

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$"""
_PIECE = re.compile(rf"(?P<comment>{_COMMENT})|{_QUOTED}|(?P<opens>[(\[{{])|(?P<closes>[)\]}}])", re.DOTALL)
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^\s."]+)')

NAME = r"\w+(?:\s*\.\s*\w+)*"
"""A name in a mask."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Sql:
    text: str
    mask: str
    """As long as the text, with spaces for comments, and underscores for what is quoted or within brackets."""

    @classmethod
    def of(cls, text: str) -> Sql:
        pieces, depth, end = [], 0, 0
        for found in _PIECE.finditer(text):
            pieces.append("_" * (found.start() - end) if depth else text[end : found.start()])
            depth -= bool(found["closes"] and depth)
            is_bracket = found["opens"] or found["closes"]
            filler = "_" if depth else found[0] if is_bracket else " " if found["comment"] else "_"
            pieces.append(filler * len(found[0]))
            depth += bool(found["opens"])
            end = found.end()
        return cls(text, "".join(pieces) + text[end:])

    def part(self, start: int, end: int) -> Sql:
        """Without the spaces and comments around it."""
        mask = self.mask[start:end]
        first = start + len(mask) - len(mask.lstrip())
        last = max(first, start + len(mask.rstrip()))
        return Sql(self.text[first:last], self.mask[first:last])

    def split(self, separator: str) -> list[Sql]:
        spans = (found.span() for found in re.finditer(f"[^{separator}]+", self.mask))
        return [part for span in spans if (part := self.part(*span)).text]

    def match(self, pattern: str) -> dict[str, Sql] | None:
        """The named groups that took part, if the whole mask fits. A space in the pattern stands for any, or none."""
        found = re.fullmatch(pattern.replace(" ", r"\s*"), self.mask, re.IGNORECASE | re.DOTALL)
        if found is None:
            return None
        return {name: self.part(*found.span(name)) for name, text in found.groupdict().items() if text is not None}

    @property
    def inside(self) -> Sql:
        """What its outer brackets hold."""
        return Sql.of(self.text[1:-1])

    @property
    def name(self) -> str:
        """Without quotes, and with a database as Floeline writes a catalog: `database:schema.table`."""
        parts = [bare or within.replace('""', '"') for within, bare in _NAME_PART.findall(self.text)]
        return f"{parts[0]}:{parts[1]}.{parts[2]}" if len(parts) == 3 else ".".join(parts)


def column_named(text: str) -> str | None:
    """None if it is an expression."""
    sql = Sql.of(text.strip())
    return sql.name if sql.match(r"\w+") is not None and "'" not in sql.text else None


def without_database(text: str, database: str) -> str:
    """Takes it off each `database.schema.table`."""
    if database.lower() not in text.lower():
        return text
    part = r'(?:\w+|"(?:[^"]|"")*")'
    prefix = rf'(?<![\w."])(?:{re.escape(database)}|{re.escape(quoted(database))})\.(?={part}\.{part})'
    pattern = re.compile(rf"(?P<prefix>{prefix})|{_COMMENT}|{_QUOTED}", re.DOTALL | re.IGNORECASE)
    return pattern.sub(lambda found: "" if found["prefix"] else found[0], text)


def subquery(select: str) -> str:
    """In brackets and without a semicolon, with each line where it was."""
    mask = Sql.of(select).mask.rstrip("; \t\r\n")
    return f"({select[: len(mask)]}\n)"
