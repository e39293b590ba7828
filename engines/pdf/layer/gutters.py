"""Where a line is really several: at a gutter, a table's column or a rule.

Width alone cannot tell, since a justified line's spaces may be wider than a gutter. But those
spaces are all alike, and a gutter runs on through the lines above and below, along a straight edge.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from engines.pdf.layer.characters import BULLETS, CJK, UNKNOWN
from engines.pdf.layer.pieces import SPACE, Piece
from spillgate.result import Array

_NARROWEST = 0.55  # ems, of a gutter
_WIDE = 1.5  # ems; such a gap needs a reason to be a space
_REACH = 7.0  # ems above and below
_ALIGNED = 0.1  # ems
_BATCH, _MAX_NEIGHBOURS = 48, 3000
_MARKER = re.compile(
    rf"[{re.escape(BULLETS)}o{UNKNOWN}]|[(\[]?(?:\d{{1,3}}|[A-Za-z]|[ivxIVX]{{2,4}})[.)\]]|\d\d?(?:\.\d\d?)+\."
)


def cut_lines(lines: Sequence[list[Piece]], rules: Array) -> Iterator[list[Piece]]:
    """`rules` are boxes in the lines' own space."""
    pieces = [piece for line in lines for piece in line]
    places = np.array([(p.start, p.end, p.baseline, p.size) for p in pieces])
    reached = []
    for line in lines:
        end = np.inf
        for piece in line:
            reached.append(end)
            end = piece.end if piece is line[0] else max(end, piece.end)
    sizes = (places[:, 3] + np.roll(places[:, 3], 1)) / 2
    spans = np.c_[reached, places[:, 0], places[:, 2], sizes]  # the gap before each piece
    widths = (spans[:, 1] - spans[:, 0]) / sizes
    aligned, bridged = np.zeros((2, len(pieces)), int)
    wide = np.flatnonzero(widths >= _NARROWEST)
    aligned[wide], bridged[wide] = _surroundings(spans[wide], places)
    ruled = np.zeros(len(pieces), bool)
    ruled[widths > SPACE] = _ruled(spans[widths > SPACE], rules)
    gaps, at = widths.tolist(), 0
    doubtful = (ruled | (widths >= _NARROWEST)).tolist()
    for line in lines:
        first, own = 0, gaps[at : at + len(line)]
        for n in range(1, len(line)):
            # A field's value stays with its label, whatever border lies between them.
            is_value = line[n].typed and not line[n - 1].typed and line[n].text not in BULLETS
            if (
                doubtful[at + n]
                and not is_value
                and (
                    ruled[at + n]
                    or _ends_run(line, own, first, n, aligned[at + n], bridged[at + n])
                )
            ):
                yield line[first:n]
                first = n
        yield line[first:]
        at += len(line)


def _ends_run(
    line: list[Piece], gaps: list[float], first: int, n: int, aligned: int, bridged: int
) -> bool:
    before, after, gap = line[n - 1], line[n], gaps[n]
    if after.typed and after.text in BULLETS:  # the next tick box
        return True
    if n - first == 1 and _MARKER.fullmatch(before.text):
        return gap > 3
    if n == len(line) - 1 and after.text in BULLETS and before.text > "\u058f":  # from the right
        return gap > 3
    if before.style.mono and after.style.mono:
        return gap > 2 and aligned >= 2
    if len(before.text + after.text) == 2 and CJK.match(before.text) and CJK.match(after.text):
        return gap > 2.2  # a spread-out label
    spaces = [g for g in gaps[max(first + 1, n - 8) : n] if g > SPACE][-2:]
    spaces += [g for g in gaps[n + 1 : n + 9] if g > SPACE][:2]
    stretch = 3 if before.text[-1] in ".?!:;," else 1.25  # TeX widens a space after a stop
    if sum(g / 1.25 < gap < g * stretch for g in spaces) >= max(1, len(spaces) / 2):
        return aligned >= 3 or (gap >= _WIDE and (aligned >= 2 or not bridged))
    if gap >= _WIDE:
        return bool(aligned or spaces or bridged < 2) and not _is_numbered(line, first, n, aligned)
    return aligned >= (2 if gap >= 0.8 else 3)


def _is_numbered(line: list[Piece], first: int, n: int, aligned: int) -> bool:
    """Whether the gap is the tab after a heading's number."""
    number = n - first == 1 and re.fullmatch(r"\d\d?(\.\d\d?)*", line[first].text)
    return bool(number) and line[n].style.bold and line[n].text[0].isalpha() and aligned < 3


def _surroundings(gaps: Array, places: Array) -> tuple[Array, Array]:
    """For each gap: the lines that share an edge of it, and the adjacent ones that cross it."""
    aligned, bridged = np.zeros((2, len(gaps)), int)
    places = places[np.argsort(places[:, 2])]
    order = np.argsort(gaps[:, 2])
    for at in range(0, len(gaps), _BATCH):
        batch = order[at : at + _BATCH]
        left, right, baseline, size = gaps[batch].T[:, :, None]
        limits = (baseline - _REACH * size).min(), (baseline + _REACH * size).max()
        low, high = np.searchsorted(places[:, 2], limits)
        if high - low > _MAX_NEIGHBOURS:  # such a crowd is a table or a chart
            aligned[batch] = 3
            continue
        start, end, level, _ = places[low:high].T
        down = (level - baseline) / size
        above, below = (down < -0.6) & (down > -_REACH), (down > 0.6) & (down < _REACH)
        clear, slack = 0.9 * _NARROWEST * size, _ALIGNED * size
        for edge, ends, low_x, high_x in (
            (right, start, right - clear, right - slack),
            (left, end, left + slack, left + clear),
        ):
            crosses = (start < high_x) & (end > low_x)
            top = np.where(crosses & above, down, -np.inf).max(axis=1, keepdims=True)
            bottom = np.where(crosses & below, down, np.inf).min(axis=1, keepdims=True)
            open_ = (above & (down > top + 0.3)) | (below & (down < bottom - 0.3))
            count = (open_ & (abs(ends - edge) <= slack)).sum(axis=1)
            aligned[batch] = np.maximum(aligned[batch], count)
        crosses = (start < right - slack) & (end > left + slack) & (abs(down) < 1.8)
        bridged[batch] = (crosses & above).any(axis=1).astype(int) + (crosses & below).any(axis=1)
    return aligned, bridged


def _ruled(gaps: Array, rules: Array) -> Array:
    """Whether an upright rule passes through each gap."""
    ruled = np.zeros(len(gaps), bool)
    rules = rules[rules[:, 3] - rules[:, 1] > 2 * (rules[:, 2] - rules[:, 0])]
    order = np.argsort(gaps[:, 2])
    for at in range(0, len(gaps) if len(rules) else 0, 4 * _BATCH):
        batch = order[at : at + 4 * _BATCH]
        left, right, baseline, size = gaps[batch].T[:, :, None]
        top, bottom = baseline - 0.7 * size, baseline + 0.15 * size
        near = rules[(rules[:, 1] <= top.max()) & (rules[:, 3] >= bottom.min())][:_MAX_NEIGHBOURS]
        x = (near[:, 0] + near[:, 2]) / 2
        crosses = (x > left) & (x < right) & (near[:, 1] <= top) & (near[:, 3] >= bottom)
        ruled[batch] = crosses.any(axis=1)
    return ruled
