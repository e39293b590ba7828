"""Finds a page's tables: first those that rules or fills mark out, then those that only line up.

Every length is in ems, so the words may be a PDF's, or the lines that OCR read on a scan.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite
from statistics import median
from typing import Generic, TypeVar

from engines.structure.grid import Cell
from engines.tables.aligned import aligned_runs
from engines.tables.cells import grid_of
from engines.tables.lookalikes import is_table
from engines.tables.phrases import (
    Line,
    Sheet,
    Word,
    em_of,
    lines_of,
    phrases_of,
    without_underlines,
)
from engines.tables.ruled import ruled_areas
from engines.tables.rulings import Rect, rulings_of

W = TypeVar("W", bound=Word)


@dataclass(eq=False)
class Table(Generic[W]):
    box: Rect
    cells: list[Cell]  # row by row, with the empty ones
    words: list[W]


def find_tables(
    words: Sequence[W], rules: Sequence[Rect], fills: Sequence[Rect], pictures: Sequence[Rect] = ()
) -> list[Table[W]]:
    """The tables, from the top of the page. No word is in two of them."""
    words = [word for word in words if word.text.strip() and isfinite(sum(word.box))]
    if len(words) < 2:
        return []
    em = median(map(em_of, words))
    rules, fills = ([box for box in boxes if isfinite(sum(box))] for boxes in (rules, fills))
    drawn = rulings_of(rules, fills, em)
    sheet = Sheet(phrases_of(words, drawn, em))
    rulings = without_underlines(drawn, sheet, em)
    tables: list[Table[W]] = []

    def take(lines: list[Line], box: Rect, crossing: int) -> None:
        lines = sheet.with_whole_words(lines)
        grid = grid_of(lines, box, rulings)
        if grid and is_table(grid, box, crossing, pictures):
            phrases = [phrase for line in lines for phrase in line.phrases]
            sheet.taken.update(phrases)
            places = sorted({n for phrase in phrases for n, _ in phrase.words})
            tables.append(Table(box, grid.cells, [words[n] for n in places]))

    for area in ruled_areas(sheet, rulings, em):
        lines = lines_of(sheet.across(*area.box))
        if not lines or _overlaps(area.box, tables, em):
            continue
        if rulings.inside(area.box, em).uprights or not _lacks_labels(lines, area.box, sheet):
            take(lines, area.box, area.rules)
    for lines in aligned_runs(sheet.across(-inf, -inf, inf, inf), em):
        left, right = min(line.left for line in lines), max(line.right for line in lines)
        box = (left, lines[0].top, right, lines[-1].bottom)
        if len(lines) > 2 and not _overlaps(box, tables, em):
            take(lines, box, 0)
    return sorted(tables, key=lambda table: (table.box[1], table.box[0]))


def _overlaps(box: Rect, tables: list[Table[W]], em: float) -> bool:
    return any(
        min(box[2], t.box[2]) - max(box[0], t.box[0]) > em
        and min(box[3], t.box[3]) - max(box[1], t.box[1]) > em
        for t in tables
    )


def _lacks_labels(lines: list[Line], box: Rect, sheet: Sheet) -> bool:
    """Accounts rule only their figures, and the table is wider than its rules."""
    if not all(phrase.is_number for line in lines[2:] for phrase in line.phrases):
        return False
    beside = (
        sheet.across(-inf, line.y - line.em / 8, box[0], line.y + line.em / 8) for line in lines
    )
    labelled = sum(any(not p.is_number for p in phrases) for phrases in beside)
    return labelled > 0.7 * len(lines)
