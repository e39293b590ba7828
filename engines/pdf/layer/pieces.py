"""Pieces of words: glyphs that were drawn one after another, touch, and share a style."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from engines.pdf.layer.characters import CJK, RIGHT_TO_LEFT, UNKNOWN
from engines.pdf.layer.fonts import Font
from engines.pdf.layer.glyphs import Glyphs
from spillgate.result import Array

SPACE = 0.13  # ems; kerning is narrower, and the tightest justified space is wider


class Style(NamedTuple):
    bold: bool = False
    italic: bool = False
    mono: bool = False
    math: bool = False
    link: str | None = None


_PLAIN = Style()


@dataclass(slots=True, eq=False)
class Piece:
    """Its places are along its line and down from it, as if the line were level."""

    text: str
    start: float
    end: float
    baseline: float
    size: float
    em: float
    angle: float
    style: Style = _PLAIN
    spaced: bool = False  # a space was drawn after it
    phrase: int = -1  # shared by pieces that were drawn in one go
    upright: bool = False  # its glyphs stand upright in a column
    typed: bool = False  # a field's value

    def part(self, first: int, last: int) -> Self:
        """Some of its characters, which are taken to be equally wide."""
        step = (self.end - self.start) / len(self.text)
        start, end = self.start + first * step, self.start + last * step
        spaced = self.spaced if last == len(self.text) else self.text[last] == " "
        return replace(self, text=self.text[first:last], start=start, end=end, spaced=spaced)

    def words(self) -> list[Self]:
        found, at = [], 0
        for word in self.text.split(" "):
            if word:
                found.append(self.part(at, at + len(word)))
            at += len(word) + 1
        return found


def is_space(before: Piece, after: Piece) -> bool:
    gap = (after.start - before.end) / max(before.em, after.em)
    if before.spaced:
        return gap > 0.02 or before.style.italic
    if gap <= SPACE:
        return False
    if before.style.mono and after.style.mono:
        # A listing centres each word on its columns, which leaves gaps beside it.
        return gap > 0.65 * (after.end - after.start) / len(after.text) / after.em
    # Ideographs are spread to justify a line, and set a little apart from Latin.
    ideographs = bool(CJK.match(before.text[-1])) + bool(CJK.match(after.text))
    return gap > (SPACE, 0.3, 0.6)[ideographs]


def find_pieces(
    glyphs: Glyphs, fonts: Sequence[Font], upright: Array, links: Sequence[str | None], link: Array
) -> list[Piece]:
    """`link` has each glyph's index in `links`."""
    if not len(glyphs):
        return []
    symbols = np.array([font.math or font.icons for font in fonts])[glyphs.font]
    glyphs.text[symbols & (glyphs.text == UNKNOWN)] = ""
    mono, math = glyphs.mono, np.array([font.math for font in fonts])[glyphs.font] & ~glyphs.mono
    styles = glyphs.bold + 2 * glyphs.italic + 4 * mono + 8 * math + 16 * link
    (cos, sin), (x, y) = glyphs.forward().T, glyphs.origin.T
    start, baseline, size = x * cos + y * sin, y * cos - x * sin, glyphs.size
    end = start + glyphs.advance
    gaps = (start[1:] - end[:-1]) / glyphs.em[1:]
    level = (np.diff(glyphs.angle) == 0) & (abs(np.diff(baseline)) < 0.05 * size[1:])
    onward = level & (np.diff(start) > 0) & (gaps > -0.5)
    alike = onward & (np.diff(styles) == 0) & (abs(np.diff(size)) < 0.02 * size[1:])
    alike &= ~glyphs.spaced[:-1]
    backwards = glyphs.whose_text(RIGHT_TO_LEFT.search)
    joined = alike & (gaps <= SPACE + _tracking(glyphs, gaps, alike & ~math[1:] & ~mono[1:]))
    joined &= ~(backwards[:-1] | backwards[1:])
    firsts = np.flatnonzero(np.r_[True, ~joined])
    lasts = np.r_[firsts[1:], len(glyphs)]
    texts = glyphs.text.tolist()
    known = {
        n: Style(bool(n & 1), bool(n & 2), bool(n & 4), bool(n & 8), links[n >> 4])
        for n in np.unique(styles).tolist()
    }
    phrases = np.cumsum(np.r_[0, ~(onward & (gaps < 1))])
    pieces = map(
        Piece,
        ["".join(texts[a:b]) for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)],
        start[firsts].tolist(),
        end[lasts - 1].tolist(),
        *(column[firsts].tolist() for column in (baseline, size, glyphs.em, glyphs.angle)),
        [known[n] for n in styles[firsts].tolist()],
        glyphs.spaced[lasts - 1].tolist(),
        phrases[firsts].tolist(),
        upright[firsts].tolist(),
    )
    return [w for p in pieces if p.text for w in (p.words() if " " in p.text else (p,))]


def _tracking(glyphs: Glyphs, gaps: Array, alike: Array) -> Array:
    """For each gap, how much of it is the spacing between the letters of a spaced-out title."""
    tracking = np.zeros(len(gaps))
    spread = alike & (gaps > 0.04) & (gaps < 1.2)
    edges = np.flatnonzero(np.diff(np.r_[0, spread, 0])).reshape(-1, 2)
    found: list[tuple[int, int, float]] = []
    for first, last in edges[edges[:, 1] - edges[:, 0] >= 3].tolist():
        texts = glyphs.text[first : last + 1].tolist()
        letters = [text for text in texts if text.isalpha() and not CJK.match(text)]
        usual = float(np.percentile(gaps[first:last], 40))
        listed = letters == sorted(letters) and usual > 0.2  # "A B C D" is no word
        in_one_go = glyphs.spaced[max(0, first - 1)] or glyphs.spaced[last] or len(texts) > 5
        if len(letters) > 0.6 * len(texts) and not listed and usual < (0.8 if in_one_go else 0.45):
            tracking[first:last] = usual
            found.append((first, last, usual))
    # Its short words and numbers are spaced as its long words are.
    for first, last, usual in found:
        near = np.arange(max(0, first - 12), min(len(gaps), last + 12))
        level = abs(glyphs.origin[near] - glyphs.origin[first]).min(axis=1) < 0.1
        same = level & (glyphs.size[near] == glyphs.size[first]) & (abs(gaps[near] - usual) < 0.05)
        tracking[near[same]] = usual
    return tracking
