"""Put blanks and fractions into the lines that they interrupt.

The detector breaks a line at them, and loses the signs and stops on either side. So the row is
read again as one strip, with a figure drawn in the place of each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from engines.model import Job
from engines.ocr.decoding import Decoded
from engines.ocr.inline.bands import Bands
from engines.ocr.quads import TextLine
from engines.ocr.recognizer import Recognizer
from engines.ocr.strips import HEIGHT, cut_strip
from spillgate.documents import script
from spillgate.documents.page import Span
from spillgate.result import Array

FIGURE = "8"
REACH = 1.3  # ems, from an insert to the lines that it joins


@dataclass(eq=False)
class Insert:
    box: Array  # in the ink
    level: float  # of the middle of its row
    text: str
    latex: str = ""


@dataclass(eq=False)
class _Row:
    inserts: list[Insert]
    lines: set[int]
    # The strip's stretches from the left: the edges in the ink, and any insert.
    stretches: list[tuple[float, float, Insert | None]] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)


def spliced(
    job: Job, recognizer: Recognizer, image: Array, bands: Bands, inserts: Sequence[Insert]
) -> list[TextLine]:
    """All the page's lines, in no order."""
    fragments = {n for insert in inserts for n in _fragments(bands, insert)}
    fragments |= _shared_fragments(bands, inserts)
    rows = _rows(bands, inserts, fragments)
    strips = [_strip(image, bands, row) for row in rows]
    widths = np.array([strip.shape[1] for strip in strips])
    readings = recognizer.read_each(job, strips.__getitem__, widths)
    used = fragments.union(*(row.lines for row in rows))
    kept = [line for n, line in enumerate(bands.lines) if n not in used]
    return kept + [_line(bands, row, one) for row, one in zip(rows, readings, strict=True)]


def _fragments(bands: Bands, insert: Insert) -> list[int]:
    """The lines that are only parts of it."""
    left, top, right, bottom = insert.box
    levels, em = bands.levels((left + right) / 2), bands.ink.em
    within = (top < levels) & (levels < bottom + 0.1 * em) & (bands.gaps(left, right) < 0)
    return list(np.flatnonzero(within & ~bands.beyond(left, right, 0.7 * em)))


def _shared_fragments(bands: Bands, inserts: Sequence[Insert]) -> set[int]:
    """The lines that are only parts of several, such as the numerators of a sum."""
    ink, taken = bands.ink, np.zeros(len(bands.ink.boxes), bool)
    for insert in inserts:
        taken[ink.within(*insert.box)] = True
    tall = ink.heights > 0.3 * ink.em
    own = ([*marks[tall[marks]]] for marks in (ink.within(*box) for box in bands.boxes))
    return {n for n, marks in enumerate(own) if len(marks) > 1 and taken[marks].all()}


def _rows(bands: Bands, inserts: Sequence[Insert], fragments: set[int]) -> list[_Row]:
    em = bands.ink.em
    rows: list[_Row] = []
    for insert in sorted(inserts, key=lambda one: one.box[0]):
        left, _, right, _ = insert.box
        level = np.abs(bands.levels((left + right) / 2) - insert.level) < 0.5 * em
        near = level & (bands.gaps(left, right) < REACH * em) & (bands.ems < 2.5 * em)
        row = _Row([insert], set(np.flatnonzero(near).tolist()) - fragments)
        for other in [other for other in rows if _meet(other, row, em)]:
            rows.remove(other)
            row = _Row(other.inserts + row.inserts, other.lines | row.lines)
        rows.append(row)
    return rows


def _meet(row: _Row, later: _Row, em: float) -> bool:
    last, first = row.inserts[-1], later.inserts[-1]
    close = abs(last.level - first.level) < 0.4 * em and first.box[0] - last.box[2] < 2 * em
    return close or not row.lines.isdisjoint(later.lines)


def _strip(image: Array, bands: Bands, row: _Row) -> Array:
    """It also sets the row's stretches and their widths."""
    row.inserts.sort(key=lambda one: one.box[0])
    start, end = _ends(bands, row)
    for insert in row.inserts:
        left, right = max(start, insert.box[0] - 1), max(start, insert.box[2] + 1)
        row.stretches += [(start, left, None)] * bool(left - start > 2) + [(left, right, insert)]
        start = right
    row.stretches += [(start, end, None)] * bool(end - start > 2)
    cut = [
        None if insert else cut_strip(image, _outline(bands, row, left, right), 0)
        for left, right, insert in row.stretches
    ]
    seen = np.hstack([one for one in cut if one is not None] or [np.full((1, 1, 3), 255)])
    paper = np.median(seen, axis=(0, 1))
    pen = 0 if paper.mean() > 100 else 255
    figure = (paper + _figure()[..., None] * (pen - paper)).astype(np.uint8)
    pieces = [figure if one is None else one for one in cut]
    row.widths = [piece.shape[1] for piece in pieces]
    return np.hstack(pieces)


@cache
def _figure() -> Array:
    """Each pixel's share of ink."""
    picture = Image.new("L", (HEIGHT * 5 // 8, HEIGHT))
    font = ImageFont.load_default(HEIGHT * 3 // 4)
    ImageDraw.Draw(picture).text((picture.width / 2, HEIGHT / 2), FIGURE, 255, font, "mm")
    return np.asarray(cv2.GaussianBlur(np.asarray(picture), (3, 3), 0)) / 255


def _ends(bands: Bands, row: _Row) -> tuple[float, float]:
    """With the signs and stops that adjoin an insert at either end."""
    ink, em = bands.ink, bands.ink.em
    first, last = row.inserts[0], row.inserts[-1]
    left, right = first.box[0], last.box[2]
    before = ink.within(left - 0.9 * em, first.level - 0.4 * em, left, first.level + 0.4 * em)
    after = ink.within(right, last.level - 0.3 * em, right + 0.7 * em, last.level + 0.6 * em)
    marks = np.concatenate([before, after])
    edges = ink.boxes[marks[ink.heights[marks] < 1.2 * em]][:, ::2] + (-0.2 * em, 0.2 * em)
    edges = np.concatenate([edges, bands.boxes[list(row.lines), ::2], [(left, right)]])
    return float(edges.min()), float(edges.max())


def _outline(bands: Bands, row: _Row, left: float, right: float) -> Array:
    """A stretch of the row on the page, along the line that has most of it."""
    lines = np.array(list(row.lines), int)
    if not len(lines):
        level, half = row.inserts[0].level, 0.62 * bands.ink.em
        return bands.ink.quad_of(np.array([left, level - half, right, level + half]))
    boxes = bands.boxes[lines]
    main = lines[np.argmax(boxes[:, 2] - boxes[:, 0])]
    own = lines[np.argmax(np.minimum(boxes[:, 2], right) - np.maximum(boxes[:, 0], left))]
    # The outline of a scrap beside a fraction takes in some of that.
    own = own if right - left > 6 * bands.ink.em else main
    start, stop, half = bands.levels(left)[own], bands.levels(right)[own], bands.thickness[own] / 2
    points = [
        (left, start - half),
        (right, stop - half),
        (right, stop + half),
        (left, start + half),
    ]
    return bands.ink.to_page(np.array(points))


def _line(bands: Bands, row: _Row, reading: Decoded) -> TextLine:
    edges = np.cumsum([0, *row.widths]) / sum(row.widths)
    # A script that runs leftwards has no places, and so comes in the first stretch.
    places = iter(reading.places or [0.0] * len(reading.text))
    read: list[list[tuple[str, float]]] = [[] for _ in row.stretches]
    n = 0
    for character in reading.text:
        at = np.nan if character.isspace() else next(places)
        if not character.isspace():
            n = min(int(np.searchsorted(edges, at, "right")), len(read)) - 1
        read[n].append((character, np.interp(at, edges[n : n + 2], row.stretches[n][:2])))
    _hand_back(row, read)
    text, last, xs = "", "", []
    formulas: list[Span] = []
    for (left, right, insert), own in zip(row.stretches, read, strict=True):
        words = insert.text if insert else "".join(character for character, _ in own).strip()
        shown = FIGURE if insert and insert.latex else words  # a formula is spaced like a number
        text += " " * _is_spaced(last, shown)
        last = shown or last
        if insert and insert.latex:
            formulas += [{"start": len(text), "end": len(text + words), "latex": insert.latex}]
        text += words
        if insert:
            xs += np.linspace(left, right, len(words.replace(" ", "")) + 2)[1:-1].tolist()
        else:
            xs += [x for character, x in own if not character.isspace()]
    start, end = row.stretches[0][0], row.stretches[-1][1]
    shares = [(x - start) / (end - start) for x in xs]
    confidence = reading.confidence if reading.text else 1.0
    quad = _outline(bands, row, start, end)
    return TextLine(quad, text, confidence, places=shares, formulas=formulas)


def _hand_back(row: _Row, read: list[list[tuple[str, float]]]) -> None:
    """A sign or a stop may be placed a little off, on the figure that it adjoins."""
    is_text = [insert is None for *_, insert in row.stretches]
    for n, own in enumerate(read):
        if not is_text[n] and (at := "".join(c for c, _ in own).find(FIGURE)) >= 0:
            if n and is_text[n - 1]:
                read[n - 1] += own[:at]
            if n + 1 < len(read) and is_text[n + 1]:
                read[n + 1][:0] = own[at + 1 :]


def _is_spaced(before: str, after: str) -> bool:
    """A space keeps a whole number from its fraction, and a word from either."""
    if not (before and after) or script.is_unspaced(before[-1], after[0]):
        return False
    ends = before[-1].isalnum() or before[-1] in "_.,:;?)"
    return ends and (after[0].isalnum() or after[0] == "_" or (before[-1], after[0]) == ("_", "("))
