"""A table's rows, and the rows that each of its cells lies in."""

from bisect import bisect, bisect_left
from collections import defaultdict
from itertools import pairwise
from statistics import median

from engines.tables.columns import Columns
from engines.tables.rulings import Rule, between
from engines.tables.wrapping import Block

Extent = tuple[float, float]  # top and bottom


def rows_of(
    blocks: list[Block], columns: Columns, levels: list[Rule], edges: list[float], em: float
) -> dict[Block, range]:
    """`edges` are the heights of the rules, with the table's top and bottom."""
    crossing = [
        [edges[0], *(r.at for r in levels if r.covers((left + right) / 2)), edges[-1]]
        for left, right in columns.extents
    ]
    compartments: defaultdict[tuple[int, int], list[Block]] = defaultdict(list)
    for block in blocks:
        for c in block.columns:
            compartments[c, bisect(crossing[c], block.pieces[0].phrase.y)].append(block)
    extents = {block: _core(block) for block in blocks}
    for (c, n), (block, *others) in compartments.items():
        if others or c != block.columns.start or not 0 < n < len(crossing[c]):
            continue
        top, bottom = crossing[c][n - 1 : n + 1]
        shared = any(
            len(compartments.get((d, bisect(crossing[d], block.pieces[0].phrase.y)), ())) > 1
            for d in block.columns
        )
        label = c == 0 or (c == 1 and not block.pieces[0].phrase.is_number)
        centred = label and abs(sum(extents[block]) - top - bottom) < 1.2 * em
        if not shared and (block.boxed or centred) and bottom - top > em / 2:
            extents[block] = (top + em / 5, bottom - em / 5)
    blank = _blank_rows(blocks, edges, em) if columns.walled else []
    rows = _common([*extents.values(), *blank])
    rows = _without_floating(rows, _placed(extents, rows), em)
    placed = _placed(extents, rows)
    _spread_labels(placed, rows, levels)
    return placed


def _core(block: Block) -> Extent:
    first, last = block.pieces[0].phrase, block.pieces[-1].phrase
    if first.turned:
        return first.top, last.bottom
    return first.y - 0.2 * first.em, last.y + 0.2 * last.em


def _blank_rows(blocks: list[Block], edges: list[float], em: float) -> list[Extent]:
    bands = [{bisect(edges, piece.phrase.y) for piece in block.pieces} for block in blocks]
    used = {min(own) for own in bands if len(own) == 1}  # a label down the side uses none
    return [
        (top + em / 5, bottom - em / 5)
        for n, (top, bottom) in enumerate(pairwise(edges), 1)
        if n not in used and bottom - top > em
    ]


def _common(extents: list[Extent]) -> list[Extent]:
    """The fewest strips such that every extent holds one."""
    rows: list[Extent] = []
    for top, bottom in sorted(extents, key=lambda extent: extent[1]):
        if not rows or top > rows[-1][1]:
            rows.append((top, bottom))
        else:
            rows[-1] = (max(top, rows[-1][0]), rows[-1][1])
    return rows


def _placed(extents: dict[Block, Extent], rows: list[Extent]) -> dict[Block, range]:
    tops, bottoms = [row[0] for row in rows], [row[1] for row in rows]
    placed = {}
    for block, (top, bottom) in extents.items():
        first, stop = bisect_left(bottoms, top), bisect(tops, bottom)
        if first >= stop:  # it floats between two rows
            first, stop = max(0, stop - 1), min(len(rows), first + 1)
            if stop - first == 2:
                up, down = top - bottoms[first], tops[first + 1] - bottom
                first, stop = first + (up > 4 * down), stop - (down > 4 * up)
        placed[block] = range(first, stop)
    return placed


def _without_floating(rows: list[Extent], placed: dict[Block, range], em: float) -> list[Extent]:
    """A label that is centred on an even number of rows lies between two, and makes no row."""
    used: list[set[int]] = [set() for _ in rows]
    for block, span in placed.items():
        if len(span) == 1:
            used[span.start].update(block.columns)
    ys = [(top + bottom) / 2 for top, bottom in rows]
    steps = [ys[n + 1] - ys[n] for n in range(len(rows) - 1) if used[n] & used[n + 1]]
    pitch = median(steps) if steps else 1.5 * em
    kept: list[int] = []
    for n, own in enumerate(used):
        beside = kept[-1:] + [n + 1][: len(rows) - n - 1]
        free = [m for m in beside if own and not own & used[m] and len(own) <= len(used[m])]
        squeezed = len(free) == 2 and ys[n + 1] - ys[kept[-1]] < 1.45 * pitch
        if not squeezed and not any(abs(ys[m] - ys[n]) < 0.75 * em for m in free):
            kept.append(n)
    return [rows[n] for n in kept] or rows


def _spread_labels(placed: dict[Block, range], rows: list[Extent], levels: list[Rule]) -> None:
    """A label with as many empty cells above it as below stands for all of those rows."""
    for c in (0, 1):
        column = sorted((b for b in placed if c in b.columns), key=lambda b: placed[b].start)
        stops = [placed[block].start for block in column[1:]] + [len(rows)]
        free, centred = 0, True
        for block, stop in zip(column, stops, strict=False):
            span, x = placed[block], block.pieces[0].phrase.x
            first, last = span.start, span.stop
            while first > free and not _is_ruled(levels, rows, first, x):
                first -= 1
            while last < stop and not _is_ruled(levels, rows, last, x):
                last += 1
            above, below = span.start - first, last - span.stop
            # Once a label has stood at the top of its rows, the blanks above the next are its own.
            centred |= first > 0 and _is_ruled(levels, rows, first, x)
            if centred and 0 < above <= below and (c == 0 or not block.pieces[0].phrase.is_number):
                placed[block] = range(first, span.stop + above)
            elif below and not above and span.start:
                centred = False
            free = placed[block].stop


def _is_ruled(levels: list[Rule], rows: list[Extent], n: int, x: float) -> bool:
    """Whether a rule lies over row `n`."""
    return any(rule.covers(x) for rule in between(levels, rows[n - 1][1], rows[n][0]))
