"""Pieces that read the same way, into lines, by where they stand."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from engines.pdf.layer.pieces import Piece

WIDEST_GAP = 4.0  # ems; whether a narrower one ends a run depends on its surroundings
SMALLER = 0.88  # of its line's size, for a superscript or a subscript
_BAND = 6.0  # points
_MAX_OPEN = 12  # lines in a band that a piece may go on


@dataclass(slots=True, eq=False)
class _Line:
    pieces: list[Piece]
    main: Piece  # the last one that is not a script
    end: float


def find_lines(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Each from left to right. It sweeps across the page, and gives each piece its best line."""
    lines: list[_Line] = []
    bands: defaultdict[int, list[_Line]] = defaultdict(list)
    phrases: dict[int, _Line] = {}
    for piece in sorted(pieces, key=lambda piece: piece.start):
        line = phrases.get(piece.phrase)
        if not (line and line.main.phrase == piece.phrase and piece.size < 1.5 * line.main.size):
            line = _best_line(piece, bands)
        band = int(piece.baseline // _BAND)
        if line is None:
            lines.append(line := _Line([], piece, piece.end))
        if line.main is piece or not _is_script(piece, line.main):
            if line.main is piece or band != line.main.baseline // _BAND:
                bands[band].append(line)
            line.main = piece
        line.pieces.append(piece)
        line.end = max(line.end, piece.end)
        if piece.phrase >= 0:
            phrases[piece.phrase] = line
    return _with_drop_caps([_scripts_in_turn(line.pieces) for line in lines])


def _is_script(piece: Piece, main: Piece) -> bool:
    return (
        piece.size < SMALLER * main.size and abs(piece.baseline - main.baseline) > 0.08 * main.size
    )


def _best_line(piece: Piece, bands: dict[int, list[_Line]]) -> _Line | None:
    best, least = None, math.inf
    reach = min(max(piece.size, _BAND), 10 * _BAND)
    for band in range(
        int((piece.baseline - reach) // _BAND), int((piece.baseline + reach) // _BAND) + 1
    ):
        for line in bands.get(band, [])[-_MAX_OPEN:]:
            if (cost := _cost(line, piece)) < least:
                best, least = line, cost
    return best


def _cost(line: _Line, piece: Piece) -> float:
    main, last = line.main, line.pieces[-1]
    small, large = (main, piece) if main.size < piece.size else (piece, main)
    gap = (piece.start - line.end) / large.size
    rise = (large.baseline - small.baseline) / large.size
    if gap > WIDEST_GAP or abs(rise) > 0.65:
        return math.inf
    if large.size > 1.9 * small.size and len(large.text) <= 2 and large is main and rise < 0.2:
        return math.inf if large.text[-1].isalpha() else gap  # perhaps a drop cap
    if small.size < SMALLER * large.size and abs(rise) > 0.08:
        # Ruby and labels are far smaller than a script, or far longer.
        is_marker = small is main and len(line.pieces) <= 2 and len(main.text) <= 4
        fits = (
            rise > -0.4
            and -3 < gap < (0.7 if is_marker else 0.35)
            and small.size > 0.4 * large.size
        )
        fits &= gap > -0.4 or last is not main or len(piece.text) < 3
    else:
        overlaps = main.end - piece.start > 0.5 * large.size and len(piece.text) > 1
        slack = 0.4 if gap < 0 and len(piece.text) == 1 else 0.3  # as the E of TeX is lowered
        fits = abs(rise) < (slack if gap < 0.7 else 0.15) and not overlaps
        fits |= len(main.text) == 1 and -0.3 < gap < 0 and abs(rise) < 0.4
    return abs(gap) + 2 * abs(rise) if fits else math.inf


def _scripts_in_turn(pieces: list[Piece]) -> list[Piece]:
    """A superscript over a subscript would otherwise have its pieces among the other's."""
    ordered: list[Piece] = []
    stacked: list[Piece] = []
    for piece in pieces:
        if ordered and _is_script(piece, ordered[-1]):
            stacked.append(piece)
            continue
        if stacked:
            ordered += _unstacked(stacked, ordered[-1].baseline)
            stacked = []
        ordered.append(piece)
    return ordered + _unstacked(stacked, ordered[-1].baseline)


def _unstacked(scripts: list[Piece], baseline: float) -> list[Piece]:
    if any(b.start < a.end - 0.2 * a.size for a, b in pairwise(scripts)):
        return sorted(scripts, key=lambda piece: piece.baseline > baseline)
    return scripts


def _with_drop_caps(lines: list[list[Piece]]) -> list[list[Piece]]:
    """A large letter alone starts the highest of the lines that begin beside it."""
    caps = [line for line in lines if len(line) == 1 and len(line[0].text) <= 2]
    for line in sorted(caps, key=lambda line: -line[0].size)[:8]:
        cap = line[0]
        beside = [
            other
            for other in lines
            if other
            and cap.size > 1.9 * other[0].size
            and -0.3 * cap.size < other[0].start - cap.end < 1.5 * other[0].size
            and -0.3 * other[0].size < cap.baseline - other[0].baseline < 0.75 * cap.size
        ]
        if beside and len(line) == 1 and cap.text[-1].isalpha():
            first = min(beside, key=lambda other: other[0].baseline)
            first.insert(0, replace(first[0], text=cap.text, start=cap.start, end=first[0].start))
            first[0].spaced = False
            line.clear()
    return [line for line in lines if line]
