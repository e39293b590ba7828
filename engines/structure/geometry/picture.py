"""A page in grey, level and at the scale of its ink, where rules run along rows and columns.

The page's `Ink` measures each pixel against the paper around it, and so loses its way beside a
shaded band. Tables are full of those, so they are looked for in the grey itself.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from engines.ocr.quads import bounds, corners, middle_bounds, tilt
from engines.ocr.reader import Upright
from engines.ocr.scaling import scaled
from engines.structure.geometry.perspective import fans
from spillgate.result import Array


@dataclass(frozen=True)
class Picture:
    grey: Array
    matrix: Array  # the homography from the upright page
    em: float

    @classmethod
    def of(cls, page: Upright) -> Self:
        scale = float(np.linalg.norm(np.diff(page.ink.from_page(np.eye(2)), axis=0))) / 2**0.5
        grey = scaled(cv2.cvtColor(page.image, cv2.COLOR_RGB2GRAY), scale)
        height, width = np.divide(grey.shape, page.image.shape[:2])
        picture, angle = cls(grey, np.diag([width, height, 1]), page.ink.em), tilt(page.quads)
        if abs(angle) * max(grey.shape) < 2:
            return picture
        turn = cv2.getRotationMatrix2D((0, 0), np.degrees(angle), 1)
        return picture._warped(np.vstack([turn, (0, 0, 1)]))

    def squared(self, levels: Array, uprights: Array, lines: Array) -> Self | None:
        """Seen from straight above, if its rules or lines show that the camera was not there."""
        across, down = fans(levels, uprights, lines, self.em)
        if across is None and down is None:
            return None
        height, width = self.grey.shape
        frame = corners(0, 0, width, height)
        seen = frame.copy()
        for way, fan in enumerate((across, down)):
            if fan is not None:
                slope, spread, middle = fan
                along, beside = frame[:, way], frame[:, 1 - way]
                seen[:, 1 - way] += (slope + spread * beside) * (along - middle)
        if abs(seen - frame).max() > 0.25 * min(width, height):
            return None
        return self._warped(cv2.getPerspectiveTransform(seen.astype("f"), frame.astype("f")))

    def from_page(self, points: Array) -> Array:
        return _moved(points, self.matrix)

    def to_page(self, points: Array) -> Array:
        return _moved(points, np.linalg.inv(self.matrix))

    def boxes_of(self, quads: Array) -> Array:
        return middle_bounds(self.from_page(quads))

    def _warped(self, matrix: Array) -> Self:
        extent = bounds(_moved(corners(0, 0, *self.grey.shape[::-1]), matrix))
        matrix = np.array([(1, 0, -extent[0]), (0, 1, -extent[1]), (0, 0, 1)]) @ matrix
        size = np.ceil(extent[2:] - extent[:2]).clip(1, 32000).astype(int).tolist()
        paper = (float(np.median(self.grey[::8, ::8])),)
        if matrix[2, :2].any():
            grey = cv2.warpPerspective(self.grey, matrix, size, borderValue=paper)
        else:
            grey = cv2.warpAffine(self.grey, matrix[:2], size, borderValue=paper)
        return type(self)(grey, matrix @ self.matrix, self.em)


def window(image: Array, box: Array) -> Array:
    left, top, right, bottom = (max(0, round(edge)) for edge in box.tolist())
    return image[top:bottom, left:right]


def _moved(points: Array, matrix: Array) -> Array:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(moved[..., :2] / moved[..., 2:])
