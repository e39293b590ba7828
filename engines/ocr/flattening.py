"""Flatten a photographed page, so that its lines are straight and parallel.

The middles of the lines show how the paper lies. A smooth field of shifts is fitted that brings
each one to a single height, and so carries along whatever lies between them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from engines.ocr.quads import corners, levelling
from spillgate.result import Array

BENT = 0.3  # in its own thicknesses, how far from the page's slope a bent line strays
NODES = 25, 9  # of the field, across and down. An open book has a crease between its pages
STIFFNESS = 0.15
STEP = 8  # pixels between the points of the map
LARGEST = 16000  # OpenCV remaps nothing over 32,767 pixels, and levelling enlarges the page


@dataclass(frozen=True, eq=False)
class Flattening:
    """For the middle of each square of `STEP` pixels on the flat page, its place in the upload."""

    places: Array

    @property
    def size(self) -> tuple[int, int]:
        return STEP * self.places.shape[1], STEP * self.places.shape[0]

    def of(self, image: Array) -> Array:
        places = cv2.resize(self.places - 0.5, self.size)
        paper = np.median(image[::16, ::16], axis=(0, 1)).tolist()
        return cv2.remap(image, places, np.empty(0), cv2.INTER_CUBIC, borderValue=paper)

    def to_upload(self, points: Array) -> Array:
        nodes, weights = _around(points / STEP - 0.5, self.places.shape[1::-1])
        return np.asarray((self.places.reshape(-1, 2)[nodes] * weights[..., None]).sum(axis=-2))


def fit(spines: Array, thickness: Array, size: tuple[int, int]) -> Flattening | None:
    """From N×K points along the middles of long lines. None if the page is flat as it is."""
    if not len(spines) or max(size) > LARGEST:
        return None
    across, down = np.abs(spines[:, -1] - spines[:, 0]).T
    if down.sum() > across.sum():
        found = fit(spines[..., ::-1], thickness, size[::-1])
        return found and Flattening(np.ascontiguousarray(found.places.swapaxes(0, 1)[..., ::-1]))
    spines, thickness = spines[across > down], thickness[across > down]
    if not len(spines):
        return None
    chords = spines[:, -1] - spines[:, 0]
    turn = levelling(np.median(np.arctan(chords[:, 1] / chords[:, 0])))
    level, lengths = spines @ turn, np.abs(chords[:, 0])

    def bent(heights: Array) -> float:
        return float(lengths[np.ptp(heights, axis=1) > BENT * thickness].sum() / lengths.sum())

    if (before := bent(level[..., 1])) < 0.15:
        return None
    corner = level.min(axis=(0, 1)) - 2 * np.median(thickness)
    spacing = (level.max(axis=(0, 1)) + 2 * np.median(thickness) - corner) / np.subtract(NODES, 1)
    field = _field((level - corner) / spacing, level[..., 1], thickness)

    def flat_height(points: Array) -> Array:
        nodes, weights = _around((points - corner) / spacing, NODES)
        return np.asarray(points[..., 1] + (field[nodes] * weights).sum(axis=-1))

    if bent(flat_height(level)) > before / 2:  # each goes its own way, as on a map or a poster
        return None
    page = corners(0, 0, *size) @ turn
    xs, ys = (np.arange(at.min() + STEP / 2, at.max(), STEP) for at in page.T)
    heights = flat_height(np.stack(np.meshgrid(xs, ys), axis=-1))
    if (np.diff(heights, axis=0) < STEP / 3).any():  # it would fold the page
        return None
    wanted = np.arange(heights.min(), heights.max() + STEP, STEP)
    shifts = np.array([np.interp(wanted, column, ys - column) for column in heights.T]).T
    places = np.stack(np.broadcast_arrays(xs, wanted[:, None] + shifts), axis=-1) @ turn.T
    return Flattening(places.astype(np.float32))


def _field(points: Array, heights: Array, thickness: Array) -> Array:
    """The shift at each node, by least squares in which lines that disagree count for little."""
    nodes, weights = _around(points, NODES)
    count = NODES[0] * NODES[1]
    shares = np.zeros((*heights.shape, count))
    np.put_along_axis(shares, nodes, weights, axis=-1)
    shares -= shares.mean(axis=1, keepdims=True)
    wanted = heights.mean(axis=1, keepdims=True) - heights
    each = np.eye(count).reshape(NODES[1], NODES[0], count)
    slopes = np.diff(each, axis=1)
    bends = [np.diff(slopes, axis=1), np.diff(slopes, axis=0), np.diff(each, 2, axis=0)]
    rough = STIFFNESS * np.concatenate([bend.reshape(-1, count) for bend in bends])
    prior, trust = rough.T @ rough + 1e-5 * np.eye(count), np.ones(len(heights))
    for _ in range(3):
        rows = (shares * trust[:, None, None]).reshape(-1, count)
        field = np.linalg.solve(rows.T @ rows + prior, rows.T @ (wanted * trust[:, None]).ravel())
        trust = 1 / (1 + (np.ptp(shares @ field - wanted, axis=1) / (BENT * thickness)) ** 2)
    return field


def _around(points: Array, size: tuple[int, ...]) -> tuple[Array, Array]:
    """The four nodes of a grid around each point, and their weights. Its edges go on outwards."""
    points = np.clip(points, 0, np.subtract(size, 1 + 1e-6))
    first = points.astype(int)
    x, y = np.moveaxis(points - first, -1, 0)
    nodes = (first[..., 1] * size[0] + first[..., 0])[..., None] + (0, 1, size[0], size[0] + 1)
    return nodes, np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], axis=-1)
