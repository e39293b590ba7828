"""Finds a page's tables: first those that rules or fills mark out, then those that only line up.

Every length is in ems, so the words may be a PDF's, or the lines that OCR read on a scan.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from statistics import median
from typing import Generic, TypeVar

from engines.structure.grid import Cell
from engines.tables.aligned import aligned_runs
from engines.tables.cells import Grid, grid_of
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
from engines.tables.rulings import Rect, Rulings, rulings_of

W = TypeVar("W", bound=Word)


@dataclass(eq=False)
class Table(Generic[W]):
    box: Rect
    grid: Grid
    words: list[W]
    rulings: Rulings  # the page's
    crossing: int = 0  # how many level rules cross the whole of it

    @property
    def cells(self) -> list[Cell]:
        """Row by row, with the empty ones."""
        return self.grid.cells


def find_tables(
    words: Sequence[W],
    rules: Sequence[Rect],
    fills: Sequence[Rect],
    pictures: Sequence[Rect] = (),
    accept: Callable[[Table[W]], bool] | None = None,
) -> list[Table[W]]:
    """The tables, from the top of the page. No word is in two of them.

    One that `accept` refuses leaves its words to the smaller tables inside it.
    """
    words = [word for word in words if word.text.strip() and isfinite(sum(word.box))]
    if len(words) < 2:
        return []
    sheet, rulings, em = laid_out(words, rules, fills)
    tables: list[Table[W]] = []

    def take(lines: list[Line], box: Rect, crossing: int) -> None:
        lines = sheet.with_whole_words(lines)
        grid = grid_of(lines, box, rulings)
        if grid and is_table(grid, box, crossing, pictures):
            table = Table(box, grid, _words_in(lines, words), rulings, crossing)
            if not accept or accept(table):
                sheet.taken.update(phrase for line in lines for phrase in line.phrases)
                tables.append(table)

    for area in ruled_areas(sheet, rulings, em):
        lines = lines_of(sheet.across(*area.box))
        if not lines or _overlaps(area.box, tables, em):
            continue
        if rulings.inside(area.box, em).uprights or not (
            _lacks_labels(lines, area.box, sheet)
            or (area.rules < 3 and _lacks_amounts(lines, area.box, sheet))
        ):
            take(lines, area.box, area.rules)
    for lines in aligned_runs(sheet.across(-inf, -inf, inf, inf), em):
        left, right = min(line.left for line in lines), max(line.right for line in lines)
        box = (left, lines[0].top, right, lines[-1].bottom)
        if len(lines) > 2 and not _overlaps(box, tables, em):
            take(lines, box, 0)
    return sorted(tables, key=lambda table: (table.box[1], table.box[0]))


def table_of(words: Sequence[W], rules: Sequence[Rect]) -> Table[W] | None:
    """The grid of words that are said to be a table, less the caption and the notes among them."""
    if len(words) < 2:
        return None
    sheet, rulings, em = laid_out(words, rules, ())
    lines = lines_of(sheet.across(-inf, -inf, inf, inf))
    rows = [n for n, line in enumerate(lines) if line.is_parted and not line.is_caption]
    if not rows:
        return None
    first, last = rows[0], rows[-1]
    while first and _is_cell(lines[first - 1], lines[first], lines[rows[0]]):
        first -= 1
    while last + 1 < len(lines) and _is_cell(lines[last + 1], lines[last], lines[rows[-1]]):
        last += 1
    lines = sheet.with_whole_words(lines[first : last + 1])
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    box = (left, lines[0].top - em / 2, right, lines[-1].bottom + em / 2)
    grid = grid_of(lines, box, rulings)
    return Table(box, grid, _words_in(lines, words), rulings) if grid else None


def laid_out(
    words: Sequence[Word], rules: Sequence[Rect], fills: Sequence[Rect]
) -> tuple[Sheet, Rulings, float]:
    """The phrases, the rules that are not part of them, and the usual size of their type."""
    em = median(map(em_of, words))
    rules, fills = ([box for box in boxes if isfinite(sum(box))] for boxes in (rules, fills))
    drawn = rulings_of(rules, fills, em)
    sheet = Sheet(phrases_of(words, drawn, em))
    return sheet, without_underlines(drawn, sheet, em), em


def _words_in(lines: list[Line], words: Sequence[W]) -> list[W]:
    places = {n for line in lines for phrase in line.phrases for n, _ in phrase.words}
    return [words[n] for n in sorted(places)]


def _is_cell(line: Line, beside: Line, row: Line) -> bool:
    """Whether a lone phrase, over the first row or under the last, is the table's own."""
    if line.is_caption or abs(line.y - beside.y) > 1.7 * beside.em or line.em > 1.25 * row.em:
        return False
    start, end = row.gaps[0]
    return line.right < end or line.left > start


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


def _lacks_amounts(lines: list[Line], box: Rect, sheet: Sheet) -> bool:
    """A receipt's dashed rules may stop short of its prices."""
    beside = (
        sheet.across(box[2], line.y - line.em / 4, inf, line.y + line.em / 4) for line in lines
    )
    priced = sum(len(own) == 1 and own[0].is_number and own[0].left > box[2] for own in beside)
    return priced > max(2, 0.7 * len(lines))
