"""Undoing what a typesetter did to glyphs: spaces, doubles, accents, columns and curves."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from engines.pdf.layer.characters import ACCENTS, CJK, RIGHT_TO_LEFT, with_mark
from engines.pdf.layer.fonts import Font
from engines.pdf.layer.glyphs import ASCENT, DESCENT, Glyphs, TextPage
from engines.pdf.layer.listings import set_in_columns
from spillgate.result import Array

_NEIGHBOURS = np.array([-1, 1, -2, 2, -3, 3])
_MAX_SEARCHES = 300  # of the whole page, for an accent's letter


def tidy(glyphs: Glyphs, text: TextPage) -> Glyphs:
    soft = glyphs.text == "\xad"
    glyphs.text[soft] = np.where(glyphs.advance[soft] > 0.15 * glyphs.em[soft], "-", "")
    glyphs = _without_doubles(_without_spaces(glyphs[glyphs.text != ""]))
    glyphs = _with_accents(glyphs, text)
    _lower_large_symbols(glyphs, text)
    _straighten_curves(glyphs)
    _find_monospace(glyphs, text.fonts)
    set_in_columns(glyphs)
    return glyphs


def turn_columns(glyphs: Glyphs) -> Array:
    """Makes upright CJK glyphs that follow one another downwards read that way, and says which."""
    cjk = glyphs.whose_text(CJK.match)
    if cjk.sum() < 2:
        return np.zeros(len(glyphs), bool)
    (along, down), size = glyphs.steps(), np.maximum(glyphs.size[:-1], glyphs.size[1:])
    alike = glyphs.angle[:-1] == glyphs.angle[1:]
    below = alike & (cjk[:-1] | cjk[1:]) & (abs(along) < 0.35 * size)
    below &= (down > 0.4 * size) & (down < 1.6 * size)
    beside = alike & (abs(down) < 0.2 * size) & (abs(along) < 1.3 * size)
    free = ~(np.r_[beside, False] | np.r_[False, beside])
    below &= free[:-1] & free[1:]
    column = np.cumsum(np.r_[True, ~below])
    turned = np.bincount(column, cjk)[column] >= 3
    if turned.sum() > cjk.sum() / 2:
        turned |= free & (cjk | (np.bincount(column)[column] > 1))
    forward = glyphs.forward()[turned]
    size = glyphs.size[turned, None]
    middle = np.where(cjk[turned, None], size, glyphs.advance[turned, None]) / 2
    up = forward[:, ::-1] * (1, -1)
    glyphs.origin[turned] += (
        forward * (middle - (0.5 - DESCENT) * size) + up * (ASCENT + 0.06) * size
    )
    glyphs.angle[turned] = (glyphs.angle[turned] + 90) % 360
    glyphs.advance[turned] = glyphs.em[turned] = glyphs.size[turned]
    return np.asarray(turned)


def _without_spaces(glyphs: Glyphs) -> Glyphs:
    """Each marks the glyph on its left, which in right-to-left text is the next one."""
    space = glyphs.text == " "
    along, down = glyphs.steps()
    near = (abs(down) < 0.5 * glyphs.size[1:]) & (abs(along) < 3 * glyphs.size[1:])
    # pdfium's order is unsure around right-to-left letters, so there the two must touch.
    slack = np.where(glyphs.whose_text(RIGHT_TO_LEFT.search), 0.15, 3) * glyphs.em
    follows = (along > 0) & (along - glyphs.advance[:-1] < slack[:-1])
    precedes = (along < 0) & (abs(along + glyphs.advance[1:]) < 0.15 * glyphs.em[1:])
    glyphs.spaced[:-1] |= space[1:] & near & follows
    glyphs.spaced[1:] |= space[:-1] & near & precedes
    return glyphs[~space]


def _without_doubles(glyphs: Glyphs) -> Glyphs:
    """Fake bold and shadows draw a glyph again, nearly in its place. The last one is kept."""
    if len(glyphs) < 2:
        return glyphs
    (cos, sin), (x, y) = glyphs.forward().T, glyphs.origin.T
    along, down, size = x * cos + y * sin, y * cos - x * sin, glyphs.size
    kind = glyphs.code * 3600 + (glyphs.angle * 10).astype(int)
    order = np.lexsort((down, kind))
    apart = (np.diff(kind[order]) != 0) | (np.diff(down[order]) > 0.2 * size[order][1:])
    line = np.empty(len(glyphs), int)
    line[order] = np.cumsum(np.r_[0, apart])
    order = np.lexsort((along, line))
    a, b = order[:-1], order[1:]
    same = (line[a] == line[b]) & (abs(size[a] - size[b]) < 0.1 * size[a])
    same &= along[b] - along[a] < np.minimum(0.2 * size[a], 0.6 * glyphs.advance[a])
    same &= abs(down[a] - down[b]) < 0.2 * size[a]
    if not same.any():
        return glyphs
    return glyphs[np.sort(np.maximum.reduceat(order, np.flatnonzero(np.r_[True, ~same])))]


def _is_mark(text: str) -> bool:
    return text in ACCENTS or all(unicodedata.category(c) == "Mn" for c in text)


def _stands_above(mark: str) -> bool:
    return mark in ACCENTS and mark not in "¸˛¯"  # TeX also puts a bar under a letter


def _with_accents(glyphs: Glyphs, text: TextPage) -> Glyphs:
    """Joins accents and combining marks to the letters that they stand over."""
    marks = glyphs.whose_text(_is_mark)
    if not marks.any():
        return glyphs
    rows, forward = np.flatnonzero(marks), glyphs.forward()
    ink = text.ink(glyphs[rows])
    middles = (ink[:, :2] + ink[:, 2:]) / 2

    lowest = np.where(glyphs[rows].whose_text(_stands_above), 0.3, -0.45)

    def misfit(mark: Array, bases: Array) -> Array:
        """How far a mark is from each base's middle: under 1 if it is over that base."""
        x, y = np.moveaxis(middles[mark] - glyphs.origin[bases], -1, 0)
        cos, sin = np.moveaxis(forward[bases], -1, 0)
        off = abs(2 * (x * cos + y * sin) / glyphs.advance[bases].clip(1e-6) - 1)
        height = (x * sin - y * cos) / glyphs.size[bases]
        return np.where(marks[bases] | (height < lowest[mark]) | (height > 1.15), np.inf, off)

    near = (rows[:, None] + _NEIGHBOURS).clip(0, len(glyphs) - 1)
    misfits = misfit(np.arange(len(rows))[:, None], near)
    kept, searches = np.ones(len(glyphs), bool), 0
    for n, row in enumerate(rows.tolist()):
        mark, base, best = glyphs.text[row], near[n, misfits[n].argmin()], misfits[n].min()
        spacing = mark in ACCENTS
        if best > 0.9 and mark not in "^~`" and (searches := searches + 1) <= _MAX_SEARCHES:
            everywhere = misfit(np.array(n), np.arange(len(glyphs)))
            base, best = everywhere.argmin(), everywhere.min()
        in_order = "\u0900" <= mark < "\u2000"  # Indic and Thai marks follow their letter
        if not spacing and (in_order or best > 0.9):
            side = 1 if RIGHT_TO_LEFT.match(mark) and misfits[n, 1] < misfits[n, 0] else -1
            base, best = row + side, 0
            while 0 <= base < len(glyphs) and marks[base] and abs(base - row) < 4:
                base += side
            if not 0 <= base < len(glyphs) or marks[base]:
                continue
        if best <= 0.9 and (not spacing or glyphs.text[base].isalpha()):
            glyphs.text[base] = with_mark(glyphs.text[base], ACCENTS.get(mark, mark))
            glyphs.spaced[base] |= glyphs.spaced[row]
            kept[row] = False
    return glyphs[kept]


def _lower_large_symbols(glyphs: Glyphs, text: TextPage) -> None:
    """TeX hangs roots, sums and tall brackets from their origin, which is thus no baseline."""
    math = np.array([font.math for font in text.fonts], bool)[glyphs.font]
    rows = np.flatnonzero(math & (glyphs.angle == 0))
    _, top, _, bottom = text.ink(glyphs[rows]).T
    y, size = glyphs.origin[rows, 1], glyphs.size[rows]
    hung = (y - top < 0.15 * size) & (bottom - y > 0.5 * size)
    glyphs.origin[rows[hung], 1] = ((top + bottom) / 2 + 0.25 * size)[hung]


def _straighten_curves(glyphs: Glyphs) -> None:
    """Text along a curve, as on a seal, is laid along its chord so that it stays one run."""
    if len(glyphs) < 3:
        return
    along, down = glyphs.steps()
    turn, size = abs((np.diff(glyphs.angle) + 180) % 360 - 180), glyphs.size[1:]
    bends = (turn > 0) & (turn < 40) & (abs(down) < 0.6 * size) & (along > 0) & (along < 2 * size)
    edges = np.flatnonzero(np.diff(np.r_[0, bends, 0])).reshape(-1, 2)
    for first, last in edges[edges[:, 1] - edges[:, 0] >= 2].tolist():
        rows = slice(first, last + 1)
        chord = glyphs.origin[last] - glyphs.origin[first]
        travelled = np.r_[0, np.cumsum(np.hypot(along[first:last], down[first:last]))]
        angle = round(float(np.degrees(np.arctan2(chord[1], chord[0]))), 1) % 360
        way = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        offsets = np.outer(travelled - travelled.mean(), way)
        glyphs.origin[rows], glyphs.angle[rows] = glyphs.origin[rows].mean(axis=0) + offsets, angle


def _find_monospace(glyphs: Glyphs, fonts: Sequence[Font]) -> None:
    """A font whose narrow letters are as wide as its others is monospaced, whatever its name."""
    narrow = np.isin(glyphs.code, [*b"iljtfrI"]) & glyphs.mapped
    wide = np.isin(glyphs.code, [*b"mwnoaeduMWNOAD"]) & glyphs.mapped
    widths, count = glyphs.advance / glyphs.em, len(fonts)
    tallies = [np.bincount(glyphs.font[kind], minlength=count) for kind in (narrow, wide)]
    means = [
        np.bincount(glyphs.font[kind], widths[kind], count) / tally.clip(1)
        for kind, tally in zip((narrow, wide), tallies, strict=True)
    ]
    even = (np.minimum(*tallies) >= 2) & (abs(means[0] - means[1]) < 0.02) & (means[0] > 0.51)
    for font, is_even in zip(fonts, even.tolist(), strict=True):
        font.mono |= is_even and not (font.cjk or font.math or font.icons)
    glyphs.mono = np.array([font.mono for font in fonts], bool)[glyphs.font]
