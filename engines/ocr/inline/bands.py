"""Where a page's lines lie in its ink."""

from collections.abc import Sequence

import numpy as np

from engines.ocr.ink import Ink
from engines.ocr.quads import TextLine, quads_of, sides
from spillgate.documents.rows import TYPE_SHARE
from spillgate.result import Array


class Bands:
    """Each line as a band of even thickness, which may slope."""

    def __init__(self, ink: Ink, lines: Sequence[TextLine]) -> None:
        self.ink, self.lines = ink, lines
        quads = ink.from_page(quads_of(lines))
        self.boxes = ink.boxes_of(quads_of(lines))
        lengths, self.thickness = sides(quads)
        self.ems = TYPE_SHARE * self.thickness
        across = quads[:, 1] - quads[:, 0]
        # The outline of a character or two may lie at any angle.
        self.long = lengths > 3 * self.thickness
        self._slopes = np.where(self.long, across[:, 1] / np.maximum(across[:, 0], 1), 0)
        self._centres = quads.mean(axis=1)

    def levels(self, x: float) -> Array:
        """The middle of each band, carried on to this place."""
        return np.asarray(self._centres[:, 1] + self._slopes * (x - self._centres[:, 0]))

    def glyphs(self, n: int) -> Array:
        """The boxes of a line's marks, from the left."""
        ink, (left, top, right, bottom) = self.ink, self.boxes[n]
        rise = abs(self._slopes[n]) * (right - left) / 2
        marks = ink.within(left, top - rise, right, bottom + rise)
        drops = self._slopes[n] * (ink.xs[marks] - self._centres[n, 0])
        own = np.abs(ink.ys[marks] - drops - self._centres[n, 1]) < self.thickness[n] / 2
        return np.asarray(ink.boxes[marks[own]])

    def text_between(self, left: float, right: float, level: float) -> str:
        """What was read of a stretch of a row, less its spaces."""
        text, slack = "", 0.3 * self.ink.em
        in_row = np.abs(self.levels(left) - level) < self.thickness / 2
        for n in np.flatnonzero(in_row & (self.gaps(left, right) < 0)):
            xs = np.interp(self.lines[n].places, (0, 1), self.boxes[n, ::2])
            placed = zip("".join(self.lines[n].text.split()), xs, strict=False)
            text += "".join(one for one, x in placed if left - slack < x < right + slack)
        return text

    def gaps(self, left: float, right: float) -> Array:
        """How far each is from a stretch, across the page. Negative where they overlap."""
        return np.asarray(np.maximum(self.boxes[:, 0] - right, left - self.boxes[:, 2]))

    def beyond(self, left: float, right: float, by: float) -> Array:
        """Whether each reaches so far past either end of a stretch."""
        return np.asarray((self.boxes[:, 0] < left - by) | (self.boxes[:, 2] > right + by))
