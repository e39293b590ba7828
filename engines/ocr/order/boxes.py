"""Upright boxes around lines, and the rows and strips that they form."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple


class Box(NamedTuple):
    """The ink of one line, in a frame where text runs to the right and lines go downwards."""

    left: float
    top: float
    right: float
    bottom: float
    line: int = 0  # which line it is
    field: bool = False  # its text reads as a cell and not as prose
    bullet: bool = False  # it starts with one
    option: str = ""  # the letter of the answer that it starts with

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


Boxes = Sequence[Box]


def em_of(boxes: Boxes) -> float:
    """The usual size of the type, which is the unit of every rule; at least a pixel."""
    return max(median(min(box.width, box.height) for box in boxes), 1)


def hull(boxes: Boxes) -> Box:
    return Box(
        min(box.left for box in boxes),
        min(box.top for box in boxes),
        max(box.right for box in boxes),
        max(box.bottom for box in boxes),
    )


def as_lines(box: Box, em: float) -> list[Box]:
    """The lines of a paragraph that would fill it. They are few, whatever its size."""
    count = min(max(1, round(box.height / em / 1.5)), 100)
    step = box.height / count
    tops = (box.top + n * step for n in range(count))
    return [box._replace(top=top + 0.15 * step, bottom=top + 0.85 * step) for top in tops]


def rows(boxes: Boxes) -> list[list[Box]]:
    """Rows from the top, each from the left."""
    found: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: (box.middle, box.left)):
        if found and _continues(found[-1], box):
            found[-1].append(box)
        else:
            found.append([box])
    return [sorted(row) for row in found]


def _continues(row: Boxes, box: Box) -> bool:
    level = any(box.middle - other.middle < max(box.height, other.height) / 2 for other in row)
    stacked = any(
        min(box.right, other.right) - max(box.left, other.left) > min(box.width, other.width) / 2
        for other in row
    )
    return level and not stacked


def strips(boxes: Boxes, gap: float) -> list[list[Box]]:
    """The groups, from the left, that upright channels at least `gap` wide divide."""
    found: list[list[Box]] = []
    edge = -float("inf")
    for box in sorted(boxes):
        if box.left - edge >= gap:
            found.append([])
        found[-1].append(box)
        edge = max(edge, box.right)
    return found


def bands(boxes: Boxes, gap: float) -> list[list[Box]]:
    """The groups, from the top, that level channels at least `gap` high divide."""

    def mirrored(group: Boxes) -> list[Box]:
        return [Box(b.top, b.left, b.bottom, b.right, *b[4:]) for b in group]

    return [mirrored(band) for band in strips(mirrored(boxes), gap)]
