"""Keep a form's or a receipt's label with its value, whatever areas the layout model drew."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from math import inf

from engines.ocr import order
from engines.ocr.order.boxes import Box, Boxes, em_of, hull
from engines.ocr.quads import TextLine
from engines.ocr.reader import Reading
from engines.structure.areas import Area, around

# In ems.
LABEL = 16  # the longest
APART = 2  # a gap that parts a label from its value, and not one word from the next

COLONS = ":", "："


def with_whole_rows(areas: Sequence[Area], reading: Reading) -> list[Area]:
    """Of areas that are in order and have their lines, those with each field in one of its own.

    The order of the lines has already told rows from columns: a value follows its label.
    """
    if reading.vertical or not reading.lines:
        return list(areas)
    homes = {line: area for area in areas if _is_plain(area) for line in area.lines}
    boxes = order.boxes_of(reading.lines, vertical=False)
    em = em_of(boxes)
    rows: list[list[Box]] = []
    for box in (box for box in boxes if reading.lines[box.line] in homes):
        if rows and _is_beside(rows[-1][-1], box):
            rows[-1].append(box)
        else:
            rows.append([box])
    fields: dict[TextLine, Area] = {}
    for pair in _stacked(rows, reading.lines, em):
        fields |= dict.fromkeys(pair, around(pair))
    for row in rows:
        if (lines := [reading.lines[box.line] for box in row])[0] in fields:
            continue
        own = {homes[line] for line in lines}
        if len(row) < 2 or (len(own) == 1 and row[1].left - row[0].right <= APART * em):
            continue
        labels = [
            line for line, box in zip(lines[:-1], row, strict=False) if box.width <= LABEL * em
        ]
        marked = any(label.text.endswith(COLONS) for label in labels)
        if marked or (lines[0] in labels and any(area.type == "text" for area in own)):
            fields |= dict.fromkeys(lines, around(lines))
    rank = {line: n for n, line in enumerate(reading.lines)}
    whole: list[Area] = []
    pending: list[Area] = []  # the parts of neighbouring areas that share rows
    for area in areas:
        if any(line in fields for line in area.lines):
            for field, run in groupby(area.lines, fields.get):
                pending.append(field or around(list(run), area.label))
            continue
        whole += [*sorted(dict.fromkeys(pending), key=lambda a: rank[a.lines[0]]), area]
        pending = []
    whole += sorted(dict.fromkeys(pending), key=lambda a: rank[a.lines[0]])
    return list(dict.fromkeys(whole))


def _stacked(rows: Sequence[Boxes], lines: Sequence[TextLine], em: float) -> list[list[TextLine]]:
    """The fields of rows whose labels stand over their values, in smaller type or with colons."""
    levels = [-inf, *(hull(row).middle for row in rows), inf]
    steps = [abs(below - above) for above, below in pairwise(levels)]
    found: list[tuple[Box, Box | None]] = []
    for n, (labels, values) in enumerate(pairwise(rows)):
        texts = [lines[box.line].text for box in labels]
        if len(labels) < 2 or any(map(str.isdigit, "".join(texts))):
            continue
        if steps[n + 1] > min(3 * em, 0.85 * steps[n], 0.85 * steps[n + 2]):
            continue
        under = [next((v for v in values if abs(v.left - box.left) < em), None) for box in labels]
        filled = set(under) - {None} == set(values)
        if filled and not any(lines[box.line].text.endswith(COLONS) for box in values):
            found += zip(labels, under, strict=True)
    smaller = sum(value.height - label.height - 0.1 * em for label, value in found if value) > 0
    if not smaller and not all(lines[label.line].text.endswith(COLONS) for label, _ in found):
        return []
    return [[lines[box.line] for box in pair if box] for pair in found]


def _is_plain(area: Area) -> bool:
    return area.content is None and area.type in ("text", "title", "caption", "header", "footer")


def _is_beside(last: Box, box: Box) -> bool:
    level = abs(box.middle - last.middle) < max(last.height, box.height) / 2
    return level and box.left > last.right - last.height and box.line == last.line + 1
