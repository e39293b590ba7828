"""A page's lines in a frame where text runs to the right and lines go downwards.

Turned, tilted, vertical and right-to-left pages are all brought into it, so that one set of
rules serves them.
"""

import cmath
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import pi

from spillgate.documents import markers, script
from spillgate.documents.page import Line, LineStyle, Span

Box = tuple[float, float, float, float]  # left, top, right, bottom
TYPE_SHARE = 0.8  # of the height of a line that OCR found, which its type takes


@dataclass(slots=True, eq=False)
class Row:
    """A line, or several that stand side by side."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    spans: list[Span] = field(default_factory=list)
    lines: Sequence[int] = ()
    pieces: Sequence["Row"] = ()  # the lines, if there are several
    exact: bool = False  # its type is known, and not guessed from its height
    bold: bool = False
    italic: bool = False
    mono: bool = False
    scale: float = 1.0  # its size over that of the body's type
    block: int = -1
    label: str = "text"  # its block's type
    gapped: bool = False  # its pieces are far apart, as in a form
    full: bool = False  # it ended because there was no more room
    flush: bool = False  # it ends exactly at the margin of justified text

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def is_sideways(self) -> bool:
        return len(self.text) > 3 and self.bottom - self.top > 2 * self.width

    def is_level_with(self, other: "Row") -> bool:
        least = min(self.bottom - self.top, other.bottom - other.top)
        return min(self.bottom, other.bottom) - max(self.top, other.top) > 0.55 * least

    def is_above(self, other: "Row") -> bool:
        """Whether the other is further down in the same column."""
        shared = other.left < self.right + 3 * self.size and self.left < other.right + 3 * self.size
        return shared and self.top + self.bottom < other.top + other.bottom

    def has_size_of(self, other: "Row") -> bool:
        limit = 1.06 if self.exact and other.exact else 1.45
        return self.size <= limit * other.size and other.size <= limit * self.size


@dataclass(frozen=True)
class View:
    """The turn, and perhaps the reflection, that brings a page into the frame."""

    turn: complex = 1
    mirrored: bool = False

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "View":
        sample = lines[:: len(lines) // 24 + 1]
        slopes, tall = [], 0.0
        for line in sample:
            a, b, _, d = _corners(line)
            across, down = abs(b - a), abs(d - a)
            tall += down if down > 1.5 * across else -across if across > 1.5 * down else 0
            slopes.append((b - a, max(across, down)))
        main = sum(edge / abs(edge) * length for edge, length in slopes if edge)
        quarter = (1, 1j, -1, -1j)[round(cmath.phase(main) / (pi / 2)) % 4]
        tilt = _median((cmath.phase(edge / quarter), length) for edge, length in slopes)
        text = "".join(line["text"][:20] for line in sample)
        plain = text.isascii()
        vertical = tall > 0 and not plain and script.is_ideographic(text)
        turn = cmath.rect(1, -tilt) / quarter * (-1j if vertical else 1)
        return cls(turn, not plain and script.runs_leftwards(text))

    def box(self, bbox: Sequence[float]) -> Box:
        if self.turn == 1 and not self.mirrored:
            return bbox[0], bbox[1], bbox[2], bbox[3]
        return self._around(_corners_of(bbox))

    def line(self, line: Line) -> Box:
        return self._around(_corners(line))

    def _around(self, corners: Sequence[complex]) -> Box:
        # The middles of the edges, unlike the corners, hardly move when one line is askew.
        a, b, c, d = corners
        half = self.turn / 2
        a, b, c, d = (a + b) * half, (b + c) * half, (c + d) * half, (d + a) * half
        xs, ys = (a.real, b.real, c.real, d.real), (a.imag, b.imag, c.imag, d.imag)
        if self.mirrored:
            return -max(xs), min(ys), -min(xs), max(ys)
        return min(xs), min(ys), max(xs), max(ys)


def _corners(line: Line) -> list[complex]:
    polygon = line.get("polygon") or ()
    return [complex(x, y) for x, y in polygon] if len(polygon) == 4 else _corners_of(line["bbox"])


def _corners_of(bbox: Sequence[float]) -> list[complex]:
    left, top, right, bottom = bbox
    return [complex(left, top), complex(right, top), complex(right, bottom), complex(left, bottom)]


def _median(weighted: Iterable[tuple[float, float]]) -> float:
    ordered = sorted(weighted)
    rest = sum(weight for _, weight in ordered) / 2
    for value, weight in ordered:
        if (rest := rest - weight) <= 0:
            return value
    return 0.0


def rows_of(lines: Sequence[Line], styles: Sequence[LineStyle | None], view: View) -> list[Row]:
    """A row for each line that has text."""
    rows = []
    for n, line in enumerate(lines):
        text, style = line["text"], styles[n] if n < len(styles) else None
        if not text.strip():
            continue
        left, top, right, bottom = view.box(line["bbox"]) if style else view.line(line)
        thickness = min(bottom - top, right - left) if len(text) > 3 else bottom - top
        size = max(style["size"] if style else TYPE_SHARE * thickness, 0.1)
        row = Row(text, left, top, right, bottom, size, [], (n,), (), style is not None)
        if style and style["spans"]:
            row.spans = style["spans"]
            _note_type(row)
        elif not style:
            row.spans = line.get("formulas") or []
        rows.append(row)
    return rows


def _note_type(row: Row) -> None:
    bold = italic = mono = neutral = 0
    for span in row.spans:
        count = len(row.text[span["start"] : span["end"]].replace(" ", ""))
        bold += count * span.get("bold", False)
        italic += count * span.get("italic", False)
        mono += count * span.get("mono", False)
        if not span.get("bold") and ("latex" in span or "script" in span or "mono" in span):
            neutral += count
    total = len(row.text) - row.text.count(" ")
    row.bold = bold > 0.4 * total and bold + neutral >= 0.9 * total
    row.italic, row.mono = italic >= 0.7 * total, mono >= 0.8 * total


def set_scales(rows: Sequence[Row]) -> None:
    """Compare each row with the type that most of the prose is in."""
    for exact in (True, False):
        own = [row for row in rows if row.exact == exact]
        weights: Counter[float] = Counter()
        for row in own:
            minor = row.mono or row.bold or row.label != "text"
            weights[row.size] += len(row.text) * (1 if minor else 5)
        body = _median(weights.items())
        # Notes and references may outweigh the body. They are never in the larger type.
        larger = [size for size in weights if exact and body < size < 1.35 * body]
        body = max([body, *(size for size in larger if weights[size] > weights.total() / 4)])
        for row in own:
            row.scale = row.size / (body or row.size)


def side_by_side(rows: Sequence[Row]) -> list[Row]:
    """The same text, with the lines that follow one another on one level made one row."""
    levels: list[list[Row]] = []
    for row in rows:
        last = levels[-1][-1] if levels else None
        if last and row.left > last.left and last.is_level_with(row) and _may_adjoin(last, row):
            levels[-1].append(row)
        else:
            levels.append([row])
    return [_merged(level) if len(level) > 1 else level[0] for level in levels]


def _may_adjoin(last: Row, row: Row) -> bool:
    if last.is_sideways or row.is_sideways or row.left < last.right - 2 * row.size:
        return False
    return last.block == row.block or not last.exact or len(last.text) < 6


def _merged(pieces: Sequence[Row]) -> Row:
    first, main = pieces[0], max(pieces, key=lambda piece: len(piece.text))
    row = Row("", first.left, main.top, pieces[-1].right, main.bottom, main.size, pieces=pieces)
    row.exact, row.scale, row.block, row.label = main.exact, main.scale, main.block, main.label
    row.lines = [n for piece in pieces for n in piece.lines]
    last = None
    for piece in pieces:
        if last:
            gap = (piece.left - last.right) / main.size
            initial = len(row.text) == 1 and row.text.isupper() and last.size > 1.8 * piece.size
            close = gap < 0.5 and script.is_unspaced(last.text[-1], piece.text[0])
            row.text += "" if initial or close else " "
            opening = row.text + "X"
            hung = last is first and len(last.text) < 10 and gap < 6
            hung = hung and bool(markers.item(opening) or markers.section(opening))
            row.gapped |= gap > 2.5 and not hung
        row.spans += shifted(piece.spans, len(row.text))
        row.text += piece.text
        last = piece
    _note_type(row)
    return row


def shifted(spans: Iterable[Span], by: int) -> list[Span]:
    return [
        {**span, "start": max(0, span["start"] + by), "end": span["end"] + by}
        for span in spans
        if span["end"] + by > 0
    ]
