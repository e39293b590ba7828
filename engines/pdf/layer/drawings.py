"""What a page's paths amount to: rules, fills, figures, and text that was drawn as outlines."""

from dataclasses import dataclass

import numpy as np

from engines.pdf.layer.geometry import (
    NO_BOXES,
    Grid,
    area,
    around_each,
    clusters,
    extent,
    grown,
    merged,
    outside,
)  # fmt: skip
from engines.pdf.layer.objects import Objects
from engines.pdf.layer.paths import Paths, Shapes, is_white, read_shapes
from spillgate.result import Array

THIN = 3.0  # points; a thicker bar is a fill
SMALLEST_PICTURE = 24.0  # points; an icon is smaller
WHOLE_PAGE = 0.85  # of its area
_LARGEST_LETTER = 120.0  # points
_LARGEST_DOT = 16.0  # points
_LETTER_POINTS = 20  # in a usual letter's outline


@dataclass
class Drawings:
    rules: Array
    fills: Array
    figures: Array
    lettering: Array
    dots: Array  # small discs, rings and squares, outside figures


def read_drawings(objects: Objects, paths: Paths) -> Drawings:
    if not len(paths.rows):
        return Drawings(NO_BOXES, NO_BOXES, NO_BOXES, NO_BOXES, NO_BOXES)
    shapes, page = read_shapes(objects, paths), objects.page
    short, long = np.sort(extent(shapes.boxes), axis=1).T
    filled, white = paths.filled[shapes.path], is_white(paths.colours)[shapes.path]
    lettering, letters = _lettering(shapes, paths, page)
    plain = (short >= 0) & ~letters
    frames, holes = _frames(shapes, filled)
    bars = plain & filled & (short <= THIN) & (long > THIN) & (shapes.boxy | (shapes.lengths <= 6))
    patches = plain & filled & shapes.boxy & (short > THIN) & ~frames & ~holes & ~white
    patches &= (shapes.lengths - shapes.bends <= 7) & (area(shapes.boxes) < WHOLE_PAGE * area(page))

    widths = paths.widths[shapes.side_paths].clip(0.25)
    across = extent(shapes.sides).argmin(axis=1)[:, None] == (0, 1, 0, 1)
    sides = shapes.sides + across * widths[:, None] / 2 * (-1, -1, 1, 1)
    stroked = paths.stroked[shapes.side_paths] & (extent(shapes.sides).min(axis=1) >= 0)
    stroked &= extent(shapes.sides).max(axis=1) >= 1
    inked, thick = paths.inked[shapes.side_paths], widths > 2 * THIN
    fills = np.r_[shapes.boxes[patches], sides[stroked & inked & thick]]
    rules = np.r_[
        shapes.boxes[bars & ~white],
        sides[stroked & inked & ~thick],
        _four_sides(shapes.boxes[frames & plain & ~white]),
        _upon(np.r_[shapes.boxes[bars & white], sides[stroked & ~inked & ~thick]], fills, page),
    ]
    free = plain & ~shapes.boxy & ~bars & (~white | paths.inked[shapes.path])
    free &= area(shapes.boxes) < WHOLE_PAGE * area(page)
    figures = _figures(shapes.boxes[free], shapes.bends[free], np.r_[rules, fills], page)
    dotted = plain & ~white & (short >= 1.2) & (long <= _LARGEST_DOT) & (long < 1.25 * short)
    dotted &= np.where(shapes.boxy, filled & (shapes.lengths <= 5), shapes.bends >= 12)
    return Drawings(rules, fills, figures, lettering, outside(shapes.boxes[dotted], figures, page))


def _frames(shapes: Shapes, filled: Array) -> tuple[Array, Array]:
    """A browser draws a border as a rectangle with a slightly smaller hole: each of the two."""
    margins = np.diff(shapes.boxes, axis=0) * (1, 1, -1, -1)
    nested = (margins >= 0).all(axis=1) & (margins <= THIN).all(axis=1) & margins.any(axis=1)
    nested &= (np.diff(shapes.path) == 0) & (shapes.boxy & filled)[:-1] & shapes.boxy[1:]
    count = len(shapes.path)
    return np.r_[nested, False][:count], np.r_[False, nested][:count]


def _four_sides(boxes: Array) -> Array:
    edges = ([0, 1, 2, 1], [0, 3, 2, 3], [0, 1, 0, 3], [2, 1, 2, 3])
    return grown(np.concatenate([boxes[:, edge] for edge in edges]), 0.25)


def _upon(rules: Array, fills: Array, page: Array) -> Array:
    """White rules show only on a fill."""
    if not (len(rules) and len(fills)):
        return NO_BOXES
    grid = Grid(page)
    grid.paint(grown(fills, 1), np.zeros(len(fills), int))
    return np.asarray(rules[grid.at((rules[:, :2] + rules[:, 2:]) / 2) == 0])


def _lettering(shapes: Shapes, paths: Paths, page: Array) -> tuple[Array, Array]:
    """Rows of small shapes of several kinds, and the shapes in them.

    A chart's markers are all of one kind, and an icon's parts do not make a row.
    """
    sizes = extent(shapes.boxes)
    short, long = np.sort(sizes, axis=1).T
    filled = paths.filled[shapes.path]
    limit = np.where(filled, _LARGEST_LETTER, 16)
    small = (
        (short > 0) & (long >= 1.5) & (long <= limit) & (shapes.lengths > np.where(filled, 6, 2))
    )
    small &= (shapes.bends > 0) | (long < 20)
    passage = shapes.whole & filled & (short > 0) & (shapes.lengths > 10 * _LETTER_POINTS)
    rows = np.flatnonzero((small & ~(shapes.boxy & (shapes.bends > 0))) | passage)
    letters = np.zeros(len(filled), bool)
    if len(rows) == 0:
        return NO_BOXES, letters
    reach = np.where(passage, 2, 0.35 * long)[rows]
    labels = clusters(grown(shapes.boxes[rows], reach), page)
    boxes = around_each(shapes.boxes[rows], labels)
    count = np.bincount(labels, np.where(filled[rows], 1, 0.3))
    kinds = np.bincount(np.unique(np.c_[labels, shapes.lengths[rows]], axis=0)[:, 0])
    largest = np.zeros(len(boxes))
    np.maximum.at(largest, labels, long[rows])
    is_text = (count >= 3) & (kinds >= 3) & (extent(boxes).max(axis=1) >= 1.8 * largest)
    is_text |= np.bincount(labels, passage[rows]) > 0
    if is_text.any():  # stems, dashes and short words beside such rows are part of them
        grid = Grid(page)
        found = grown(boxes[is_text], largest[is_text].clip(0, 12))
        grid.paint(found, np.zeros(len(found), int))
        letters = (grid.at(shapes.boxes[:, :2]) == 0) & (short > 0) & (long < 20)
        letters[rows[is_text[labels]]] = True
        return merged(grown(shapes.boxes[letters], 0.5 * long[letters].clip(4, 16)), page), letters
    return NO_BOXES, letters


def _figures(boxes: Array, bends: Array, straight: Array, page: Array) -> Array:
    """Clusters of curves and slanted lines, with the axes and frames that they fill."""
    labels = clusters(grown(boxes, 6), page)
    found = around_each(boxes, labels)
    large = extent(found).min(axis=1) >= SMALLEST_PICTURE
    found = found[large & (np.bincount(labels, bends) >= 3)]
    if not len(found):
        return NO_BOXES
    everything = np.r_[found, straight]
    labels = clusters(grown(everything, 1), page)
    wholes, own = around_each(everything, labels), labels[: len(found)]
    # A drawing in a table's cell does not make the table a figure.
    mostly = np.bincount(own, area(found), len(wholes)) >= 0.3 * area(wholes)
    return merged(np.where(mostly[own, None], wholes[own], found), page)
