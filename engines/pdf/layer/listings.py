"""LaTeX's listings spread each token evenly over as many columns as it has characters.

In a proportional font the gaps then look like spaces, so the glyphs are put back in their columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from engines.pdf.layer.glyphs import Glyphs

_SLACK = 0.012  # ems by which a PDF rounds a glyph's place
_LONGEST_LINE = 200  # glyphs
_LONGEST_TOKEN = 40
_MAX_TRIED = 30  # lines in which columns are looked for
_FEW = 5  # glyphs, which may fit any columns
_AS_TYPED = dict(zip("−∗”’‘ˆ˜", "-*\"'`^~", strict=True))


class _Columns(NamedTuple):
    left: float  # of any one of them
    pitch: float


@dataclass(eq=False)
class _Line:
    rows: slice
    starts: list[float]
    widths: list[float]
    slack: float
    placed: bool = False

    def _gap(self, n: int) -> float:
        return self.starts[n + 1] - self.starts[n] - self.widths[n]

    def _tokens(self, first: int) -> Iterator[tuple[int, float]]:
        """The lengths at which a token that starts here has even gaps, and their glyphs' widths."""
        ink = 0.0
        for last in range(first, min(len(self.starts), first + _LONGEST_TOKEN)):
            if last > first and abs(self._gap(last - 1) - self._gap(first)) > self.slack:
                return
            ink += self.widths[last]
            yield last + 1 - first, ink

    def places(self, columns: _Columns) -> list[int] | None:
        """Each glyph's column, if nearly all of the line is made of such tokens."""
        found: list[int] = []
        pitch, misfits = columns.pitch, 0
        while (first := len(found)) < len(self.starts):
            for count, ink in reversed(list(self._tokens(first))):
                glue = (count * pitch - ink) / (count + 1)
                at = (self.starts[first] - glue - columns.left) / pitch
                even = count == 1 or abs(self._gap(first) - glue) < self.slack
                if even and abs(at - round(at)) * pitch < 4 * self.slack:
                    break
            else:  # a line's number, or a token that holds a space
                if (misfits := misfits + 1) > 0.25 * len(self.starts):
                    return None
            column = max(round(at), found[-1] + 1) if found else round(at)
            found += range(column, column + count)
        return found

    def guesses(self) -> Iterator[_Columns]:
        """The columns that each of its longer tokens would stand in."""
        first = 0
        while first < len(self.starts):
            *_, (count, ink) = self._tokens(first)
            if 3 <= count < 0.6 * len(self.starts):
                glue = sum(map(self._gap, range(first, first + count - 1))) / (count - 1)
                if glue > 2 * self.slack:
                    yield _Columns(self.starts[first] - glue, (ink + (count + 1) * glue) / count)
            first += max(1, count - 1)

    def refined(self, columns: _Columns) -> Iterator[_Columns]:
        """One token gives the pitch too roughly for a whole line, and two give it well."""
        for other in self.guesses():
            apart = round((other.left - columns.left) / columns.pitch)
            if apart > 0 and abs(other.pitch - columns.pitch) < self.slack:
                yield _Columns(columns.left, (other.left - columns.left) / apart)


def set_in_columns(glyphs: Glyphs) -> None:
    if len(glyphs) <= _FEW:
        return
    along, down = glyphs.steps()
    gaps = (along - glyphs.advance[:-1]) / glyphs.em[:-1]
    onward = (abs(down) < 0.3 * glyphs.size[1:]) & (along > 0) & (np.diff(glyphs.angle) == 0)
    onward &= abs(np.diff(glyphs.size)) < 0.02 * glyphs.size[1:]
    letter = glyphs.whose_text(lambda text: text.isalpha() and text.isascii()) & ~glyphs.mono
    spread = onward & letter[:-1] & letter[1:] & (gaps > 2 * _SLACK) & (gaps < 0.3)
    even = np.r_[spread[:-1] & spread[1:] & (abs(np.diff(gaps)) < _SLACK), False, False]
    if not even.any():
        return
    starts, widths = glyphs.origin[:, 0].tolist(), glyphs.advance.tolist()
    lines = [
        _Line(slice(a, b), starts[a:b], widths[a:b], _SLACK * float(glyphs.em[a]))
        for a, b in pairwise(np.flatnonzero(np.r_[True, ~onward, True]).tolist())
        if b - a <= _LONGEST_LINE and glyphs.angle[a] == 0 and not glyphs.spaced[a : b - 1].any()
    ]
    likely = (n for n, line in enumerate(lines) if not line.placed and even[line.rows].any())
    for n in islice(likely, _MAX_TRIED):
        line = lines[n]
        guesses = (c for rough in islice(line.guesses(), 3) for c in [*line.refined(rough)][-1:])
        if columns := next(filter(line.places, guesses), None):
            _place(glyphs, lines[n:], columns)
            _place(glyphs, lines[:n][::-1], columns)


def _place(glyphs: Glyphs, lines: list[_Line], columns: _Columns) -> None:
    """Up to the end of the listing."""
    for line in lines:
        if not line.placed and (places := line.places(columns)):
            glyphs.origin[line.rows, 0] = columns.left + np.multiply(places, columns.pitch)
            glyphs.advance[line.rows], glyphs.mono[line.rows] = columns.pitch, True
            glyphs.text[line.rows] = [_AS_TYPED.get(c, c) for c in glyphs.text[line.rows]]
            line.placed = True
        elif len(line.starts) > _FEW:
            return
