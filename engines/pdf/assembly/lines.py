"""Lines that keep the words of which they were made, and so their type."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import hypot

import numpy as np

from engines.ocr.quads import TextLine
from engines.pdf.layer.content import Rect, Run, Word
from spillgate.documents import script

# In ems, as the detector outlines a line: the margin at each end, and the whole thickness.
MARGIN, THICKNESS = 0.16, 1.32
SPACE = 0.15  # in ems, the narrowest gap that parts two words
_MATHEMATICAL = re.compile("[\U0001d400-\U0001d7ffℎ∑∏∫√]")  # in whatever font


@dataclass(frozen=True, eq=False)
class TypedLine(TextLine):
    words: Sequence[Word]
    box: Rect  # without the margins
    size: float
    angle: float

    @property
    def is_level(self) -> bool:
        return is_level(self.angle)


def is_level(angle: float) -> bool:
    return abs((angle + 180) % 360 - 180) < 5


def hull(boxes: Iterable[Iterable[float]]) -> Rect:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def text_of(words: Sequence[Word]) -> str:
    return "".join(" " + w.text if n and w.spaced else w.text for n, w in enumerate(words))


def size_of(words: Iterable[Word]) -> float:
    """The size in which most of the characters are set, scripts aside."""
    counts: Counter[float] = Counter()
    for word in words:
        counts[word.size] += 0 if word.script else len(word.text)
    return max(float(max(counts, key=counts.__getitem__, default=1)), 1.0)


def of_run(run: Run) -> TypedLine:
    words = [
        replace(word, math=True) if _MATHEMATICAL.search(word.text) else word for word in run.words
    ]
    return _outlined(words, run.quad.tolist(), run.angle)


def of_words(words: Sequence[Word]) -> TypedLine:
    left, top, right, bottom = hull(word.box for word in words)
    return _outlined(words, [(left, top), (right, top), (right, bottom), (left, bottom)], 0.0)


def _outlined(words: Sequence[Word], quad: Sequence[Sequence[float]], angle: float) -> TypedLine:
    size = size_of(words)
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad
    width, height = max(hypot(x1 - x0, y1 - y0), 1e-6), max(hypot(x3 - x0, y3 - y0), 1e-6)
    wider, higher = MARGIN * size, max(0, THICKNESS * size - height) / 2
    if 45 < angle % 180 < 135:
        wider, higher = max(0, THICKNESS * size - width) / 2, MARGIN * size
    ax, ay = (x1 - x0) * wider / width, (y1 - y0) * wider / width
    dx, dy = (x3 - x0) * higher / height, (y3 - y0) * higher / height
    padded = [
        (x0 - ax - dx, y0 - ay - dy),
        (x1 + ax - dx, y1 + ay - dy),
        (x2 + ax + dx, y2 + ay + dy),
        (x3 - ax + dx, y3 - ay + dy),
    ]
    box = hull((x, y, x, y) for x, y in quad)
    return TypedLine(np.array(padded), text_of(words), 1.0, words, box, size, angle)


def gap(one: Rect, other: Rect) -> float:
    """The white between two boxes of a row, whichever is on the left."""
    return max(one[0] - other[2], other[0] - one[2])


def is_prose(text: str) -> bool:
    """Whether it is long enough to be part of a sentence, and not a label."""
    letters = sum(map(str.isalpha, text))
    return letters >= 28 or (letters >= 12 and script.is_ideographic(text))
