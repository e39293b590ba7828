"""Find the formulas in a line of prose, and the rows that are one formula."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from engines import symbols
from engines.pdf.assembly.formulas.latex import PIECE, Doubtful, Folded, latex
from engines.pdf.assembly.lines import TypedLine, hull
from engines.pdf.assembly.rows import Row
from engines.pdf.layer.content import Rect, Word
from engines.structure.areas import Area

_SIGNS = {*symbols.RELATIONS, *symbols.OPERATORS}
_NEUTRAL = {*_SIGNS, *symbols.OPENING, *symbols.CLOSING, *symbols.FUNCTIONS, *symbols.ACCENTS}
_NEUTRAL |= {*symbols.COMBINING, *"|!,:;ΓΔ∆ΘΛΞΠΣΦΨΩ\u2126"}
_PIECE = re.compile(rf"\S[\u0300-\u036f\u20d7]+|{PIECE.pattern}", re.DOTALL)
_NUMBER = re.compile(r"\(((?:[A-Z]\.?)?\d{1,3}(?:[.-]\d{1,3})*[a-z]?)\)")


class Formula(NamedTuple):
    start: int
    end: int
    latex: str


class _Piece(NamedTuple):
    start: int  # in the line's text
    word: Word


def inline(words: Sequence[Word]) -> list[Formula]:
    """A lone symbol or a number reads as well in plain text, and is left so."""
    if not any(word.math for word in words):
        return []
    found = []
    for stretch in _stretches(list(_pieces(words))):
        own = [piece.word for piece in stretch]
        whole = not (own[0].script or _depths(own)[-1])
        if whole and _has_structure(own) and (written := _written(own)):
            found.append(Formula(stretch[0].start, stretch[-1].start + len(own[-1].text), written))
    return found


def with_displayed(items: Sequence[Row | Area]) -> list[Row | Area]:
    """The same, with an area in the place of each row that is a formula set apart."""
    rows = {
        n: [line for line in item if isinstance(line, TypedLine) and line.is_level]
        for n, item in enumerate(items)
        if isinstance(item, list)
    }
    found = list(items)
    for n, row in rows.items():
        if row == items[n] and any(word.math for line in row for word in line.words):
            near = [
                hull(line.box for line in rows[at]) if rows.get(at) else None
                for at in (n - 1, n + 1)
            ]
            if written := _displayed(row, *near):
                box = np.array(hull(line.box for line in row)) + 0.15 * row[0].size * np.array(
                    [-1, -1, 1, 1]
                )
                found[n] = Area("formula", box, list(row), written, [written])
    return found


def _displayed(row: Sequence[TypedLine], before: Rect | None, after: Rect | None) -> str | None:
    words, number = [word for line in row for word in line.words], None
    em, (left, top, right, bottom) = row[0].size, hull(line.box for line in row)
    for at, beside in ((-1, -2), (0, 1)) if len(words) > 2 else ():
        white = max(
            words[at].box[0] - words[beside].box[2], words[beside].box[0] - words[at].box[2]
        )
        if white > 0.45 * em and (number := _NUMBER.fullmatch(words[at].text)):
            del words[at]
            break
    pieces = [piece.word for piece in _pieces(words)]
    prose = [
        word
        for word, following in zip(pieces, [*pieces[1:], None], strict=True)
        if len(word.text) > 1
        and not (_is_mathematical(word) or word.script)
        and (following is None or (following.spaced and following.text not in _SIGNS))
    ]
    variables = sum(word.math for word in pieces)
    if len(prose) > min(variables / 4, 2) or pieces[0] in prose or not _has_structure(pieces):
        return None
    if (
        words[-1].text[-1] in symbols.RELATIONS
        or _depths(pieces)[-1]
        or words[0].text.endswith(".")
    ):
        return None
    for other in filter(None, (before, after)):
        if other[0] < right and left < other[2]:
            white = max(other[1] - bottom, top - other[3])
            in_paragraph = other is before and white < 0.45 * em and left < other[0] + em / 2
            if white < -0.45 * em or (in_paragraph and not number and other[2] > right + em):
                return None  # a row of a matrix, or the end of a sentence
    written = _written(words)
    return f"{written} \\tag{{{number[1]}}}" if written and number else written


def _written(words: Sequence[Word]) -> str | None:
    try:
        return latex(words)
    except Doubtful:
        return None


def _pieces(words: Sequence[Word]) -> Iterator[_Piece]:
    """Words are divided, since a bracket or a comma may be in one with prose."""
    start = 0
    for n, word in enumerate(words):
        start += bool(n and word.spaced)
        texts = [word.text] if isinstance(word, Folded) else _PIECE.findall(word.text)
        for at, text in enumerate(texts):
            part = (
                word if len(texts) == 1 else replace(word, text=text, spaced=word.spaced and not at)
            )
            yield _Piece(start, part)
            start += len(text)


def _is_mathematical(word: Word) -> bool:
    if word.math:
        return word.text not in "•†‡§¶"
    lone = len(word.text) == 1 and word.text.isalpha() and (word.bold or word.italic)
    return not word.mono and (word.text in _NEUTRAL or word.text[0].isdecimal() or lone)


def _stretches(pieces: Sequence[_Piece]) -> Iterator[list[_Piece]]:
    marked, inside = [], False
    for last, piece in pairwise([pieces[0], *pieces]):
        word = piece.word
        # A script belongs to what precedes it, unless that is a stop: then it marks a note.
        follows = inside and (bool(last.word.script) or last.word.text not in ".,;:")
        inside = follows if word.script else _is_mathematical(word)
        marked.append((inside, piece))
    for inside, group in groupby(marked, lambda pair: pair[0]):
        if inside:
            yield from filter(None, map(_trimmed, _phrases([piece for _, piece in group])))


def _phrases(stretch: list[_Piece]) -> Iterator[list[_Piece]]:
    """Divided at the spaces that no sign or bracket bridges, where prose type is on one side."""
    depths, start = _depths([piece.word for piece in stretch]), 0
    for n, (last, piece) in enumerate(pairwise(one.word for one in stretch), 1):
        bridged = {last.text, piece.text} & (_SIGNS | symbols.FUNCTIONS) or depths[n - 1] > 0
        both = (last.math or last.script) and piece.math
        if piece.spaced and not (bridged or both or piece.script):
            yield stretch[start:n]
            start = n
    yield stretch[start:]


def _trimmed(stretch: list[_Piece]) -> list[_Piece]:
    """Less the sentence's own punctuation and brackets."""
    while stretch:
        first, last = stretch[0].word, stretch[-1].word
        depths = _depths([piece.word for piece in stretch])
        if last.text in {*".,;:", *symbols.OPENING} or (
            last.text in symbols.CLOSING and depths[-1] < 0
        ):
            stretch = stretch[:-1]
        elif first.text in {*".,;:!", *symbols.CLOSING} or (
            first.text in symbols.OPENING and min(depths) > 0
        ):
            stretch = stretch[1:]
        else:
            break
    return stretch


def _depths(words: Sequence[Word]) -> list[int]:
    """How many brackets are open after each."""
    steps = [(word.text in symbols.OPENING) - (word.text in symbols.CLOSING) for word in words]
    return np.cumsum(steps).tolist()  # type: ignore[no-any-return]


def _has_structure(words: Sequence[Word]) -> bool:
    if any(isinstance(word, Folded) and "{" in word.latex[2:] for word in words):
        return True
    variable = any(word.math and word.text[0].isalpha() and not word.script for word in words)
    marked = any(word.script or word.text in symbols.FUNCTIONS for word in words)
    return variable and (marked or any(word.text in _SIGNS for word in words[1:-1]))
