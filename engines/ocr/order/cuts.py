"""Cut a page apart along its gutters, the tallest first, until only rows remain.

A gutter is an upright channel of white with text on both sides. It ends where a line crosses
it, so it divides its region in four: what lies above, its left, its right, and what lies below.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from engines.ocr.order.boxes import Box, Boxes, bands, em_of, hull, rows, strips
from engines.ocr.order.columns import GUTTER, Strip, columns, is_table, runs_across, strips_of
from spillgate.documents import exams

APART = 1.2  # in ems, the white that sets a running head, a footer or a table off from the text
SECTION = 2  # and more white than lies between the rows of a table


def arrange(boxes: Boxes, vertical: bool = False) -> list[list[Box]]:
    """Rows of boxes, in the order in which they are read."""
    arranged: list[list[Box]] = []
    pending = [boxes]
    while pending:
        region = pending.pop()
        if parts := _cut(region, vertical):
            pending += [part for part in reversed(parts) if part]
        else:
            arranged += _with_wrapped_cells(rows(region))
    return arranged


def _with_wrapped_cells(found: Sequence[list[Box]]) -> list[list[Box]]:
    """Make one row of a cell of two lines and the cells that are centred beside it."""
    merged: list[list[Box]] = []
    for row in found:
        merged.append(row)
        if len(merged) >= 3:
            upper, middle, lower = merged[-3:]
            cells = strips([*upper, *middle, *lower], 0)
            tight = hull(lower).top - hull(upper).bottom < em_of(middle)
            if tight and all(len({box in middle for box in cell}) == 1 for cell in cells):
                merged[-3:] = [[box for cell in cells for box in chain(*rows(cell))]]
    return merged


def _cut(region: Boxes, vertical: bool) -> list[Boxes] | None:
    if len(region) < 3:
        return None
    em, region = em_of(region), sorted(region, key=lambda box: (box.middle, box.left))
    tables: list[tuple[int, int]] = []
    for start, stop in _slabs(region, em):
        if any(first <= start and stop <= last for first, last in tables):
            continue
        divided = strips_of(region[start:stop], em)
        if len(found := columns(divided, em, vertical)) > 1:
            above, below = region[:start], region[stop:]
            parts = _at_heading(found, em) or _divided(found, em) or _titles_first(found, em)
            return [above, *parts, below]
        if is_table(divided):
            tables.append((start, stop))
    # What passed for one table may be a form, and columns of prose set well apart from it.
    sections = bands(region, SECTION * em) if tables else []
    if len(sections) > 1 and any(_is_all_prose(section, em) for section in sections):
        return list(sections)
    return None


def _is_all_prose(band: Boxes, em: float) -> bool:
    found = strips_of(band, em)
    return len(found) > 1 and all(strip.full_lines for strip in found)


def _slabs(region: Boxes, em: float) -> Iterator[tuple[int, int]]:
    """The stretches of a region, sorted downwards, through which a gutter runs; tallest first."""
    left, top, right, bottom = np.array([box[:4] for box in region]).T
    middle = (top + bottom) / 2
    slabs: set[tuple[int, int]] = set()
    # Every gutter starts at the right end of some line.
    for x in np.unique(np.ceil(right / em * 8)) * em / 8:
        crossing = (left < x + GUTTER * em) & (right > x)
        edges = np.flatnonzero(np.diff(np.concatenate([[True], crossing, [True]])))
        starts, stops = edges[::2], edges[1::2]
        # What stands level with a crossing line belongs with that line.
        starts = np.maximum(starts, np.searchsorted(middle, np.append(-np.inf, bottom)[starts]))
        stops = np.minimum(stops, np.searchsorted(middle, np.append(top, np.inf)[stops]))
        on_left = np.concatenate([[0], np.cumsum(right <= x)])
        count = on_left[stops] - on_left[starts]
        both_sides = (count > 0) & (count < stops - starts) & (stops - starts >= 3)
        slabs.update(zip(starts[both_sides].tolist(), stops[both_sides].tolist(), strict=True))
    yield from sorted(
        slabs, key=lambda slab: (middle[slab[0]] - middle[slab[1] - 1], slab[0] - slab[1], slab)
    )


def _titles_first(found: Sequence[Boxes], em: float) -> list[Boxes]:
    """A large line that runs the other way is the title of the text beside it."""
    ordered = list(found)
    for n, column in enumerate(found):
        if n and runs_across(column) and column[0].width > 1.5 * em:
            ordered[n - 1 : n + 1] = column, ordered[n - 1]
    return ordered


def _at_heading(found: Sequence[Boxes], em: float) -> list[Boxes] | None:
    """Cut above a heading too short to cross a gutter, if the columns end and start anew at it."""
    first, others = found[0], list(chain(*found[1:]))
    for heading in sorted(
        (b for b in first if 1.25 * em < b.height < b.width), key=lambda b: b.top
    ):
        above = [box.bottom for box in others if box.bottom < heading.top - 0.6 * em]
        below = [box.top for box in others if box.top > heading.bottom + 0.3 * em]
        own = [box.top for box in first if box.top > heading.bottom]
        if not (above and below and own) or len(above) + len(below) < len(others):
            continue
        if heading.top - max(above) < 6 * em and abs(min(below) - min(own)) < 0.3 * em:
            every = [*first, *others]
            upper = [box for box in every if box.middle < heading.top]
            return [upper, [box for box in every if box.middle >= heading.top]]
    return None


def _divided(found: Sequence[Boxes], em: float) -> list[Boxes] | None:
    """Cut across the columns where the gutter passes from one thing to another by chance."""
    leading = min(Strip(column).pitch or float("inf") for column in found) - em
    parts = bands([box for column in found for box in column], max(APART * em, 1.5 * leading))
    if len(parts) < 2:
        return None
    if _stands_alone(parts[0], found, em) and not _heads_each_column(parts[0], found, em):
        cut = 1
    elif _stands_alone(parts[-1], found, em):
        cut = len(parts) - 1
    else:
        stories = (
            n
            for n, part in enumerate(parts[:-1], 1)
            if _is_story(part, found, em) or _is_form(part, found, em)
        )
        if not (cut := next(stories, 0)):
            return None
    return [list(chain(*parts[:cut])), list(chain(*parts[cut:]))]


def _is_story(band: Boxes, found: Sequence[Boxes], em: float) -> bool:
    """Whether it has more columns than the whole, with gutters alike: not so a spread's pages."""
    prose = [strip for strip in strips_of(band, em) if strip.full_lines >= 3]
    gutters = [right.hull.left - left.hull.right for left, right in pairwise(prose)]
    return len(prose) > len(found) and max(gutters) < 1.5 * min(gutters) + em / 2


def _is_form(band: Boxes, found: Sequence[Boxes], em: float) -> bool:
    """Whether the first column has only labels here, and the others their values."""
    first = set(found[0])
    labels = [box for box in band if box in first]
    return len(labels) >= 2 and all(box.field for box in labels) and _stands_alone(band, found, em)


def _stands_alone(band: Boxes, found: Sequence[Boxes], em: float) -> bool:
    """Whether it is a single row, or a table that reaches across the columns."""
    if all(box.option for box in band):  # they may be of two questions, and level by chance
        by_row = ([box.option for box in row] for row in rows(band))
        letters = "".join(sorted(box.option for box in band))
        return letters in exams.LETTERS and all(row == sorted(row) for row in by_row)
    if len(rows(band)) == 1:
        return True
    across = sum(not set(band).isdisjoint(column) for column in found) > 1
    own = strips_of(band, em)
    return across and (is_table(own) or all(strip.is_centred_note for strip in own))


def _heads_each_column(band: Boxes, found: Sequence[Boxes], em: float) -> bool:
    def heads(box: Box, column: Box) -> bool:
        indent, outdent = box.left - column.left, column.right - box.right
        return abs(indent) < em or abs(indent - outdent) < 2 * em

    return len(band) == len(found) and all(map(heads, sorted(band), map(hull, found)))
