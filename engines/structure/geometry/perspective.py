"""How the rows of a photographed page fan out, going by its rules or else by its text.

Columns are treated as rows, with x and y swapped. A stroke is the x and y of its two ends.
"""

from typing import NamedTuple

import numpy as np

from spillgate.result import Array

# In ems.
LONG = 4  # a stroke whose slope can be trusted
SHORT = 11  # a line that may be a cell
ASKEW = 0.25  # how far a rule's end may stray before the picture is squared
SLACK = 0.15  # in the place of a line's outline

MOST_RISE, MOST_LEAN = 0.06, 0.15  # of rows that were levelled, and of columns
MOST_STROKES = 400
_SWAPPED = [1, 0, 3, 2]


class Fan(NamedTuple):
    slope: float  # at the top
    spread: float  # its change downwards
    middle: float  # the x that it holds at


def fans(levels: Array, uprights: Array, lines: Array, em: float) -> tuple[Fan | None, Fan | None]:
    """Of the rows and of the columns; None for those that are square. `lines` are text's boxes."""
    levels = _near(_long(levels, em), lines, em)
    uprights = _near(_long(uprights[:, _SWAPPED], em), lines[:, _SWAPPED], em)
    across, down = _of_rules(levels, em), _of_rules(uprights, em)
    if len(rows := _rows(lines, em)) < 3:
        return across, down
    if across is None:
        across = _by_vote(np.vstack([rows, levels]), MOST_RISE, em)
    if down is None:
        down = _by_vote(np.vstack([_margins(lines, em), uprights]), MOST_LEAN, em)
    return across, down


def _long(strokes: Array, em: float) -> Array:
    return np.asarray(strokes[strokes[:, 2] - strokes[:, 0] > LONG * em])


def _near(strokes: Array, lines: Array, em: float) -> Array:
    """Those among the text, if they are enough: one further out may be the picture's own edge."""
    ys, reach = strokes[:, 1::2].mean(axis=1), 1.5 * em
    top, bottom = lines[:, 1].min(initial=np.inf), lines[:, 3].max(initial=0)
    near = strokes[(top - reach < ys) & (ys < bottom + reach)]
    return np.asarray(near if len(near) > 2 else strokes)


def _measured(strokes: Array) -> tuple[Array, Array, Array, float]:
    """Their lengths, their rises, and their heights at the x of their common middle."""
    lengths, rises = (strokes[:, 2:] - strokes[:, :2]).T
    middle = float(np.average(strokes[:, 0::2].mean(axis=1), weights=lengths))
    return lengths, rises, strokes[:, 1] + rises / lengths * (middle - strokes[:, 0]), middle


def _of_rules(rules: Array, em: float) -> Fan | None:
    if len(rules) < 3:
        return None
    lengths, rises, ys, middle = _measured(rules)
    if np.ptp(ys) < 2 * em:
        return None
    spread, slope = np.polyfit(ys, rises / lengths, 1, w=lengths)
    left_over = abs(rises - (slope + spread * ys) * lengths)
    # The strokes of a drawing have slopes too, but do not meet in one point.
    helps = abs(rises).max() > ASKEW * em and left_over.sum() < 0.5 * abs(rises).sum()
    return Fan(slope, spread, middle) if helps else None


def _rows(lines: Array, em: float) -> Array:
    """Strokes between the middles of short lines that may be in one row."""
    short = lines[lines[:, 2] - lines[:, 0] < SHORT * em]
    return _joining((short[:, :2] + short[:, 2:]) / 2, np.inf, 0.9 * em, em)


def _margins(lines: Array, em: float) -> Array:
    """Strokes between the starts of lines that may be in one column, and between their ends."""
    ys, reach = lines[:, 1::2].mean(axis=1), 4 * LONG * em
    sides = (np.stack([ys, lines[:, side]], axis=1) for side in (0, 2))
    return np.vstack([_joining(side, reach, MOST_LEAN * reach, em) for side in sides])


def _joining(points: Array, longest: float, highest: float, em: float) -> Array:
    points = points[:: len(points) // MOST_STROKES + 1]
    lengths, rises = (along - along[:, None] for along in points.T)
    starts, ends = np.nonzero((lengths > LONG * em) & (lengths < longest) & (abs(rises) < highest))
    return np.hstack([points[starts], points[ends]])


def _by_vote(strokes: Array, steepest: float, em: float) -> Fan | None:
    """The fan that most strokes keep to, if far more do than keep level. The rest are chance."""
    if len(strokes) < 3:
        return None
    lengths, rises, ys, middle = _measured(strokes[:: len(strokes) // MOST_STROKES + 1])

    def votes(slopes: Array | float) -> Array:
        misses = (rises - slopes * lengths) / (SLACK * em)
        return np.asarray(np.maximum(1 - misses**2 / 2, 0).sum(axis=-1))

    if (level := votes(0)) > 0.8 * len(ys):
        return None
    height = max(np.ptp(ys), LONG * em)
    steps = np.linspace(-steepest, steepest, 25)
    tops, bottoms = (one.reshape(-1, 1) for one in np.meshgrid(steps, steps))
    spreads = (bottoms - tops) / height
    # Of fans that do as well, the most nearly parallel.
    scores = votes(tops + spreads * (ys - ys.min())) - abs(bottoms - tops)[:, 0] / steepest / 4
    best = scores.argmax()
    # A slight fan leaves many strokes level, but then it must account for most of the others.
    enough = min(1.4 * level, level + 0.5 * (len(ys) - level)) + 1
    if scores[best] < max(enough, 0.3 * len(ys)):
        return None
    return Fan(tops[best, 0] - spreads[best, 0] * ys.min(), spreads[best, 0], middle)
