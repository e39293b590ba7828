"""The geometry of a line's outline: four corners, clockwise from the top left."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import numpy as np

from spillgate.documents.page import BBox, Line, Span
from spillgate.result import Array

if TYPE_CHECKING:  # it imports OpenCV, and this module
    from engines.ocr.flattening import Flattening

TALL = 1.5  # an outline this much higher than wide holds a line that runs downwards


@dataclass(frozen=True, eq=False)
class TextLine:
    """A line that has been read, in the pixels of the upright page."""

    quad: Array
    text: str
    confidence: float
    _: KW_ONLY
    # The middle of each character but the spaces, as a share of the length; empty if not known.
    places: Sequence[float] = ()
    formulas: Sequence[Span] = ()  # the stretches of `text` that have a `latex`


def quads_of(lines: Sequence[TextLine]) -> Array:
    return np.array([line.quad for line in lines], float).reshape(-1, 4, 2)


def sides(quads: Array) -> tuple[Array, Array]:
    """The width and the height of each outline, measured along its own edges."""
    across, down = quads[..., 1, :] - quads[..., 0, :], quads[..., 3, :] - quads[..., 0, :]
    return np.linalg.norm(across, axis=-1), np.linalg.norm(down, axis=-1)


def bounds(quads: Array) -> Array:
    """Left, top, right and bottom."""
    return np.concatenate([quads.min(axis=-2), quads.max(axis=-2)], axis=-1)


def middle_bounds(quads: Array) -> Array:
    """Of the middles of the edges, which unlike the corners hardly move when a line is askew."""
    return bounds((quads + np.roll(quads, 1, axis=-2)) / 2)


def corners(left: float, top: float, right: float, bottom: float) -> Array:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def divided(quad: Array, count: int) -> list[Array]:
    """An outline as `count` equal ones, from its left to its right."""
    return [part_of(quad, n / count, (n + 1) / count) for n in range(count)]


def part_of(quad: Array, start: float, stop: float, downwards: bool = False) -> Array:
    """The outline between two shares of its length."""
    if downwards:
        return np.roll(part_of(np.roll(quad, -1, axis=0), start, stop), 1, axis=0)
    along = quad[1] - quad[0]
    return np.asarray(quad[[0, 0, 3, 3]] + np.outer([start, stop, stop, start], along))


def crop(image: Array, box: Array) -> tuple[Array, Array]:
    """What a box holds of an image, which is a pixel at least, and its top left corner."""
    corner = np.clip(box[:2], 0, np.array(image.shape[1::-1]) - 1).astype(int)
    right, bottom = np.maximum(np.ceil(box[2:]).astype(int), corner + 1)
    return image[corner[1] : bottom, corner[0] : right], corner


def run_downwards(quads: Array) -> bool:
    """Whether most of the text, by its length, is in lines that run down the image."""
    width, height = sides(quads)
    return bool(height[height >= TALL * width].sum() > width[width >= TALL * height].sum())


def tilt(quads: Array) -> float:
    """The median slope of the lines, by length, in radians."""
    width, height = sides(quads)
    length = np.maximum(width, height)
    weights = np.where(length >= TALL * np.minimum(width, height), length, 0)
    if not weights.any():
        return 0.0
    top = quads[:, 1] - quads[:, 0]
    angles = np.arctan2(top[:, 1], top[:, 0])
    order = np.argsort(angles)
    return float(angles[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])


def levelling(angle: float) -> Array:
    """The matrix by which points are multiplied to make lines of this slope level."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


@dataclass(frozen=True)
class Frame:
    """The upload's size, any flattening, and the quarter turns anticlockwise that followed."""

    width: int
    height: int
    turns: int = 0
    flattening: "Flattening | None" = None

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.turns % 2 else (self.width, self.height)

    def to_upload(self, points: Array) -> Array:
        """Points of the upright page, as whole pixels inside the upload."""
        x, y = points[..., 0], points[..., 1]
        w, h = self.flattening.size if self.flattening else (self.width, self.height)
        moved = np.stack([(x, y), (w - y, x), (w - x, h - y), (y, h - x)][self.turns], axis=-1)
        if self.flattening:
            moved = self.flattening.to_upload(moved)
        return np.asarray(np.clip(np.rint(moved), 0, (self.width, self.height)), int)

    def to_upright(self, points: Array) -> Array:
        """Points of the upload, on an upright page that was not flattened."""
        x, y = points[..., 0], points[..., 1]
        w, h = self.width, self.height
        return np.stack([(x, y), (y, w - x), (w - x, h - y), (h - y, x)][self.turns], axis=-1)

    def bbox(self, points: Array) -> BBox:
        return [int(edge) for edge in self._bounds(points)]

    def line(self, line: TextLine) -> Line:
        return self.lines([line])[0]

    def lines(self, lines: Sequence[TextLine]) -> list[Line]:
        quads = quads_of(lines)
        polygons = self.to_upload(quads)
        boxes = self._bounds(quads) if self.flattening else bounds(polygons)
        written: list[Line] = [
            {"text": one.text, "bbox": box, "polygon": quad, "confidence": round(one.confidence, 4)}
            for one, box, quad in zip(lines, boxes.tolist(), polygons.tolist(), strict=True)
        ]
        for line, one in zip(written, lines, strict=True):
            if one.formulas:
                line["formulas"] = list(one.formulas)
        return written

    def _bounds(self, outlines: Array) -> Array:
        if self.flattening:  # an edge is curved in the upload
            ends = np.roll(outlines, 1, axis=-2)
            outlines = np.concatenate(np.linspace(outlines, ends, 12, endpoint=False), axis=-2)
        return bounds(self.to_upload(outlines))
