"""The rules that a picture shows: dark or light strokes, and the edges of shaded bands."""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.structure.geometry.picture import Picture, window
from engines.tables.rulings import Rect
from spillgate.result import Array

# In ems.
LEVEL, UPRIGHT = 1.6, 1.05  # the shortest; an upright may part only one close row
THICKEST = 0.3
LONG = 4  # text has no stroke as long, so such a rule may be faint
FAINT, PLAIN = 9, 40  # grey levels between a rule and its paper
BROKEN = 0.06  # the share of a stroke that is paper, if it is really several
_STEP = 4  # along a rule, only every so many pixels are looked at


@dataclass
class Rules:
    """The two ends of each, since a photograph leaves them askew."""

    levels: Array  # x and y of the left end, then of the right
    uprights: Array  # of the top end, then of the bottom
    mask: Array  # the pixels that they cover

    def as_boxes(self) -> list[Rect]:
        levels = [(a, (y + z) / 2, b, (y + z) / 2) for a, y, b, z in self.levels.tolist()]
        return levels + [((x + z) / 2, a, (x + z) / 2, b) for x, a, z, b in self.uprights.tolist()]


def rules_in(picture: Picture, lines: Array) -> Rules:
    """`lines` are the boxes of the text, whose own strokes are no rules."""
    grey, em = picture.grey, picture.em
    padded = cv2.copyMakeBorder(grey, 0, -len(grey) % _STEP, 0, _STEP, cv2.BORDER_REPLICATE)
    if np.median(grey[::16, ::16]) < 100:  # a screen in dark colours
        cv2.bitwise_not(padded, padded)
    _erase_light_type(padded, lines)
    down = padded.reshape(-1, _STEP, padded.shape[1]).max(axis=1)
    across = cv2.dilate(padded, np.ones((1, _STEP), np.uint8))[:, _STEP // 2 :: _STEP]
    levels, level_spots = _strokes(np.ascontiguousarray(across), LEVEL * em, em, edges=True)
    uprights, upright_spots = _strokes(cv2.transpose(down), UPRIGHT * em, em, edges=False)
    uprights = uprights[:, [1, 0, 3, 2]]
    real_levels = ~_in_text(levels, lines, em)
    real_uprights = _are_walls(uprights, levels[real_levels], lines, em)
    real_uprights[real_uprights] = ~_are_stems(uprights[real_uprights], lines, padded, em)
    mask = np.zeros_like(grey)
    for spots, real, way in ((level_spots, real_levels, 1), (upright_spots, real_uprights, -1)):
        outlines = [spots[n][..., ::way].copy() for n in np.flatnonzero(real)]
        cv2.drawContours(mask, outlines, -1, (1,), cv2.FILLED)
        cv2.drawContours(mask, outlines, -1, (1,), 2)
    real_levels &= ~_are_paper_edges(levels, lines, picture)
    return Rules(levels[real_levels], uprights[real_uprights], mask)


def _erase_light_type(grey: Array, lines: Array) -> None:
    """On a dark band, the room between two letters would pass for a dark stroke."""
    for box in lines:
        own = window(grey, box)
        # The paper is judged at its ends: heavy type fills half of it, and it may overtop its band.
        ends = own[len(own) // 4 : len(own) - len(own) // 4, :: max(1, own.shape[1] - 1)]
        if not ends.size:
            continue
        ends = min(ends.T, key=np.mean)  # one of them may lie beyond the band
        if ends.mean() < 190:
            paper = np.quantile(ends, 0.7)
            darkest, usual, lightest = np.quantile(own[::2, ::2], (0.03, 0.5, 0.97))
            if lightest - paper > max(PLAIN, 2 * (paper - darkest), 1.4 * (usual - paper)):
                np.minimum(own, int(paper), out=own)


def _strokes(grey: Array, shortest: float, em: float, edges: bool) -> tuple[Array, list[Array]]:
    """The ends and the outlines of the level strokes in a picture narrowed by `_STEP`."""
    along = np.ones((1, round(shortest / _STEP) | 1), np.uint8)
    over = np.ones((max(3, int(THICKEST * em) | 1), 1), np.uint8)
    bare = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, along)  # without the text
    paper = cv2.morphologyEx(bare, cv2.MORPH_CLOSE, over)
    dark = cv2.subtract(paper, bare)
    strength = cv2.max(dark, cv2.morphologyEx(bare, cv2.MORPH_TOPHAT, over))
    if edges:
        paper = cv2.morphologyEx(paper, cv2.MORPH_OPEN, over)
        steps = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, np.ones((3, 1), np.uint8))
        # A line's strokes blur into a thick band where its type is small or heavy.
        steps = cv2.morphologyEx(steps, cv2.MORPH_OPEN, np.ones((1, 3 * along.size), np.uint8))
        strength = cv2.max(strength, steps)
    # Where another rule crosses, a stroke is not thin.
    thin = cv2.morphologyEx((strength > FAINT).view(np.uint8), cv2.MORPH_CLOSE, along[:, :3])
    thin = cv2.morphologyEx(thin, cv2.MORPH_OPEN, along)
    ends, spots = [], []
    for outline in cv2.findContours(thin, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        if (
            width * _STEP < LONG * em
            and dark[top : top + height, left : left + width].max() < PLAIN
        ):
            continue
        if cv2.contourArea(outline) > 2 * THICKEST * em * width:
            continue  # the grain of a photograph
        xs, ys = outline[:, 0].T
        spread = xs - xs.mean()
        slope = spread @ ys / max(spread @ spread, 1)
        y, rise = ys.mean() + 0.5, slope * width / 2
        ends.append((left * _STEP, y - rise, (left + width) * _STEP, y + rise))
        spot = outline * (_STEP, 1)
        spot[xs == left + width - 1, 0, 0] += _STEP
        spots.append(spot.astype(np.int32))
    return np.reshape(ends, (-1, 4)).astype(float), spots


def _in_text(levels: Array, lines: Array, em: float) -> Array:
    """Serifs that touch, a long dash, or a stroke of large type."""
    left, top, right, bottom = lines.T
    height = bottom - top
    y = levels[:, 1::2].mean(axis=1)[:, None]
    inside = (y > top + 0.1 * height) & (y < bottom - 0.1 * height)
    inside &= (levels[:, :1] > left - em / 2) & (levels[:, 2:3] < right + em / 2)
    return np.asarray(inside.any(axis=1))


def _are_paper_edges(levels: Array, lines: Array, picture: Picture) -> Array:
    """Those beyond all the text, with the desk on their far side."""
    xs, ys = ((levels[:, :2] + levels[:, 2:]) / 2).T
    outwards = (ys > lines[:, 3].max(initial=0)) * 1 - (ys < lines[:, 1].min(initial=np.inf))
    height, width = picture.grey.shape
    rows = (ys + np.outer((-0.5, 0.5), outwards * picture.em)).astype(int).clip(0, height - 1)
    inner, outer = picture.grey[rows, xs.astype(int).clip(0, width - 1)].astype(int)
    return np.asarray(inner - outer > PLAIN)


def _are_stems(uprights: Array, lines: Array, grey: Array, em: float) -> Array:
    """In close rows the stems of characters line up, as in 中, but there is paper between them."""
    left, top, right, bottom = lines.T
    x = uprights[:, 0::2].mean(axis=1)[:, None]
    shared = np.minimum(bottom, uprights[:, 3:]) - np.maximum(top, uprights[:, 1:2])
    in_text = (shared.clip(0) * ((left + em / 4 < x) & (x < right - em / 4))).sum(axis=1)
    stems = in_text > 0.6 * (uprights[:, 3] - uprights[:, 1])
    for n in np.flatnonzero(stems):
        start, end = uprights[n].reshape(2, 2)
        xs, ys = np.linspace(start, end, round(end[1] - start[1])).astype(int)[_STEP:-_STEP].T
        strip = grey[ys[:, None], (xs[:, None] + np.arange(-2, 3)).clip(0, grey.shape[1] - 1)]
        along = strip.min(axis=1)
        stems[n] = len(along) and (along > (np.median(along) + strip.max()) / 2).mean() > BROKEN
    return np.asarray(stems)


def _are_walls(uprights: Array, levels: Array, lines: Array, em: float) -> Array:
    """A short stroke in a line is a letter's or a bracket's, unless other rules lead to it."""
    left, top, right, bottom = lines.T
    middle, height = (top + bottom) / 2, bottom - top
    x = uprights[:, 0::2].mean(axis=1)[:, None]
    start, end = uprights[:, 1:2], uprights[:, 3:]
    crossed = (left < x) & (x < right) & (start < middle) & (end > middle)
    lettered = (crossed & (end - start < np.maximum(LONG * em, 1.5 * height))).any(axis=1)
    levels = levels[levels[:, 2] - levels[:, 0] > LONG * em]
    beside = (levels[:, 0] - em / 3 < x) & (x < levels[:, 2] + em / 3)
    rise = (levels[:, 3] - levels[:, 1]) / (levels[:, 2] - levels[:, 0])
    ys = levels[:, 1] + rise * (x - levels[:, 0])
    over, under = ((beside & (abs(ys - tip) < em / 4)).any(axis=1) for tip in (start, end))
    walls = ~lettered | (over & under)
    # A wall that is broken at each level rule goes on in pieces one row high.
    whole = uprights[walls & (end - start > 1.8 * em)[:, 0]]
    after = (abs(whole[:, 2] - x) < em / 8) & (abs(whole[:, 3] - start) < 0.8 * em)
    before = (abs(whole[:, 0] - x) < em / 8) & (abs(whole[:, 1] - end) < 0.8 * em)
    return np.asarray(walls | (after | before).any(axis=1))
