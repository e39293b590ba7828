"""The cells of the lines that make up one table."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product
from statistics import median

from engines.structure.grid import Cell
from engines.tables.columns import Columns, Divide
from engines.tables.phrases import Line, Phrase
from engines.tables.rows import rows_of
from engines.tables.rulings import Rect, Rule, Rulings, clustered
from engines.tables.spans import pieces_of
from engines.tables.wrapping import Block, blocks_of
from spillgate.documents.hyphens import Vocabulary
from spillgate.documents.script import join

_MOST_HEADING_LINES = 6
_SPARSEST = 60  # places for each phrase; anything emptier is a drawing


@dataclass
class Grid:
    cells: list[Cell]  # row by row, with the empty ones
    phrases: dict[Cell, list[Phrase]]  # the lines of each cell that has text
    height: int
    width: int
    walled: bool  # rules part its columns
    divides: list[Divide]  # what parts them


def grid_of(lines: list[Line], box: Rect, rulings: Rulings) -> Grid | None:
    em = median(phrase.em for line in lines for phrase in line.phrases)
    left, top, right, bottom = box
    rulings = rulings.inside(box, em)
    columns = Columns(lines, rulings.uprights, (left, right), em)
    count = sum(len(line.phrases) for line in lines)
    if (
        columns.count < 2
        or columns.count * max(len(lines), len(rulings.levels)) > _SPARSEST * count
    ):
        return None
    levels = [rule for rule in rulings.levels if top + em / 2 < rule.at < bottom - em / 2]
    groups = clustered(levels, em / 2)
    edges = [top, *(group[0].at for group in groups), bottom]
    head = _heading_lines(lines, groups, right - left)
    pieces = pieces_of(lines, columns, levels, head)
    blocks = blocks_of(pieces, columns, levels, edges, head)
    return _filled(rows_of(blocks, columns, levels, edges, em), columns)


def _heading_lines(lines: list[Line], groups: list[list[Rule]], width: float) -> int:
    """Those above the first rule that crosses the table, or else above the first numbers."""
    figures = (n for n, line in enumerate(lines) if any(p.is_number for p in line.phrases[1:]))
    first_figures = next(figures, 0)
    for rules in groups:
        count = sum(line.y < rules[0].at for line in lines)
        if count > _MOST_HEADING_LINES:
            break
        if not count or sum(rule.end - rule.start for rule in rules) < 0.9 * width:
            continue
        rows = sum(
            2 * sum(p.is_number for p in line.phrases) >= len(line.phrases)
            for line in lines[:count]
        )
        alike = count > 2 and len({len(line.phrases) for line in lines}) == 1
        if rows < 2 and not alike and count < len(lines):
            return count
        break
    grouped = 0 < first_figures <= 3 and len(lines[0].phrases) < len(
        lines[first_figures - 1].phrases
    )
    return first_figures if grouped else int(len(lines[0].phrases) > 1)


def _filled(placed: dict[Block, range], parts: Columns) -> Grid:
    """Gives each place one cell. Where two claim a place, the larger gives way."""
    used = sorted({c for block in placed for c in block.columns})
    first = 0 if parts.walled else used[0]
    width = used[-1] + 1 - first
    height = max(rows.stop for rows in placed.values())
    owners: dict[tuple[int, int], Cell] = {}
    phrases: dict[Cell, list[Phrase]] = {}
    for block in sorted(placed, key=lambda block: len(placed[block]) * len(block.columns)):
        rows, columns = (
            placed[block],
            range(block.columns.start - first, block.columns.stop - first),
        )
        lines = [piece.phrase for piece in block.pieces]
        places = list(product(rows, columns))
        if any(place in owners for place in places):
            r, c = next((place for place in places if place not in owners), places[0])
            if (r, c) in owners:
                phrases[owners[r, c]] = sorted(phrases[owners[r, c]] + lines, key=lambda p: p.y)
                continue
            rows, columns, places = range(r, r + 1), range(c, c + 1), [(r, c)]
        cell = Cell(rows, columns)
        owners.update(dict.fromkeys(places, cell))
        phrases[cell] = lines
    wrapped = [line for lines in phrases.values() for line in lines[:-1]]
    measures = Counter(map(_measure, wrapped))
    starts = Counter(left for left, _ in measures.elements())
    justified = {one for one, count in measures.items() if count > max(2, 0.7 * starts[one[0]])}
    for cell, lines in phrases.items():
        cell.text = _text(lines, _measure(lines[0]) in justified and lines[0].is_long)
    cells = dict.fromkeys(
        owners.get((r, c)) or Cell(range(r, r + 1), range(c, c + 1))
        for r, c in product(range(height), range(width))
    )
    return Grid(list(cells), phrases, height, width, parts.walled, parts.divides)


def _measure(line: Phrase) -> tuple[int, int]:
    return round(4 * line.left / line.em), round(4 * line.right / line.em)


def _text(lines: list[Phrase], justified: bool) -> str:
    """Only justified text is taken to break words. Elsewhere a hyphen is the writer's own."""
    justified |= len(lines) > 2 and all(
        abs(a.right - b.right) + abs(a.left - b.left) < 0.1 * a.em for a, b in pairwise(lines[:-1])
    )
    text = lines[0].text
    for line in lines[1:]:
        if text.endswith("-") and text[-2:-1].isalnum():
            joint = Vocabulary(()).joint(text, line.text) if justified else "-"
            text = text[:-1] + joint + line.text
        else:
            text = join((text, line.text))
    return text
