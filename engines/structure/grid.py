"""A table's cells by row and column, and its HTML, in which recognised text is only ever text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import product

_CELL = r'<td((?: (?:col|row)span="\d{1,3}")*)>'
_TOKEN = re.compile(rf"<tr>|{_CELL}(.*?)</td>(?={_CELL}|</tr>)", re.DOTALL)


@dataclass(eq=False)
class Cell:
    rows: range
    columns: range
    text: str = ""


def parse(markup: str) -> list[Cell]:
    """The cells of a table as Paddle's models write it, which is with its text unescaped."""
    cells: list[Cell] = []
    taken: set[tuple[int, int]] = set()
    row, column = -1, 0
    for token in _TOKEN.finditer(markup):
        if token[0] == "<tr>":
            row, column = row + 1, 0
            continue
        while (row, column) in taken:
            column += 1
        spans = {kind: max(1, int(n)) for kind, n in re.findall(r'(\w+)span="(\d+)"', token[1])}
        rows = range(max(row, 0), max(row, 0) + spans.get("row", 1))
        cells.append(Cell(rows, range(column, column + spans.get("col", 1)), token[2]))
        taken.update(product(rows, cells[-1].columns))
    return cells


def from_rows(rows: Iterable[Sequence[str]]) -> list[Cell]:
    return [
        Cell(range(r, r + 1), range(c, c + 1), text)
        for r, row in enumerate(rows)
        for c, text in enumerate(row)
    ]


def to_html(cells: Sequence[Cell]) -> str:
    rows = [""] * (max((cell.rows.start for cell in cells), default=-1) + 1)
    for cell in cells:
        spans = (("rowspan", len(cell.rows)), ("colspan", len(cell.columns)))
        attributes = "".join(f' {name}="{n}"' for name, n in spans if n > 1)
        # On one line, since in Markdown a blank line would end the HTML.
        text = escape(" ".join(cell.text.split()), quote=False)
        rows[cell.rows.start] += f"<td{attributes}>{text}</td>"
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
