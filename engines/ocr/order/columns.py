"""Tell the columns of a text, which are read one after another, from those of a table."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import inf
from statistics import fmean, median

from engines.ocr.order.boxes import Box, Boxes, em_of, hull, rows, strips

# Lengths are in ems.
GUTTER = 0.4  # the narrowest channel between columns
TIER_GAP = 2
SHORT_LINE, LONG_LINE = 6.5, 14  # prose is at least the first, and a cell is seldom the second
COLUMN = 10  # a line this long fills a column, even if its strip holds several
LOOSE = 2.1  # the distance from row to row that suggests the padding of cells
IN_LINE = 0.3  # how far apart the middles of two cells of one row may be


class Strip:
    """The boxes between two channels."""

    def __init__(self, boxes: Boxes) -> None:
        self.boxes = boxes
        self.hull = hull(boxes)
        self.em = em_of(boxes)
        self.levels = [hull(row).middle for row in rows(boxes)]
        self.is_narrow = self.hull.width <= 3 * self.em  # as bullets and the numbers of a list are

    @cached_property
    def pitch(self) -> float:
        return median([b - a for a, b in pairwise(self.levels)] or [0])

    @cached_property
    def full_lines(self) -> int:
        """How many lines fill the strip as those of a paragraph do; 0 if they are too few."""
        even = sum(box.width > 0.8 * self.hull.width for box in self.boxes) > 0.7 * len(self.levels)
        shortest = SHORT_LINE if even or self.pitch < LOOSE * self.em else LONG_LINE
        wide = [box for box in self.boxes if box.width >= shortest * self.em]
        filling = min(0.55 * self.hull.width, COLUMN * self.em)
        full = [box for box in wide if box.width >= filling and not box.field]
        if len(full) < 5 and (3 * len(full) < len(self.levels) or 2 * len(full) <= len(wide)):
            return 0
        return len(full)

    @property
    def is_centred_note(self) -> bool:
        """Whether it is a few close lines about one axis, as an author's name and address are."""
        if not 2 <= len(self.levels) == len(self.boxes) <= 6 or self.pitch > 1.6 * self.em:
            return False
        axis, shortest = self.hull.left + self.hull.right, min(box.width for box in self.boxes)
        centred = all(abs(box.left + box.right - axis) < self.em for box in self.boxes)
        uneven = 3 * self.em < shortest < self.hull.width - self.em
        return centred and uneven and not any(box.field for box in self.boxes)

    def share_in_line_with(self, other: "Strip") -> float:
        """The share of this strip's rows that the other continues."""
        reach = IN_LINE * max(self.em, other.em)
        hits = 0
        for n, level in enumerate(self.levels):
            at = bisect_left(other.levels, level)
            near = other.levels[max(0, at - 1) : at + 1]
            if any(abs(level - one) < reach for one in near):
                hits += 1
            elif len(near) == 2 and abs(level - fmean(near)) < 0.6 * reach:
                # Centred beside a cell of two lines, if its own row is as tall as that.
                own = self.levels[max(0, n - 1) : n + 2]
                room = min((b - a for a, b in pairwise(own)), default=inf)
                hits += near[1] - near[0] < min(LOOSE * other.em, room / 1.3)
        return hits / len(self.levels)


def strips_of(boxes: Boxes, em: float) -> list[Strip]:
    return [Strip(strip) for strip in strips(boxes, GUTTER * em)]


def columns(found: Sequence[Strip], em: float, vertical: bool) -> list[list[Box]]:
    """The columns of text that the strips form: one, if they are read across in rows."""
    gaps = [right.hull.left - left.hull.right for left, right in pairwise(found)]
    cuts = {n for n, gap in enumerate(gaps) if vertical and _are_tiers(found[n : n + 2], gap, em)}
    cuts |= _between_lists(found)
    if len(found) > 1 and all(strip.is_centred_note for strip in found):
        cuts |= set(range(len(gaps)))
    if not is_table(found):
        cuts |= {n for n, pair in enumerate(pairwise(found)) if _are_strangers(*pair)}
        prose = [n for n, strip in enumerate(found) if strip.full_lines]
        for left, right in pairwise(prose):
            cells = any(_holds_cells(strip, found[left]) for strip in found[left + 1 : right])
            if not cells and _are_neighbours(found[left], found[right]):
                # Bullets or numbers may hang between the two, nearer to the text that they mark.
                cuts.add(max(range(left, right), key=gaps.__getitem__))
    groups: list[list[Box]] = [[]]
    for n, strip in enumerate(found):
        groups[-1] += strip.boxes
        if n in cuts:
            groups.append([])
    return groups


def is_table(found: Sequence[Strip]) -> bool:
    """Whether some strip of short cells has a cell for most rows, in line with all the rest."""
    tall = [strip for strip in found if len(strip.levels) >= 2]

    def fits(cells: Strip, other: Strip) -> bool:
        most = 0.6 if cells.is_narrow else 0.4  # cells may wrap, and bullets are fewer still
        return len(cells.levels) >= most * len(other.levels) and _share_in_line(cells, other) >= 0.8

    return any(not cells.full_lines and all(fits(cells, other) for other in tall) for cells in tall)


def runs_across(boxes: Boxes) -> bool:
    """Whether it is one line that runs the other way, such as a title down the margin."""
    return len(boxes) == 1 and boxes[0].height > 3 * boxes[0].width


def _between_lists(found: Sequence[Strip]) -> set[int]:
    """Lists side by side, as on a slide, are read one by one, however their rows line up."""
    starts = [
        n
        for n, strip in enumerate(found)
        if sum(box.bullet for box in strip.boxes) >= 2
        and not all(one.is_narrow for one in found[n : n + 2])
    ]
    return {n - 1 for n in starts[1:]}


def _are_tiers(pair: Sequence[Strip], gap: float, em: float) -> bool:
    """Vertical text has few tables, so a wide channel between lines of any length divides it."""
    return gap >= TIER_GAP * em and max(strip.hull.width for strip in pair) >= 3 * em


def _holds_cells(strip: Strip, beside: Strip) -> bool:
    return not strip.is_narrow and len(strip.levels) >= 3 and _share_in_line(strip, beside) >= 0.8


def _share_in_line(one: Strip, other: Strip) -> float:
    return max(one.share_in_line_with(other), other.share_in_line_with(one))


def _are_neighbours(left: Strip, right: Strip) -> bool:
    """Whether two strips of prose stand side by side, and one is more than a pair of rows."""
    beside = left.hull.top < right.hull.bottom and right.hull.top < left.hull.bottom
    return beside and max(len(left.levels), len(right.levels)) >= 3


def _hangs_between(terms: Strip, text: Strip) -> bool:
    """Whether each row has a line to itself, as a short term over its indented meaning has."""
    return len(terms.boxes) <= 40 and not any(
        term.top < box.bottom and box.top < term.bottom
        for term in terms.boxes
        for box in text.boxes
    )


def _are_strangers(left: Strip, right: Strip) -> bool:
    """Whether the rows of two strips have nothing to do with each other."""
    few, many = sorted((left, right), key=lambda strip: len(strip.levels))
    if not _are_neighbours(left, right):
        return False
    if runs_across(few.boxes):
        return True
    if few is left and not few.full_lines and _hangs_between(few, many):
        return False
    if few.full_lines >= 3 and not many.full_lines:
        return _share_in_line(few, many) < 0.8
    if many.full_lines >= 3:
        return _share_in_line(few, many) < 0.65
    # Among cells, a sparse strip is one whose cells span several rows.
    return len(few.levels) >= max(4, 0.6 * len(many.levels)) and _share_in_line(few, many) < 0.5
