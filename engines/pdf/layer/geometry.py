"""Matrices as PDF writes them, and arrays of boxes: left, top, right and bottom.

Until a layer is complete, places are in points from the top left of the page as it is shown.
"""

import math

import cv2
import numpy as np

from spillgate.result import Array

NO_BOXES = np.zeros((0, 4))
_GRID_CELLS = 500  # along a page's longer side


def move(points: Array, matrix: Array) -> Array:
    x, y = points[..., 0], points[..., 1]
    a, b, c, d, e, f = (matrix[..., n] for n in range(6))
    return np.stack([a * x + c * y + e, b * x + d * y + f], axis=-1)


def chain(first: Array, second: Array) -> Array:
    linear = second * (1, 1, 1, 1, 0, 0)
    parts = (
        move(first[..., :2], linear),
        move(first[..., 2:4], linear),
        move(first[..., 4:], second),
    )
    return np.concatenate(parts, axis=-1)


def move_boxes(boxes: Array, matrix: Array) -> Array:
    """The boxes around the moved ones."""
    points = move(np.stack([boxes[..., [x, y]] for x in (0, 2) for y in (1, 3)]), matrix)
    return np.concatenate([points.min(axis=0), points.max(axis=0)], axis=-1)


def rotation(degrees: float) -> Array:
    """Clockwise, where y runs downwards."""
    cos, sin = (round(f(math.radians(degrees)), 12) for f in (math.cos, math.sin))
    return np.array([cos, sin, -sin, cos, 0, 0])


def overlap(boxes: Array, others: Array) -> Array:
    """Where there is none, a side is negative."""
    low, high = np.maximum(boxes, others)[..., :2], np.minimum(boxes, others)[..., 2:]
    return np.concatenate([low, high], axis=-1)


def extent(boxes: Array) -> Array:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: Array) -> Array:
    return np.asarray(extent(boxes).clip(0).prod(axis=-1))


def grown(boxes: Array, margin: float | Array) -> Array:
    return np.asarray(boxes + np.multiply.outer(margin, (-1, -1, 1, 1)))


def around(boxes: Array) -> Array:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def around_each(boxes: Array, labels: Array) -> Array:
    """The box around those of each label, from 0."""
    found = np.tile([np.inf, np.inf, -np.inf, -np.inf], (labels.max(initial=-1) + 1, 1))
    np.minimum.at(found[:, :2], labels, boxes[:, :2])
    np.maximum.at(found[:, 2:], labels, boxes[:, 2:])
    return found


def inside(points: Array, boxes: Array) -> Array:
    x, y = points[..., 0], points[..., 1]
    across = (boxes[..., 0] <= x) & (x <= boxes[..., 2])
    return np.asarray(across & (boxes[..., 1] <= y) & (y <= boxes[..., 3]))


class Grid:
    """A coarse picture of a page, which answers for any number of boxes in linear time."""

    def __init__(self, page: Array) -> None:
        self._cell = max(1.0, page[2:].max() / _GRID_CELLS)
        self._last = (page[2:] / self._cell).astype(int)
        self.cells = np.full(self._last[::-1] + 1, -1, np.int32)

    def paint(self, boxes: Array, values: Array) -> None:
        spans = np.hstack([self._place(boxes[:, :2]), self._place(boxes[:, 2:]) + 1]).tolist()
        for (left, top, right, bottom), value in zip(spans, values.tolist(), strict=True):
            self.cells[top:bottom, left:right] = value

    def at(self, points: Array) -> Array:
        """What was painted last at each point, or -1."""
        x, y = self._place(points).T
        return np.asarray(self.cells[y, x])

    def _place(self, points: Array) -> Array:
        return np.asarray(np.clip(points / self._cell, 0, self._last).astype(int))


def clusters(boxes: Array, page: Array) -> Array:
    """A label for each box, from 0, that boxes which touch have in common."""
    if len(boxes) < 2:
        return np.zeros(len(boxes), int)
    grid = Grid(page)
    grid.paint(boxes, np.ones(len(boxes), int))
    grid.cells = cv2.connectedComponents((grid.cells > 0).astype(np.uint8))[1]
    return np.unique(grid.at(boxes[:, :2]), return_inverse=True)[1]


def merged(boxes: Array, page: Array) -> Array:
    return around_each(boxes, clusters(boxes, page))


def outside(boxes: Array, others: Array, page: Array) -> Array:
    """The boxes whose centres are in none of the others."""
    if not (len(boxes) and len(others)):
        return boxes
    grid = Grid(page)
    grid.paint(others, np.zeros(len(others), int))
    return np.asarray(boxes[grid.at((boxes[:, :2] + boxes[:, 2:]) / 2) < 0])
