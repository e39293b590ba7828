"""Cut the outlines that the detector ran across a narrow gutter."""

import numpy as np

from engines.ocr.ink import Ink, runs
from engines.ocr.quads import part_of
from spillgate.result import Array

# In ems.
NARROWEST = 0.6
TALL = 7  # the spaces of justified text seldom line up so far
COLUMN = 9  # wider than half of a line of Chinese verse, whose commas do line up


def cut(ink: Ink, quads: Array) -> list[list[Array]]:
    """The parts of each outline."""
    boxes = ink.boxes_of(quads)
    return [_parts(ink, quad, box, boxes) for quad, box in zip(quads, boxes, strict=True)]


def _parts(ink: Ink, quad: Array, box: Array, boxes: Array) -> list[Array]:
    if not (places := _crossings(ink, box, boxes)):
        return [quad]
    shares = (np.array([box[0], *places, box[2]]) - box[0]) / (box[2] - box[0])
    return [part_of(quad, start, stop, ink.vertical) for start, stop in shares.reshape(-1, 2)]


def _crossings(ink: Ink, box: Array, boxes: Array) -> list[float]:
    """Where the line should stop and start again."""
    em, level = ink.em, (box[1] + box[3]) / 2
    if not (box[2] - box[0] > COLUMN * em and 0.6 * em < box[3] - box[1] < 2 * em):
        return []
    marks = ink.boxes[ink.glyphs(box)]
    gaps = []
    for run in runs(marks, NARROWEST * em)[1:]:
        left, right = marks[: run[0], 2].max(), marks[run[0], 0]
        tops = level - TALL * em * np.array([0.5, 0.1, 0.9])
        if any(_is_gutter(ink, left, right, top, boxes) for top in tops):
            gaps.append((left, right))

    def stray_ink(gap: tuple[float, float]) -> int:
        around = ink.window(gap[0], level - 3 * TALL * em, gap[1], level + 3 * TALL * em)
        return int(np.sort(around.sum(axis=0))[: round(NARROWEST * em)].sum())

    # Spaces may line up beside a gutter, where the last words are alike in length.
    kept: list[float] = []
    for left, right in sorted(gaps, key=stray_ink):
        if all(abs(left - other) > COLUMN * em for other in kept):
            margin = min(0.25 * em, (right - left) / 4)
            kept += [left + margin, right - margin]
    return sorted(kept)


def _is_gutter(ink: Ink, left: float, right: float, top: float, boxes: Array) -> bool:
    em, bottom = ink.em, top + TALL * ink.em
    white = np.flatnonzero(ink.window(left, top, right, bottom).sum(axis=0) < 0.15 * em)
    if len(white) < NARROWEST * em:
        return False
    middle, levels = left + np.median(white), (boxes[:, 1] + boxes[:, 3]) / 2
    near = boxes[(top < levels) & (levels < bottom)]
    before = (near[:, 0] < middle - COLUMN * em) & (near[:, 2] > middle - 3 * em)
    after = (near[:, 2] > middle + COLUMN * em) & (near[:, 0] < middle + 3 * em)
    return bool(min(before.sum(), after.sum()) >= 3 and before.sum() + after.sum() >= 7)
