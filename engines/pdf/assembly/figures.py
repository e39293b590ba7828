"""Tell figures, which hold their labels, from the pictures that only lie behind text."""

import re
from collections.abc import Sequence

import numpy as np

from engines.ocr.quads import TextLine, bounds, quads_of
from engines.pdf.assembly.lines import TypedLine, hull, is_prose
from engines.pdf.layer.content import Layer
from engines.structure.areas import Area, covered
from spillgate.result import Array

ICON = 2.5  # in ems; what is narrower or lower is a bullet, a logo or an ornament
REACH = 1.2  # in ems, how far from a drawing the labels of its axes stand
BACKGROUND = 0.8  # of the page
MOST = 200  # pictures on a page; the smallest of any more are left out
_CAPTION = re.compile(r"(?i)(fig|tab|chart|exhibit|source|abb|рис|[图圖図表])\w*\.?\s*[\d:IVX]")


def take_figures(
    lines: Sequence[TextLine], layer: Layer, objects: Sequence[Area], em: float
) -> tuple[list[Area], list[TextLine]]:
    """The figures with their labels, and the other lines."""
    boxes, free = bounds(quads_of(lines)), np.ones(len(lines), bool)
    page = layer.frame.width * layer.frame.height

    def is_backdrop(box: Array) -> bool:
        held = [lines[n] for n in np.flatnonzero(covered(boxes, box) >= 0.5)]
        if any(covered(area.box, box) > 0.8 or covered(box, area.box) > 0.6 for area in objects):
            return True
        return bool(held) and (np.prod(box[2:] - box[:2]) > BACKGROUND * page or _is_text(held, em))

    pictures = np.array(layer.pictures, float).reshape(-1, 4)
    pictures = pictures[np.argsort(-np.prod(pictures[:, 2:] - pictures[:, :2], axis=1))[:MOST]]
    figures = []
    for box in _merged([box for box in pictures if not is_backdrop(box)]):
        if min(box[2:] - box[:2]) < ICON * em or is_backdrop(box):
            continue
        own = free & (covered(boxes, box) >= 0.5)
        for _ in range(2):  # the numbers along an axis, and then its name
            near = covered(boxes, box + REACH * em * np.array([-1, -1, 1, 1])) > 0.1
            for n in np.flatnonzero(near & free & ~own):
                own[n] = _is_label(lines[n], em) and not _is_in_text(n, boxes, lines, em)
            box = np.array(hull([box, *boxes[own]]))
        held = [n for n in np.flatnonzero(own) if not _CAPTION.match(lines[n].text)]
        held.sort(key=lambda n: (round(boxes[n, 1] / em), boxes[n, 0]))
        free[held] = False
        figures.append(Area("figure", box, [lines[n] for n in held]))
    return figures, [lines[n] for n in np.flatnonzero(free)]


def _merged(pictures: Sequence[Array]) -> list[Array]:
    """Those that touch are one, as are the strips in which an image is often stored."""
    merged = np.empty((0, 4))
    for box in pictures:
        while (
            met := ((merged[:, :2] <= box[2:] + 2) & (merged[:, 2:] >= box[:2] - 2)).all(1)
        ).any():
            box, merged = np.array(hull([box, *merged[met]])), merged[~met]
        merged = np.vstack([merged, box])
    return list(merged)


def _is_text(held: Sequence[TextLine], em: float) -> bool:
    """Whether it is mostly sentences, or a banner's title."""
    prose = [line for line in held if is_prose(line.text)]
    if len(held) <= 4 and any(isinstance(one, TypedLine) and one.size > 1.3 * em for one in held):
        return True
    most = 2 * sum(len(line.text) for line in prose) > sum(len(line.text) for line in held)
    return most and (len(prose) >= 2 or len(held) == 1)


def _is_label(line: TextLine, em: float) -> bool:
    if not isinstance(line, TypedLine) or _CAPTION.match(line.text):
        return False
    figures = len(line.text) < 8 and not any(map(str.isalpha, line.text))
    return not line.is_level or ((figures or line.size < 0.9 * em) and not is_prose(line.text))


def _is_in_text(n: int, boxes: Array, lines: Sequence[TextLine], em: float) -> bool:
    """Whether it ends a paragraph, or marks an item, that stands next to the figure."""
    left, top, right, bottom = boxes[n]
    above = (abs(boxes[:, 3] - top) < em / 2) & (boxes[:, 0] < right) & (boxes[:, 2] > left)
    after = (abs(boxes[:, 3] - bottom) < em / 2) & (abs(boxes[:, 0] - right) < 2 * em)
    return any(is_prose(lines[other].text) for other in np.flatnonzero(above | after))
