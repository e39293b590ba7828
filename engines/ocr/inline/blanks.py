"""Find the blanks to fill in: short rules on the baseline of a line, with nothing over them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from engines.ocr.ink import Ink, pixels
from engines.ocr.inline.bands import Bands
from engines.ocr.inline.splicing import Insert
from spillgate.result import Array

TEXT = "____"
# In ems.
SHORTEST = 1.4
REACH = 1.2  # from the text beside it


def find(bands: Bands, formulas: Sequence[Insert] = ()) -> list[Insert]:
    rules = sorted(_candidates(bands, formulas), key=lambda parts: parts[0].level)
    found = [parts[0] for parts in rules if len(parts) == 1]
    found += _numbered(bands, [parts for parts in rules if len(parts) == 2])
    return [] if found and _is_ruled_paper(bands) else found


def _numbered(bands: Bands, rules: Sequence[list[Insert]]) -> list[Insert]:
    """Those whose entries count up, as in a cloze test. Others have been filled in."""
    rows = np.cumsum(np.diff([0, *(one.level for one, _ in rules)]) > bands.ink.em)
    rules = [rules[n] for n in np.lexsort(([one.box[0] for one, _ in rules], rows))]
    entries = [bands.text_between(one.box[2], other.box[0], one.level) for one, other in rules]
    numbers = [int(text) if text.isdecimal() else -2 for text in (e.strip("_") for e in entries)]
    runs = [n for n, (one, other) in enumerate(pairwise(numbers)) if other == one + 1]
    return [part for n in sorted({*runs, *(n + 1 for n in runs)}) for part in rules[n]]


def _candidates(bands: Bands, formulas: Sequence[Insert]) -> Iterator[list[Insert]]:
    ink, em = bands.ink, bands.ink.em
    for left, top, right, bottom in _rules(ink):
        y = (top + bottom) / 2
        stretches = _empty(ink, left, top, right)
        if not stretches or not _stands_alone(ink, left, top, right, bottom):
            continue
        drop = (y - bands.levels((left + right) / 2)) / bands.thickness
        beside = (bands.gaps(left, right) < REACH * em) & bands.beyond(left, right, 0.4 * em)
        in_line = (beside & (drop > 0.15) & (drop < 0.7)).any() or any(
            0.15 * em < y - one.level < 0.8 * em and 0 < left - one.box[2] < 2 * em
            for one in formulas
        )
        if in_line or _ends_sentence(ink, right, y):
            boxes = (np.array([start, y - 0.9 * em, stop, bottom]) for start, stop in stretches)
            yield [Insert(box, y - 0.45 * em, TEXT) for box in boxes]


def _is_ruled_paper(bands: Bands) -> bool:
    """Whether most lines have a rule under them, as in an exercise book."""
    feet = [
        bands.ink.window(left, bottom - 0.35 * thickness, right, bottom + 0.25 * thickness)
        for (left, _, right, bottom), thickness in zip(bands.boxes, bands.thickness, strict=True)
        if right - left > 4 * thickness
    ]
    ruled = sum(_has_rule(foot) for foot in feet)
    return ruled > max(4, 0.6 * len(feet))


def _has_rule(window: Array) -> bool:
    return window.size > 0 and bool((window[1:] | window[:-1]).mean(axis=1).max(initial=0) > 0.85)


def _stands_alone(ink: Ink, left: float, top: float, right: float, bottom: float) -> bool:
    """Whether it is neither a piece of a longer rule nor the edge of a tint."""
    em = ink.em
    if any(
        _has_rule(ink.window(x, top - 2, x + 4 * em, bottom + 2)) for x in (left - 4 * em, right)
    ):
        return False
    sides = [
        ink.grey[pixels(left, y, right, y + 2)] for y in (top - 0.2 * em - 2, bottom + 0.1 * em)
    ]
    return not all(side.size for side in sides) or abs(np.ptp([*map(np.median, sides)])) < 16


def _rules(ink: Ink) -> list[Array]:
    """Those joined to an upright, as a table's and a graph's are, do not count."""
    em = ink.em
    thin = ink.heights <= 0.22 * em + 0.015 * ink.widths
    pieces = list(ink.boxes[thin & (ink.widths > 0.3 * em) & (ink.widths > 2.5 * ink.heights)])
    sparse = ink.areas < 0.25 * ink.widths * ink.heights
    for box in ink.boxes[~thin & sparse & (ink.widths > 2 * em) & (ink.heights < 1.2 * em)]:
        pieces += _touched(ink, box)
    # Typed underscores may stand a little apart.
    whole: list[Array] = []
    latest: dict[int, int] = {}
    for piece in sorted(pieces, key=lambda box: box[0]):
        level = round(piece[3] / (0.12 * em))
        near = (latest[n] for n in (level, level - 1, level + 1) if n in latest)
        if (n := next((n for n in near if piece[0] - whole[n][2] < 0.25 * em), None)) is None:
            latest[level] = len(whole)
            whole.append(piece.copy())
        else:
            whole[n][2] = max(whole[n][2], piece[2])
    return [box for box in whole if box[2] - box[0] >= SHORTEST * em]


def _touched(ink: Ink, box: Array) -> list[Array]:
    """The rule along the foot of a mark, which a character has run into."""
    kernel = np.ones((1, round(SHORTEST * ink.em)), np.uint8)
    level = cv2.morphologyEx(ink.window(*box), cv2.MORPH_OPEN, kernel, borderValue=(0,))
    left, top, width, height = cv2.boundingRect(level)
    if not 0 < height < 0.25 * ink.em or top < len(level) / 2:
        return []
    return [np.array([left, top, left + width, top + height]) + np.tile(box[:2], 2)]


def _empty(ink: Ink, left: float, top: float, right: float) -> list[tuple[float, float]]:
    """All of a rule, or its two sides if a question's number stands on it. None of an underline."""
    em = ink.em
    above = ink.window(left, top - 0.7 * em, right, top - 0.12 * em)
    inked = left + np.flatnonzero(above.sum(axis=0) > 0.08 * em)
    # The characters on either side may overhang it.
    start = max(inked[inked < left + 0.3 * em], default=left - 1) + 1
    stop = min(inked[inked > right - 0.3 * em], default=right)
    inked = inked[(start <= inked) & (inked < stop)]
    if not len(inked):
        return [(start, stop)]
    if inked[-1] - inked[0] > 1.6 * em or min(inked[0] - start, stop - inked[-1]) < 0.6 * em:
        return []
    return [(start, inked[0] - 0.15 * em), (inked[-1] + 0.15 * em, stop)]


def _ends_sentence(ink: Ink, right: float, y: float) -> bool:
    """Whether a lone full stop follows, as when a blank has wrapped onto a row of its own."""
    em = ink.em
    marks = ink.within(right, y - 0.5 * em, right + 2 * em, y + 0.1 * em)
    if len(marks) != 1:
        return False
    width, height = ink.widths[marks[0]], ink.heights[marks[0]]
    dot = max(width, height) < min(0.4 * em, 2 * min(width, height))
    return bool(dot and ink.xs[marks[0]] < right + 0.6 * em)
