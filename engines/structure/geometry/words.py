"""The words of the lines that were read, with boxes as tight as a PDF's.

The detector runs close cells together, and the recogniser may leave out the space between them.
So a line is cut where its ink has gaps, by the places that the recogniser gave its characters.
"""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from engines.ocr.quads import TALL, TextLine, quads_of
from engines.structure.geometry.picture import Picture, window
from engines.structure.geometry.rules import Rules
from engines.tables.rulings import Rect
from spillgate.documents import script
from spillgate.documents.rows import TYPE_SHARE
from spillgate.result import Array

# In ems.
BEARING = 0.05  # the white that a letter keeps on each side of its ink
UNSPACED_GAP = 0.6  # one this wide parts words even if no space was read

PITCH_SLACK = 0.03  # the share by which letters of one width seem to differ
# How far type reaches above and below its baseline, by what it holds.
_ABOVE = [
    (re.compile("[\u2e80-\ud7ff\uf900-\uffef]"), 0.85),
    (re.compile(r"[()\[\]{}/|$]"), 0.75),
    (re.compile(r"[^\Wacegmnopqrsuvwxyz_]|[%#&?!]"), 0.7),
    (re.compile("[a-z]"), 0.48),
]
_BELOW = [
    (re.compile(r"[gjpqy()\[\]{}|@_]"), 0.21),
    (_ABOVE[0][0], 0.1),
    (re.compile("[,;Q/]"), 0.14),
]
WORD = re.compile(r"[^\W\d_]{4,}|[\u3040-\ud7ff]{2,}")  # longer than a formula's names
_WIDE_MARKS = "，。、；：！？（）《》「」【】“”"  # most of whose em is white


@dataclass(eq=False)
class Word:
    text: str
    box: Rect  # in the picture's pixels
    size: float
    spaced: bool  # from the word before it
    line: TextLine
    start: int = 0  # where it is in the text of that line
    mono: bool = False  # in type of fixed width, whose spaces are wide


def words_of(
    lines: Sequence[TextLine], picture: Picture, rules: Rules, em: float = 0
) -> list[Word]:
    """`em` is the size of their type, where that is known."""
    lines = [line for line in lines if line.text.strip()]
    boxes = picture.boxes_of(quads_of(lines))
    inks = [_ink(picture.grey, rules.mask, box) for box in boxes]
    measured = [_type_of(*one) for one in zip(lines, boxes, inks, strict=True)]
    middles, sizes = np.reshape(measured, (-1, 2)).T
    sizes = np.full(len(lines), em) if em else _evened(sizes, middles, picture.em)
    words = []
    for line, box, ink, y, size in zip(
        lines, boxes, inks, middles.tolist(), sizes.tolist(), strict=True
    ):
        left, top, right, bottom = box.tolist()
        if bottom - top > TALL * (right - left) and len(line.text) > 2:
            size = max(TYPE_SHARE * (right - left), 1)
            words.append(Word(line.text, (left, top, right, bottom), size, True, line))
            continue
        first = int(y - 0.42 * size - max(0, round(top)))
        inked = np.asarray(ink[max(0, first) :][: int(0.85 * size) + 1].any(axis=0))
        for start, stop, a, b in _cut(line, box, inked, size, _walls(rules, box)):
            spaced = not start or line.text[start - 1].isspace()
            tight = (a, y - 0.55 * size, b, y + 0.55 * size)
            words.append(Word(line.text[start:stop], tight, size, spaced, line, start))
    if _is_mono(words):
        for word in words:
            word.mono = True
    return words


def _is_mono(words: Sequence[Word]) -> bool:
    """Whether the page is typed, as receipts are: all its words give a letter the same width."""
    latin = [word for word in words if word.text.isascii() and WORD.fullmatch(word.text)]
    if len({word.text for word in latin}) < 5:
        return False
    pitches = np.array([(word.box[2] - word.box[0]) / len(word.text) for word in latin])
    return bool(np.quantile(abs(pitches / np.median(pitches) - 1), 0.7) < PITCH_SLACK)


def dash_in(picture: Picture, rules: Rules, box: Array, em: float) -> str:
    """The dash that is all the ink in a box, or nothing.

    With nothing beside it, the recogniser cannot tell how long a stroke is, nor which way it lies.
    """
    if not (ink := _ink(picture.grey, rules.mask, box)).size:
        return ""
    width, height = np.divide(cv2.boundingRect(ink)[2:], em)
    if height > 0.22 or width < max(1.5 * height, 0.18) or cv2.connectedComponents(ink)[0] > 3:
        return ""
    return "-" if width < 0.44 else "–" if width < 0.75 else "—"


def _ink(grey: Array, ruled: Array, box: Array) -> Array:
    """Of a line in dark type or in light."""
    if not (own := window(grey, box)).size:
        return own
    ink = cv2.threshold(own, 0, 1, cv2.THRESH_OTSU)[1]
    # Heavy type may be half of the box, but not of the rows at its top and bottom.
    margin = ink[[0, len(ink) // 10, -1 - len(ink) // 10, -1]]
    if cv2.mean(ink)[0] + cv2.mean(margin)[0] > 1:
        ink = 1 - ink
    else:  # the white beyond a dark band is no type
        ink[:, ink.all(axis=0)] = 0
    return cv2.subtract(ink, window(ruled, box))


def _type_of(line: TextLine, box: Array, ink: Array) -> tuple[float, float]:
    """The height of a line's middle and the size of its type, which its outline only hints at."""
    height = max(box[3] - box[1], 1)
    rough = (box[1] + box[3]) / 2, TYPE_SHARE * height
    rows = np.flatnonzero(ink.any(axis=1))
    above = next((reach for letters, reach in _ABOVE if letters.search(line.text)), 0)
    if not len(rows):
        return rough
    # The lines above and below may reach in.
    bands = np.split(rows, np.flatnonzero(np.diff(rows) > max(2, height / 12)) + 1)
    own = [band for band in bands if band[0] < 0.75 * height and band[-1] > 0.25 * height] or bands
    top, bottom = own[0][0] + max(0, round(box[1])), own[-1][-1] + 1 + max(0, round(box[1]))
    if not above or bottom - top < 0.3 * height:
        return (top + bottom) / 2, 0  # a dash or a sign is in the type of its neighbours
    below = next((reach for letters, reach in _BELOW if letters.search(line.text)), 0)
    size = (bottom - top) / (above + below)
    return bottom - (below + 0.3) * size, size


def _evened(sizes: Array, middles: Array, em: float) -> Array:
    """Sizes are measured to a pixel or two, so one near that of the lines around is theirs."""
    known = np.flatnonzero(sizes > 0)
    if not len(known):
        return np.full(len(sizes), em)
    known = known[np.argsort(middles[known])]
    count = min(len(known), 15)
    firsts = (np.searchsorted(middles[known], middles) - count // 2).clip(0, len(known) - count)
    usual = np.median(sizes[known][firsts[:, None] + np.arange(count)], axis=1)
    return np.where((sizes > 1.3 * usual) | ((sizes > 0) & (sizes < 0.7 * usual)), sizes, usual)


def _walls(rules: Rules, box: Array) -> list[float]:
    """Where upright rules pass through a line."""
    x, top, other, bottom = rules.uprights.T
    y = (box[1] + box[3]) / 2
    xs = x + (other - x) * (y - top) / (bottom - top)
    return list(xs[(top < y) & (y < bottom) & (box[0] < xs) & (xs < box[2])])


def _cut(
    line: TextLine, box: Array, inked: Array, size: float, walls: Sequence[float]
) -> list[tuple[int, int, float, float]]:
    """Where each word starts and stops, in the text and then in the picture."""
    text, (left, _, right, _) = line.text, box.tolist()
    edges = np.flatnonzero(np.diff(inked, prepend=False, append=False)) + max(0, round(left))
    start, *inner, stop = edges.tolist() or [left, right]
    offsets = [n for n, character in enumerate(text) if not character.isspace()]
    leftwards = not text.isascii() and script.runs_leftwards(text)
    if len(line.places) == len(offsets):
        xs = [left + place * (right - left) for place in line.places]
    else:
        xs = [start + (n + 0.5) / len(text) * (stop - start) for n in offsets]
    if walls:  # which the recogniser reads as bars
        kept = [
            (n, x)
            for n, x in zip(offsets, xs, strict=True)
            if text[n] not in "|丨" or min(abs(x - wall) for wall in walls) > size / 2
        ]
        offsets, xs = map(list, zip(*kept, strict=True)) if kept else (offsets, xs)
    if leftwards:  # worked on in a mirror
        start, inner, stop = -stop, [-x for x in reversed(inner)], -start
        xs = [start + (n + 0.5) / len(text) * (stop - start) for n in offsets]
        walls = [-x for x in walls]
    spaces = [n for n in range(1, len(xs)) if offsets[n] - offsets[n - 1] > 1]
    cuts: dict[int, tuple[float, float]] = {}
    gaps = [(a, b) for a, b in zip(inner[::2], inner[1::2], strict=True) if b - a > 0.12 * size]
    for a, b in sorted(gaps, key=lambda gap: gap[0] - gap[1]):
        n = bisect(xs, (a + b) / 2)
        # Places are good to about a letter, so a space that was read nearby is this gap.
        near = [m for m in spaces if xs[m - 1] - 0.3 * size < (a + b) / 2 < xs[m] + 0.3 * size]
        n = n if n in near else next((m for m in near if m not in cuts), n)
        wide = b - a > UNSPACED_GAP * size or any(a <= x <= b for x in walls)
        if 0 < n < len(xs) and n not in cuts and (n in near or wide):
            cuts[n] = a, b
        elif n in cuts and b - a > UNSPACED_GAP * size:  # around a mark that was not read
            cuts[n] = min(a, cuts[n][0]), max(b, cuts[n][1])
    for x in walls:
        if 0 < (n := bisect(xs, x)) < len(xs) and not any(a <= x <= b for a, b in cuts.values()):
            cuts[n] = x - 1, x + 1
    for span in line.formulas:
        cuts = {n: cut for n, cut in cuts.items() if not span["start"] < offsets[n] < span["end"]}
    cuts |= {0: (start, start), len(xs): (stop, stop)}
    words = []
    for n, m in pairwise(sorted(cuts)):
        first, last, a, b = offsets[n], offsets[m - 1], cuts[n][1], max(cuts[n][1], cuts[m][0])
        a -= size * (0.35 if text[first] in _WIDE_MARKS else BEARING)
        b += size * (0.35 if text[last] in _WIDE_MARKS else BEARING)
        a = max([a, *(x for x in walls if x <= cuts[n][1])])
        b = min([b, *(x for x in walls if x >= max(a, cuts[m][0]))])
        words.append((first, last + 1, -b, -a) if leftwards else (first, last + 1, a, b))
    return words
