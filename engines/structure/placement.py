"""Place a table's lines in its cells.

The structure model is sure of the grid and vague about where each cell lies: a box may reach
over three rows. So a row or a column lies where the median of its cells does, and rows of text
are matched to rows of the grid all at once, keeping their order.
"""

import re
from collections.abc import Sequence

import numpy as np

from engines.ocr.quads import TextLine, bounds, part_of
from engines.structure.grid import Cell
from spillgate.documents import script
from spillgate.result import Array


def place(
    cells: Sequence[Cell], boxes: Array, rows: Sequence[Sequence[TextLine]]
) -> tuple[list[Cell], dict[Cell, list[TextLine]]]:
    """The cells with their text, and the lines, or parts of lines, that each one got."""
    across = _extents([cell.columns for cell in cells], boxes[:, 0::2])
    down = _extents([cell.rows for cell in cells], boxes[:, 1::2])
    levels = np.array([np.median([bounds(line.quad)[1::2] for line in row], 0) for row in rows])
    homes = _match(levels.mean(axis=1), down)
    cells, homes = _with_lost_rows(cells, homes, levels.mean(axis=1), [len(row) for row in rows])
    held: dict[Cell, list[TextLine]] = {}
    for row, home in zip(rows, homes, strict=True):
        own = [cell for cell in cells if home in cell.rows] or cells
        spans = np.array([(across[c.columns[0], 0], across[c.columns[-1], 1]) for c in own])
        for line in row:
            for n, part in _shares(line, spans):
                own[n].text = script.join([own[n].text, part.text])
                held.setdefault(own[n], []).append(part)
    return cells, held


def _with_lost_rows(
    cells: Sequence[Cell], homes: Sequence[int], middles: Array, counts: Sequence[int]
) -> tuple[list[Cell], list[int]]:
    """Put back the rows that the model miscounted.

    Two rows of text in one row of the grid are wrapped cells, unless both are well filled and
    they lie as far apart as the table's rows do.
    """
    cells, homes = list(cells), list(homes)
    steps, crossings = np.diff(middles), np.diff(homes) > 0
    pitch = np.quantile(steps[crossings], 0.25) if crossings.any() else np.inf
    for n in reversed(np.flatnonzero(~crossings & (steps > 0.85 * pitch)).tolist()):
        home = homes[n]
        own = [cell for cell in cells if cell.rows == range(home, home + 1)]
        if min(counts[n : n + 2]) < max(2, 0.6 * len(own)):
            continue
        for cell in cells:
            if cell not in own and cell.rows.stop > home:
                cell.rows = range(cell.rows.start + (cell.rows.start > home), cell.rows.stop + 1)
        cells += [Cell(range(home + 1, home + 2), cell.columns) for cell in own]
        homes[n + 1 :] = [later + 1 for later in homes[n + 1 :]]
    return cells, homes


def _extents(spans: Sequence[range], edges: Array) -> Array:
    """Where each row, or each column, starts and stops."""
    guesses: list[list[tuple[int, Array]]] = [[] for _ in range(max(s.stop for s in spans))]
    for span, (start, stop) in zip(spans, edges, strict=True):
        marks = np.linspace(start, stop, len(span) + 1)
        for offset, n in enumerate(span):
            guesses[n].append((len(span), marks[offset : offset + 2]))
    extents = [edges[0]]
    for guess in guesses:
        least = min((count for count, _ in guess), default=0)
        extents.append(np.median([e for count, e in guess if count == least] or extents[-1:], 0))
    return np.array(extents[1:])


def _match(middles: Array, extents: Array) -> list[int]:
    """A row of the grid for each row of text: near it, in order, and leaving few rows empty."""
    pitch = max(1.0, float(np.median(extents[:, 1] - extents[:, 0])))
    outside = np.maximum(
        0, np.maximum(extents[:, 0] - middles[:, None], middles[:, None] - extents[:, 1])
    )
    distance = (outside + 0.1 * np.abs(middles[:, None] - extents.mean(axis=1))) / pitch
    numbers = np.arange(len(extents))
    advance = numbers[None, :] - numbers[:, None]
    skipped = np.where(advance < 0, np.inf, np.maximum(0, advance - 1))
    cost, trail = numbers + distance[0], []
    for row in distance[1:]:
        options = cost[:, None] + skipped
        trail.append(options.argmin(axis=0))
        cost = options.min(axis=0) + row
    path = [int((cost + numbers[::-1]).argmin())]
    for previous in reversed(trail):
        path.append(int(previous[path[-1]]))
    return path[::-1]


def _shares(line: TextLine, spans: Array) -> list[tuple[int, TextLine]]:
    """The cell of each part of a line: the detector runs close cells together."""
    left, _, right, _ = bounds(line.quad)
    overlap = np.minimum(spans[:, 1], right) - np.maximum(spans[:, 0], left)
    crossed = np.flatnonzero(overlap > 0.5 * (spans[:, 1] - spans[:, 0]))
    if len(crossed) < 2:
        return [(int(overlap.argmax()), line)]
    shares = []
    leftwards = script.runs_leftwards(line.text)
    for word in re.finditer(r"\S+", line.text):
        start, stop = sorted(abs(leftwards - n / len(line.text)) for n in word.span())
        x = left + (right - left) * (start + stop) / 2
        beyond = np.maximum(spans[crossed, 0] - x, x - spans[crossed, 1])
        part = TextLine(part_of(line.quad, start, stop), word[0], line.confidence)
        shares.append((int(crossed[beyond.argmin()]), part))
    return shares
