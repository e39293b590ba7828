"""Find stacked fractions by their bars, and read what stands over and under each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from engines.model import Job
from engines.ocr.decoding import Decoded
from engines.ocr.ink import Ink
from engines.ocr.inline import latex, scripts
from engines.ocr.inline.bands import Bands
from engines.ocr.inline.splicing import Insert
from engines.ocr.quads import bounds
from engines.ocr.recognizer import Recognizer
from engines.ocr.strips import to_height
from spillgate.documents import script
from spillgate.result import Array

# In ems.
LONGEST = 12
GAP = 0.7  # between the bar and what is over or under it
SIGN = 0.65  # the width of a minus
MARGIN = 0.35  # of paper around a term that is read
BELIEVED = 0.4
# A character on its own could be of any script: x is also ×, and 1 is 丨.
_ALPHABET = (
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+-−×·.()|!%°√παβθλμρσφωΔ△²³"
)
_LIKE_CAPITALS = re.compile("[COSUVWXZ]")


class Stack(NamedTuple):
    bar: Array  # its box
    over: Array  # the indices of marks
    under: Array


def find(job: Job, recognizer: Recognizer, bands: Bands) -> Iterator[Insert]:
    ink = bands.ink
    stacks = list(_stacks(bands))
    terms = [term for stack in stacks for term in stack[1:]]
    strips = [_strip(ink, term) for term in terms]
    widths = np.array([strip.shape[1] for strip in strips])
    readings = recognizer.read_each(job, strips.__getitem__, widths, _ALPHABET)
    if unsure := [n for n, one in enumerate(readings) if one.confidence < 0.9]:
        again = recognizer.read_each(job, lambda n: strips[unsure[n]], widths[unsure])
        for n, words in zip(unsure, again, strict=True):
            if len(words.text) > 1 and script.is_ideographic(words.text) and words.confidence > 0.8:
                readings[n] = words
    for n, stack in enumerate(stacks):
        pair = readings[2 * n : 2 * n + 2]
        if min(one.confidence for one in pair) >= BELIEVED:
            over, under = (_term(ink, *both) for both in zip(stack[1:], pair, strict=True))
            box = bounds(np.reshape([stack.bar, *map(ink.hull, stack[1:])], (-1, 2)))
            formula = f"\\frac{{{latex.of(over)}}}{{{latex.of(under)}}}"
            yield Insert(box, _level(stack.bar), f"{_bound(over, True)}/{_bound(under)}", formula)


def _bound(term: str, product: bool = False) -> str:
    """In brackets, unless it reads rightly beside a slash without them."""
    plain = r"[\w.√]+" if product else r"[\d.]+|√?\d+|\w[⁰¹²³⁴-⁹₀-₉]*"
    return term if re.fullmatch(plain, term) else f"({term})"


def _stacks(bands: Bands) -> Iterator[Stack]:
    ink, em = bands.ink, bands.ink.em
    flat = (ink.heights <= 0.2 * em + 0.02 * ink.widths) & (ink.widths > 2.5 * ink.heights)
    for whole in ink.boxes[flat & (ink.widths > 0.3 * em) & (ink.widths < LONGEST * em)]:
        left, top, right, bottom = whole
        # Most flat marks are strokes of Chinese characters, and this soon tells.
        high = ink.window(left, top - 0.9 * em, right, top - 0.55 * em)
        low = ink.window(left, bottom + 0.55 * em, right, bottom + 0.9 * em)
        if not (high.any() or low.any()) or _is_sideways(bands, whole):
            continue
        # A minus sign before it may have run into it.
        for start in [left, left + SIGN * em][: 1 + (right - left > 2 * SIGN * em)]:
            bar = np.array([start, top, right, bottom])
            if not len(over := _term_marks(ink, bar, -1)):
                continue
            stack = Stack(bar, over, _term_marks(ink, bar, 1))
            if len(stack.under) and _stands_in_line(bands, stack):
                yield stack
                break


def _is_sideways(bands: Bands, bar: Array) -> bool:
    """Whether it is a letter of a label that runs up the page."""
    left, top, right, bottom = bands.boxes.T
    tall = bottom - top > 4 * (right - left)
    holders = tall & (bands.gaps(bar[0], bar[2]) < 0) & (top < bar[1]) & (bar[3] < bottom)
    return any(len(bands.lines[n].text) > 3 for n in np.flatnonzero(holders))


def _level(bar: Array) -> float:
    return float(bar[1] + bar[3]) / 2


def _term_marks(ink: Ink, bar: Array, side: int) -> Array:
    """The marks on one side of a bar, if they are centred on it and part of no longer line."""
    em, y, (left, _, right, _) = ink.em, _level(bar), bar
    around = ink.within(left - 0.7 * em, y - 1.5 * em, right + 0.7 * em, y + 1.5 * em)
    near, far = np.sort(side * (ink.boxes[around][:, 1::2] - y), axis=1).T
    inside = (ink.boxes[around, 0] > left - 0.2 * em) & (ink.boxes[around, 2] < right + 0.2 * em)
    main = inside & (near > 0) & (near < GAP * em) & (far - near > 0.25 * em)
    if not main.any() or (reach := far[main].max()) > 1.7 * em:
        return around[:0]
    own = inside & (near > 0) & (near < reach - 0.1 * em) & (far < reach + 0.35 * em)
    start, _, stop, _ = ink.hull(around[own])
    gaps = np.maximum(ink.boxes[around, 0] - stop, start - ink.boxes[around, 2])
    level = (near > near[own].min() - 0.15 * em) & (near < reach - 0.2 * em) & (far > 0.6 * em)
    runs_on = (~inside & level & (gaps < 0.35 * em)).any()
    centred = abs(start + stop - left - right) < 0.45 * em
    return np.asarray(around[own] if centred and not runs_on else around[:0])


def _stands_in_line(bands: Bands, stack: Stack) -> bool:
    """Whether it is taller than a character of the text that is level with its bar."""
    ink, em = bands.ink, bands.ink.em
    (left, _, right, _), y = stack.bar, _level(stack.bar)
    over, under = ink.hull(stack.over), ink.hull(stack.under)
    height, longest = under[3] - over[1], max(over[2] - over[0], under[2] - under[0])
    if height < 1.1 * em or longest < right - left - 1.2 * em:
        return False
    if _is_in_text(ink, over) and _is_in_text(ink, under):
        return False  # two lines, with an underline or the foot of a figure between them
    offsets = np.abs(bands.levels((left + right) / 2) - y)
    near = (bands.gaps(left, right) < 2.5 * em) & (offsets < 0.45 * em)
    if not (beside := np.flatnonzero(near & bands.beyond(left, right, 0.5 * em))).size:
        # On its own, a long one is as likely a figure with a rule under it.
        even = abs((y - over[3]) - (under[1] - y)) < 0.25 * em
        return bool(
            right - left < 1.3 * em and even and height > 1.4 * em and not _whole(bands, near)
        )
    return bool(height > min(1.15 * bands.ems[beside].min(), _type_height(ink, stack) * 1.25))


def _is_in_text(ink: Ink, term: Array) -> bool:
    """Whether other characters stand close by on its baseline."""
    (left, top, right, bottom), em = term, ink.em
    for start, stop in ((left - 1.4 * em, left), (right, right + 1.4 * em)):
        marks = ink.within(start, top, stop, bottom)
        drops = (ink.boxes[marks, 3] - bottom) / em  # a descender's is about 0.2
        if ((drops > -0.1) & (drops < 0.28) & (ink.boxes[marks, 1] < bottom - 0.3 * em)).sum() > 1:
            return True
    return False


def _whole(bands: Bands, near: Array) -> bool:
    """Whether it was read as one large character."""
    lines = (bands.lines[n] for n in np.flatnonzero(near))
    return any(line.confidence > 0.9 and script.is_ideographic(line.text) for line in lines)


def _type_height(ink: Ink, stack: Stack) -> float:
    """That of the tallest marks on either side."""
    (left, _, right, _), y, em = stack.bar, _level(stack.bar), ink.em
    marks = ink.within(left - 6 * em, y - 0.4 * em, right + 6 * em, y + 0.4 * em)
    return float(np.quantile(ink.heights[marks], 0.9))


def _strip(ink: Ink, marks: Array) -> Array:
    """The marks alone, black on white."""
    box = ink.hull(marks)
    left, top, right, bottom = (box + np.array([-1, -1, 1, 1])).clip(0).astype(int)
    dark = cv2.convertScaleAbs(ink.contrast[top:bottom, left:right], alpha=255 / max(ink.full, 1))
    side = round(MARGIN * ink.em)
    above = round(max(0.15 * ink.em, (1.1 * ink.em - len(dark)) / 2))
    padded = cv2.copyMakeBorder(dark, above, above, side, side, cv2.BORDER_CONSTANT)
    return to_height(cv2.cvtColor(255 - padded, cv2.COLOR_GRAY2RGB))


def _term(ink: Ink, marks: Array, reading: Decoded) -> str:
    """Its text, with any scripts in their own characters."""
    left, top, right, bottom = ink.hull(marks)
    text = reading.text.replace(" ", "").replace("−", "-")
    if bottom - top < 0.7 * ink.em and _LIKE_CAPITALS.fullmatch(text):
        return text.lower()
    if not reading.places:
        return text
    side = MARGIN * ink.em + 1
    xs = left - side + np.array(reading.places) * (right - left + 2 * side)
    return scripts.marked(text, xs, ink, ink.boxes[marks], ink.em)
