"""Correct the layout model's areas where the page plainly shows that they are wrong."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engines.model import Job
from engines.ocr.quads import TextLine, bounds, quads_of, sides
from engines.ocr.reader import Reading, Upright
from engines.ocr.recognizer import Recognizer
from engines.structure.areas import Area, covered
from engines.structure.geometry.grids import Grids, area_of
from engines.structure.geometry.scan import Scan
from engines.structure.geometry.words import WORD
from engines.structure.tables import TableReader
from spillgate.documents import script
from spillgate.result import Array

LONG = 8  # in its own heights, a line that could be one of a paragraph
FULL = 0.3  # the share of a figure that text must cover, for there to be no room for a picture
DRAWN = 0.05  # the share of ink that shows a drawing
_PLAIN_WORD = re.compile("[^\\W\\d_]{3,}")
_CHOICE = re.compile("[A-H][.．、]")


def overrule(
    job: Job,
    page: Upright,
    areas: Sequence[Area],
    reading: Reading,
    recognizer: Recognizer,
    model: TableReader | None,
) -> tuple[list[Area], Reading]:
    """The areas, in which each table has its lines, and the reading with any that they added.

    The lines of an area that is dropped become paragraphs, like any that the model missed.
    """
    if not reading.lines:
        return list(areas), reading
    scan = Scan(page, reading.lines)
    found = Grids(scan, areas, reading.vertical).find(job, recognizer, model)
    tables = [area_of(scan, table) for table in found]
    held = {line for table in tables for line in table.lines}
    boxes, kept = bounds(quads_of(scan.lines)), []
    for area in areas:
        lines = [scan.lines[n] for n in np.flatnonzero(covered(boxes, area.box) >= 0.5)]
        own = [line for line in lines if line not in held]
        if over := [table for table in tables if _gives_way(area, table, own)]:
            kept += [table for table in over if table not in kept]
        elif area.content is not None or not _is_text(area, lines, scan):
            kept.append(_without_prose(area, own) if area.type == "figure" else area)
    for table in tables:
        if table not in kept:
            above = [n for n, area in enumerate(kept) if _is_over(area.box, table.box)]
            kept.insert(max(above, key=lambda n: kept[n].box[3], default=-1) + 1, table)
    read = bounds(quads_of(list(held - set(reading.lines))))
    unread = [q for q in reading.unread if not (covered(bounds(q), read) > 0.5).any()]
    return kept, replace(reading, lines=scan.lines, unread=unread)


def _gives_way(area: Area, table: Area, rest: Sequence[TextLine]) -> bool:
    """`rest` are the area's lines that no table took."""
    inside, around = covered(area.box, table.box), covered(table.box, area.box)
    if area.type == "seal" or (area.type == "figure" and inside > 0.8 and around < 0.5):
        return False  # stamped on the table, or set in one of its cells
    if area.type == "figure":
        return bool(inside > 0.6)
    if area.content is not None and rest:
        return False
    return bool(max(inside, around) > 0.5 and (area.type in ("table", "formula") or inside > 0.5))


def _is_over(box: Array, other: Array) -> bool:
    return bool(box[1] < other[1] and box[0] < other[2] and other[0] < box[2])


def _is_text(area: Area, lines: Sequence[TextLine], scan: Scan) -> bool:
    if area.type == "table":
        return True  # no grid, sure or guessed, was found in it
    if area.type not in ("figure", "formula") or not lines:
        return False
    prose = sum(len(line.text) for line in lines if _is_prose(line))
    mostly_prose = prose > 0.6 * sum(len(line.text) for line in lines)
    if area.type == "formula":
        return mostly_prose or _is_worded(lines) or any(_CHOICE.match(one.text) for one in lines)
    written = np.prod(sides(quads_of(lines)), axis=0).sum()
    if mostly_prose and len(lines) > 2 and written > FULL * area.size:
        return True
    return area.label != "chart" and _is_sheet(area, lines, scan, mostly_prose)


def _is_sheet(figure: Area, lines: Sequence[TextLine], scan: Scan, is_prose: bool) -> bool:
    """Whether it is a form or a receipt, perhaps with the desk that it was photographed on."""
    boxes, em = scan.picture.boxes_of(quads_of(lines)), scan.picture.em
    hull = bounds(boxes.reshape(-1, 2))
    # Its rows start at one margin, which a diagram's labels do not.
    flush = (boxes[:, 0] < hull[0] + 1.5 * em).sum()
    worded = sum(bool(WORD.search(line.text)) for line in lines)
    if flush < max(3, len(lines) / 5) or 3 * worded < len(lines):
        return False
    if covered(scan.box_of(figure.box), hull) < FULL or covered(hull, boxes).sum() < FULL / 3:
        return False
    return is_prose or scan.marks(hull).drawn_share() < DRAWN


def _is_prose(line: TextLine) -> bool:
    thickness, length = sorted(sides(line.quad))
    if script.is_ideographic(line.text):
        return sum(map(str.isalpha, line.text)) >= LONG
    return length > LONG * thickness and len(_plain_words(line.text)) > 3


def _is_worded(lines: Sequence[TextLine]) -> bool:
    """Whether they have words and no relation, as labels have."""
    text = " ".join(line.text for line in lines)
    worded = sum(map(len, WORD.findall(text)))
    return worded > 0.6 * sum(map(str.isalpha, text)) and not set(text) & set("=<>≤≥≈→")


def _plain_words(text: str) -> list[str]:
    words = (word.strip(".,:;?!()\"'") for word in text.split())
    return [word for word in words if _PLAIN_WORD.fullmatch(word)]


def _without_prose(figure: Area, lines: Sequence[TextLine]) -> Area:
    """A figure less the lines of the paragraph above or below it, which it took in."""
    left, top, right, bottom = figure.box
    boxes = bounds(quads_of(lines))
    wide = [
        _is_prose(one) and box[2] - box[0] > 0.8 * (right - left)
        for one, box in zip(lines, boxes, strict=True)
    ]
    prose = boxes[np.array(wide, bool)]
    for _, above, _, below in prose[np.argsort(prose[:, 1])]:
        top = max(top, below) if above - top < below - above else top
    for _, above, _, below in prose[np.argsort(-prose[:, 3])]:
        bottom = min(bottom, above) if bottom - below < below - above else bottom
    if bottom - top > (figure.box[3] - figure.box[1]) / 2:
        figure.box = np.array([left, top, right, bottom])
    return figure
