"""A page's paths, and the shapes that they are made of."""

from dataclasses import dataclass

import numpy as np
from pypdfium2 import raw

from engines.pdf.layer.calls import ask, read
from engines.pdf.layer.geometry import area, extent, move, overlap
from engines.pdf.layer.objects import PATH, Objects
from spillgate.result import Array

_MAX_PATHS = 30_000  # the largest are kept
_MAX_POINTS = 40_000  # that are read, from the shortest paths; the rest have only a box
_LEVEL = 0.35  # points by which a level or upright line's ends may differ


@dataclass
class Paths:
    rows: Array
    filled: Array
    stroked: Array
    colours: Array  # of the fill, or else of the stroke
    inked: Array  # whether the stroke is other than white
    widths: Array  # of the stroke
    lengths: Array  # in points of the path
    matrices: Array

    def solid(self) -> Array:
        """Those that can be a ground for text, or cover it."""
        return np.asarray(self.filled | (self.stroked & (self.widths >= 4)))


@dataclass
class Shapes:
    """A row for each subpath, or for a whole path whose points were not read."""

    path: Array
    boxes: Array
    lengths: Array
    bends: Array  # how many of its points end a curve or a slanted line
    boxy: Array  # a rectangle, perhaps with round or mitred corners, or lines at right angles
    whole: Array  # its points were not read
    sides: Array  # the boxes of the level and upright lines of the boxy shapes
    side_paths: Array


def read_paths(objects: Objects) -> Paths:
    rows = objects.rows(PATH)
    if len(rows) > _MAX_PATHS:
        rows = np.sort(rows[np.argsort(-extent(objects.boxes[rows]).max(axis=1))[:_MAX_PATHS]])
    handles = objects.handles[rows].tolist()
    filled, stroked = read("FPDFPath_GetDrawMode", handles, kind=np.int32).T > 0
    fills, strokes = np.zeros((2, len(rows), 4))
    fills[filled] = objects.colours(rows[filled])
    strokes[stroked] = objects.colours(rows[stroked], stroke=True)
    filled, stroked = fills[:, 3] > 0, strokes[:, 3] > 0
    matrices = objects.matrices(rows)
    a, b, c, d = matrices.T[:4]
    widths = read("FPDFPageObj_GetStrokeWidth", handles)[:, 0] * np.sqrt(abs(a * d - b * c))
    colours, inked = np.where(filled[:, None], fills, strokes), stroked & ~is_white(strokes)
    lengths = ask("FPDFPath_CountSegments", handles).clip(0)
    return Paths(rows, filled, stroked, colours, inked, widths, lengths, matrices)


def is_white(colours: Array) -> Array:
    return np.asarray(colours[:, :3].min(axis=1) > 252)


def read_shapes(objects: Objects, paths: Paths) -> Shapes:
    drawn = np.flatnonzero((paths.filled | paths.stroked) & (paths.lengths > 1))
    drawn = drawn[np.lexsort((-area(objects.boxes[paths.rows[drawn]]), paths.lengths[drawn]))]
    afforded = np.cumsum(paths.lengths[drawn]) <= _MAX_POINTS
    chosen, rest = np.sort(drawn[afforded]), drawn[~afforded]
    lengths = paths.lengths[chosen]
    path = np.repeat(chosen, lengths)
    nth = np.arange(len(path)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    handles = objects.handles[paths.rows[path]].tolist()
    segments = ask("FPDFPath_GetPathSegment", handles, nth.tolist()).tolist()
    points = move(read("FPDFPathSegment_GetPoint", segments), paths.matrices[path])
    kinds = ask("FPDFPathSegment_GetType", segments)

    first = (kinds == raw.FPDF_SEGMENT_MOVETO) | (nth == 0)
    starts, shape = np.flatnonzero(first), np.cumsum(first) - 1
    previous = np.roll(points, 1, axis=0)
    steps = np.where(first[:, None], 0, abs(points - previous))
    straight = ~first & (kinds == raw.FPDF_SEGMENT_LINETO) & (steps.min(axis=1) <= _LEVEL)
    bends = np.add.reduceat((~first & ~straight).astype(int), starts)
    travel = steps.sum(axis=1)
    share = np.add.reduceat(travel * straight, starts) / np.add.reduceat(travel, starts).clip(1e-9)
    boxes = np.c_[np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)]
    counts = np.diff(np.r_[starts, len(path)])
    rounded = (
        (bends <= 24) & (counts - bends <= 7) & (share > 0.6) & (extent(boxes).max(axis=1) > 20)
    )
    boxy = (bends == 0) | rounded

    side = straight & boxy[shape]
    sides = np.c_[np.minimum(points, previous), np.maximum(points, previous)][side]
    clips = objects.clips[paths.rows]
    return Shapes(
        np.r_[path[starts], rest],
        np.r_[overlap(boxes, clips[path[starts]]), objects.boxes[paths.rows[rest]]],
        np.r_[counts, paths.lengths[rest]],
        np.r_[bends, paths.lengths[rest]],
        np.r_[boxy, np.zeros(len(rest), bool)],
        np.arange(len(starts) + len(rest)) >= len(starts),
        overlap(sides, clips[path[side]]),
        path[side],
    )
