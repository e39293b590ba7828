"""Vertical text whose characters stand in a square lattice, as in inscriptions.

Nothing in such a page's geometry tells rows from columns, so the detector joins the characters
across, or not at all. Once the page is known to be vertical, they are strung into columns.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from engines.ocr.quads import TextLine, bounds, corners, divided, run_downwards, sides
from spillgate.documents import script

SQUARE = 1.3  # rows further apart than this many characters are horizontal writing after all
BREAK = 1.8  # a column ends at a step this much longer than the usual one


def read_downwards(lines: Sequence[TextLine]) -> Sequence[TextLine]:
    """The columns of a lattice that was read in rows; any other page as it is."""
    if not script.is_ideographic("".join(line.text for line in lines)):
        return lines
    if run_downwards(np.array([line.quad for line in lines])):
        return lines
    characters = [character for line in lines for character in _characters(line)]
    size = np.median([sides(character.quad)[0] for character in characters])
    columns = [sorted(column, key=_y) for column in _runs(characters, 0, size / 2)]
    steps = [step for column in columns for step in np.diff([_y(one) for one in column])]
    if not steps or (len(characters) > len(lines) and np.median(steps) > SQUARE * size):
        return lines
    reach = BREAK * float(np.median(steps))
    return [_strung(run) for column in columns for run in _runs(column, 1, reach)]


def _characters(line: TextLine) -> list[TextLine]:
    text = line.text.replace(" ", "")
    places = zip(divided(line.quad, len(text)), text, strict=True)
    return [TextLine(quad, character, line.confidence) for quad, character in places]


def _y(character: TextLine) -> float:
    return float(character.quad[:, 1].mean())


def _runs(characters: Sequence[TextLine], axis: int, reach: float) -> list[list[TextLine]]:
    """Groups along an axis, within which each centre is in reach of the one before."""
    centres = np.array([character.quad[:, axis].mean() for character in characters])
    order = np.argsort(centres)
    breaks = np.flatnonzero(np.diff(centres[order]) > reach) + 1
    return [[characters[n] for n in run] for run in np.split(order, breaks)]


def _strung(column: Sequence[TextLine]) -> TextLine:
    outline = corners(*bounds(np.concatenate([character.quad for character in column])))
    text = "".join(character.text for character in column)
    return TextLine(outline, text, fmean(character.confidence for character in column))
