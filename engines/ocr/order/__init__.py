"""Reading order, from the outlines of lines.

The page is first levelled. Vertical text is then turned a quarter anticlockwise, which makes
its columns rows and its tiers columns, so that one set of rules serves both directions.
"""

import re
from collections.abc import Sequence

import numpy as np

from engines.ocr.order.boxes import Box, as_lines, em_of
from engines.ocr.order.cuts import arrange
from engines.ocr.quads import (
    TextLine,
    corners,
    levelling,
    middle_bounds,
    run_downwards,
    sides,
    tilt,
)
from spillgate.documents import script
from spillgate.result import Array

PADDING = 0.12  # the detector's margin on each side of the ink, as a share of a line's thickness
BULLETS = tuple("•◦▪■●○‣▶►➢❖◆")
_OPTION = re.compile(r"[(（]?([A-HJK])(?:[.．、)）]| -?\d|\d$)")


def reading_rows(lines: Sequence[TextLine], vertical: bool) -> list[list[TextLine]]:
    """The lines in reading order, with those that stand in one row grouped."""
    rows = arrange(boxes_of(lines, vertical), vertical) if lines else []
    return [[lines[box.line] for box in row] for row in rows]


def rows_around(
    lines: Sequence[TextLine], objects: Sequence[Array], vertical: bool
) -> list[list[int]]:
    """Rows of indices, where those after the lines' are of objects: boxes, as of tables.

    An object goes through the rules as a paragraph of full lines would, so it holds its column
    open and ends a gutter that it crosses. It is a row of its own, where its first line falls.
    """
    if not lines:
        return [[n] for n in sorted(range(len(objects)), key=lambda n: tuple(objects[n][1::-1]))]
    outlines = np.array([corners(*box) for box in objects]).reshape(-1, 4, 2)
    boxes = boxes_of(lines, vertical, outlines)
    em = em_of(boxes[: len(lines)])
    boxes[len(lines) :] = [one for box in boxes[len(lines) :] for one in as_lines(box, em)]
    found: list[list[int]] = []
    seen: set[int] = set()
    for row in arrange(boxes, vertical):
        met = [box.line for box in row if box.line >= len(lines)]
        found += [[n] for n in dict.fromkeys(met) if n not in seen]
        seen.update(met)
        if text := [box.line for box in row if box.line < len(lines)]:
            found.append(text)
    return found


def reading_order(lines: Sequence[TextLine], vertical: bool) -> list[TextLine]:
    return [line for row in reading_rows(lines, vertical) for line in row]


def is_vertical(lines: Sequence[TextLine]) -> bool:
    """Guess whether an upright page is written downwards."""
    if not script.is_ideographic(_sample(lines)):
        return False
    quads = np.array([line.quad for line in lines])
    if not 4 <= len(lines) <= 1000 or any(len(line.text) > 1 for line in lines):
        return run_downwards(quads)
    # Characters so far apart that each was found alone: the nearest is the next.
    centres = quads.mean(axis=1)
    offsets = np.abs(centres[:, None] - centres[None])
    distances = np.linalg.norm(offsets, axis=2) + np.diag(np.full(len(lines), np.inf))
    across, down = offsets[np.arange(len(lines)), distances.argmin(axis=1)].T
    return bool(np.mean(down > across) > 0.75)


def boxes_of(lines: Sequence[TextLine], vertical: bool, others: Array | None = None) -> list[Box]:
    """The ink of each line, and any other outlines, on a level page whose text runs rightwards."""
    quads = np.array([line.quad for line in lines])
    angle = tilt(quads) + (np.pi / 2 if vertical else 0)
    outlines = quads if others is None else np.concatenate([quads, others])
    level = outlines @ levelling(angle)
    if not (text := _sample(lines)).isascii() and script.runs_leftwards(text):
        level[..., 0] *= -1
    edges = middle_bounds(level)
    edges[: len(lines)] += PADDING * np.minimum(*sides(quads))[:, None] * (1, 1, -1, -1)
    traits = [_traits(line.text) for line in lines] + [()] * (len(edges) - len(lines))
    return [
        Box(left, top, right, bottom, n, *traits[n])
        for n, (left, top, right, bottom) in enumerate(edges.tolist())
    ]


def _sample(lines: Sequence[TextLine]) -> str:
    """Enough characters, from all over, to tell the script."""
    text = "".join(line.text for line in lines)
    return text[:: 1 + len(text) // 500]


def _traits(text: str) -> tuple[bool, bool, str]:
    """Whether it is a field, as a short line with a colon is, and an item; an option's letter."""
    label = len(text) <= 40 and text.endswith((":", "："))
    option = _OPTION.match(text)
    return label or script.is_field(text), text.startswith(BULLETS), option[1] if option else ""
