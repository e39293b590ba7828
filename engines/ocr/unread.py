"""Account for a page's ink: find what looks like text and is in no line, or was read as rubbish."""

from collections.abc import Sequence

import cv2
import numpy as np

from engines.ocr.ink import Ink, pixels
from engines.ocr.inline.bands import Bands
from engines.ocr.quads import Frame, TextLine, bounds, corners, sides
from spillgate.documents import script
from spillgate.result import Array

RUBBISH = 0.7  # a whole line that is read less surely than this
SURE = 0.9
MOST_STRAYS, MOST_WARNINGS = 40, 10
_STEP = 3  # the ink's pixels to one of the map on which marks are joined
_REMEDY = "set `lang` if it is in another script, or else send a sharper picture"


def strays(ink: Ink, quads: Array) -> Array:
    """Outlines of rows of marks, like those of letters, that lie outside these outlines."""
    em, size = ink.em, np.array(ink.mask.shape) // _STEP + 1
    taken, joined = np.zeros(size, np.uint8), np.zeros(size, np.uint8)
    for quad in np.rint(ink.from_page(quads) / _STEP).astype(np.int32):
        cv2.fillConvexPoly(taken, quad, (1,))
    places = (ink.ys // _STEP).astype(int), (ink.xs // _STEP).astype(int)
    sized = (ink.heights > 0.35 * em) & (ink.heights < 1.5 * em) & (ink.widths < 4 * em)
    if len(loose := np.flatnonzero(sized & (taken[places] == 0))) < 4:
        return np.zeros((0, 4, 2))
    reach = np.outer(np.ones(len(loose)), (-0.45, -0.12, 0.45, 0.12)) * em
    cores = np.column_stack([ink.boxes[:, 0], ink.ys, ink.boxes[:, 2], ink.ys])[loose] + reach
    for left, top, right, bottom in (cores // _STEP).astype(int).tolist():
        cv2.rectangle(joined, (left, top), (right, bottom), (1,), cv2.FILLED)
    chains = cv2.connectedComponents(joined)[1][places][loose]
    counts = np.bincount(chains)
    rows = [loose[chains == n] for n in np.argsort(-counts)[: 5 * MOST_STRAYS] if counts[n] >= 4]
    boxes = [ink.hull(row) for row in rows if _is_like_text(ink, row)][:MOST_STRAYS]
    padding = np.array([-0.15, -0.15, 0.5, 0.15]) * em  # with room for a stop
    return np.reshape([ink.quad_of(box + padding) for box in boxes], (-1, 4, 2))


def _is_like_text(ink: Ink, marks: Array) -> bool:
    """Varied marks, made of strokes, in one row with clear paper over and under it."""
    left, top, right, bottom = ink.hull(marks)
    height, usual = bottom - top, np.quantile(ink.heights[marks], 0.8)
    if right - left < 2.5 * height or height > 1.9 * usual:
        return False
    own = pixels(left, top, right, bottom)
    above = ink.contrast[pixels(left, top - 0.3 * height, right, top - 1)]
    below = ink.contrast[pixels(left, bottom + 1, right, bottom + 0.3 * height)]
    clear = above.sum() + below.sum() <= 0.25 * ink.contrast[own].mean() * (above.size + below.size)
    varied = ink.areas[marks].std() > 0.12 * ink.areas[marks].mean()  # unlike a border's pattern
    stroked = _are_letters(ink, ink.boxes[marks])
    return bool(clear and varied and stroked and 0.1 < ink.mask[own].mean() < 0.55)


def _are_letters(ink: Ink, boxes: Array) -> bool:
    """Whether there are several, and they are not solid, as the beads of a border are."""
    return len(boxes) >= 3 and bool(np.median([ink.window(*box).mean() for box in boxes]) < 0.75)


def misread(ink: Ink, lines: Sequence[TextLine]) -> list[Array]:
    """The outlines of the lines that are rubbish, or that pass over much of their own ink."""
    bands = Bands(ink, lines)
    lengths = bands.boxes[:, 2] - bands.boxes[:, 0]
    found = []
    for n in np.flatnonzero(lengths > 2.5 * bands.thickness):
        line, em = lines[n], bands.ems[n]
        xs = bands.boxes[n, 0] + np.array(line.places) * lengths[n]
        holes = line.places and np.diff([bands.boxes[n, 0], *xs, bands.boxes[n, 2]]).max() > 2 * em
        if line.confidence >= SURE and not holes:
            continue
        boxes = bands.glyphs(n)
        boxes = boxes[boxes[:, 3] - boxes[:, 1] > 0.3 * em]  # no dots of a leader, and no rules
        if line.confidence < RUBBISH:
            found += [line.quad] * _are_letters(ink, boxes)
        elif line.confidence < SURE and _lacks_letters(line.text, len(boxes)):
            found.append(line.quad)
        elif holes:
            middles = (boxes[:, 0] + boxes[:, 2]) / 2
            missed = boxes[np.abs(middles[:, None] - xs).min(axis=1) > 0.8 * em]
            found += [line.quad] * bool(np.sum(missed[:, 2] - missed[:, 0]) > 1.6 * em)
    return found


def _lacks_letters(text: str, marks: int) -> bool:
    """The recogniser leaves out the letters that it does not have, and keeps the others."""
    letters = sum(map(str.isalpha, text))
    return (
        not script.is_ideographic(text)
        and 2 * letters > len(text)
        and marks > len(text) - text.count(" ") + 2
    )


def warnings(quads: Sequence[Array], frame: Frame) -> list[str]:
    """One for each patch of such lines, from the top, with its box in the upload."""
    patches: list[Array] = []
    for quad in sorted(quads, key=lambda quad: quad[:, 1].min()):
        box, reach = bounds(quad), 1.2 * min(sides(quad))
        for n in reversed(range(len(patches))):
            if (patches[n][:2] < box[2:] + reach).all() and (
                box[:2] < patches[n][2:] + reach
            ).all():
                box = bounds(np.reshape([patches.pop(n), box], (-1, 2)))
        patches.append(box)
    if len(patches) > MOST_WARNINGS:
        patches[MOST_WARNINGS - 1 :] = [bounds(np.reshape(patches[MOST_WARNINGS - 1 :], (-1, 2)))]
    boxes = sorted((frame.bbox(corners(*patch)) for patch in patches), key=lambda box: box[1::-1])
    return [f"text at {box} was not read, or not well: {_REMEDY}" for box in boxes]
