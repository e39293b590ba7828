"""Put a page's lines and objects in reading order, and mend the lines that gaps have broken."""

import re
from collections.abc import Sequence
from dataclasses import replace

from engines.ocr import order
from engines.ocr.quads import TextLine, bounds
from engines.pdf.assembly.lines import SPACE, TypedLine, gap, of_words
from engines.structure.areas import Area

Row = list[TextLine]

NEAR, HANGING = 2.0, 4.5  # in ems, the widest gap within a line, and that after a list's marker
_MARKER = re.compile(r"[^\w\s]|[(\[]?(\d{1,3}(\.\d{1,2})*|[A-Za-z]|[ivx]{2,4})[.)\]]?")


def in_order(
    lines: Sequence[TextLine], objects: Sequence[Area], vertical: bool
) -> list[Row | Area]:
    items: list[Row | Area] = []
    for found in order.rows_around(lines, [area.box for area in objects], vertical):
        if found[0] >= len(lines):
            items.append(objects[found[0] - len(lines)])
            continue
        row = [lines[n] for n in found]
        # The order may take a wide space for a gutter, if the lines above it are short.
        if items and isinstance(last := items[-1], list) and _is_space(last[-1], row[0]):
            row = last + row
            items.pop()
        items += _without_aside(_mended(row))
    return items


def _without_aside(row: Row) -> list[Row | Area]:
    """Small type at a distance from a title, such as a date, is no part of it."""
    if len(row) == 2 and isinstance(title := row[0], TypedLine):
        aside = row[1]
        if isinstance(aside, TypedLine) and title.size > 1.3 * aside.size and ":" not in title.text:
            return [[title], Area("text", bounds(aside.quad), [aside])]
    return [row]


def _mended(row: Row) -> Row:
    """Once it is known to be no gutter, a gap is a justified space or follows a number."""
    mended = row[:1]
    for line in row[1:]:
        last = mended[-1]
        if isinstance(last, TypedLine) and isinstance(line, TypedLine) and _goes_on(last, line):
            first = replace(line.words[0], spaced=gap(last.box, line.box) > SPACE * line.size)
            mended[-1] = of_words([*last.words, first, *line.words[1:]])
        else:
            mended.append(line)
    return mended


def _is_space(last: TextLine, line: TextLine) -> bool:
    if not (isinstance(last, TypedLine) and isinstance(line, TypedLine)):
        return False
    return _goes_on(last, line) and 0 < gap(last.box, line.box) < line.size


def _goes_on(last: TypedLine, line: TypedLine) -> bool:
    em = max(last.size, line.size)
    reach = HANGING if _MARKER.fullmatch(last.text) else NEAR
    in_line = abs(last.words[-1].baseline - line.words[0].baseline) < 0.5 * em
    return (
        last.is_level and line.is_level and in_line and -em < gap(last.box, line.box) < reach * em
    )
