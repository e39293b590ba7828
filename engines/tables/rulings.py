"""A page's drawn lines and the edges of its fills, with their pieces joined."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

Rect = tuple[float, float, float, float]  # left, top, right, bottom

_AT = attrgetter("at")


@dataclass(slots=True, eq=False)
class Rule:
    at: float  # y if it is level, x if it is upright
    start: float
    end: float
    drawn: bool = True  # and not just the edge of a fill

    def covers(self, place: float) -> bool:
        return self.start <= place <= self.end


@dataclass
class Rulings:
    levels: list[Rule]  # from the top
    uprights: list[Rule]  # from the left

    def inside(self, box: Rect, em: float) -> "Rulings":
        """The rules that reach into a box, or lie on its edge."""
        left, top, right, bottom = box
        slack = em / 2
        levels = between(self.levels, top - slack, bottom + slack)
        uprights = between(self.uprights, left - slack, right + slack)
        return Rulings(
            [r for r in levels if r.start < right - slack and r.end > left + slack],
            [r for r in uprights if r.start < bottom - slack and r.end > top + slack],
        )


def between(rules: list[Rule], low: float, high: float) -> list[Rule]:
    return rules[bisect_left(rules, low, key=_AT) : bisect_right(rules, high, key=_AT)]


def clustered(rules: Iterable[Rule], slack: float) -> list[list[Rule]]:
    """Rules that lie along one line, or that make a double rule."""
    groups: list[list[Rule]] = []
    for rule in sorted(rules, key=_AT):
        if groups and rule.at - groups[-1][0].at <= slack:
            groups[-1].append(rule)
        else:
            groups.append([rule])
    return groups


def rulings_of(rules: Sequence[Rect], fills: Sequence[Rect], em: float) -> Rulings:
    levels, uprights = [], []
    for left, top, right, bottom in rules:
        if right - left >= bottom - top:
            levels.append(Rule((top + bottom) / 2, left, right))
        else:
            uprights.append(Rule((left + right) / 2, top, bottom))
    shaded = _shaded_cells(fills, em)
    level_edges = [Rule(y, f[0], f[2], False) for f in shaded for y in (f[1], f[3])]
    upright_edges = [Rule(x, f[1], f[3], False) for f in shaded for x in (f[0], f[2])]
    return Rulings(
        sorted(_joined(levels, em) + _joined(level_edges, em), key=_AT),
        sorted(_joined(uprights, em) + _joined(upright_edges, em), key=_AT),
    )


def _shaded_cells(fills: Sequence[Rect], em: float) -> list[Rect]:
    """Word processors shade each line of a shaded cell again, and those edges part nothing."""
    kept: list[Rect] = []
    latest: dict[int, Rect] = {}  # by where its middle is
    slack = em / 8
    for fill in sorted(fills, key=lambda f: (round(f[1] / slack), f[1] - f[3], f[0])):
        left, top, right, bottom = fill
        if min(right - left, bottom - top) < em / 2:
            continue
        place = round((left + right) / 2 / em)
        around = (latest[n] for n in (place - 1, place, place + 1) if n in latest)
        if not any(
            -slack < left - f[0] < em and -slack < f[2] - right < em and bottom < f[3] + slack
            for f in around
        ):
            kept.append(fill)
            latest[place] = fill
    return kept


def _joined(pieces: list[Rule], em: float) -> list[Rule]:
    whole: list[Rule] = []
    for group in clustered(pieces, em / 8):
        group.sort(key=attrgetter("start"))
        whole.append(group[0])
        for piece in group[1:]:
            if piece.start <= whole[-1].end + 0.35 * em:
                whole[-1].end = max(whole[-1].end, piece.end)
            else:
                whole.append(piece)
    return [rule for rule in whole if rule.end - rule.start > 0.6 * em]
