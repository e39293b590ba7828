"""A page's ink, apart from its paper and its lighting, as separate marks.

It is levelled and scaled so that text runs to the right and the usual type is `em` pixels high.
"""

import math

import cv2
import numpy as np

from engines.ocr.quads import bounds, corners, middle_bounds, run_downwards, sides, tilt
from engines.ocr.scaling import scaled
from spillgate.documents.rows import TYPE_SHARE
from spillgate.result import Array

EM = 24
MOST_PIXELS, LONGEST = 16e6, 30000
FAINTEST = 24  # of 255, the least contrast with the paper that is ever ink
STROKE = 0.42  # the share of the text's own contrast that makes a mark
HAIRLINE = 0.16  # the same, of a level rule that is thinner than the scan's pixels


class Ink:
    """`boxes` has left, top, right and bottom for each mark, which is a connected spot of ink."""

    def __init__(self, image: Array, quads: Array, may_be_vertical: bool = True) -> None:
        height, width = image.shape[:2]
        em = _type_size(quads) or min(min(height, width) / 2, max(height, width) / 70)
        scale = min(EM / em, 2, math.sqrt(MOST_PIXELS / height / width), LONGEST / (height + width))
        self.em = em * scale
        self.vertical = may_be_vertical and run_downwards(quads)
        angle = tilt(quads) + self.vertical * np.pi / 2
        self.grey, self._matrix = _levelled(image, scale, angle)
        self.contrast = _against_paper(self.grey, self.em)
        self.full = _contrast_of_text(self.contrast, self.boxes_of(quads))
        self.mask: Array = (self.contrast > max(FAINTEST, STROKE * self.full)).view(np.uint8)
        self.mask |= _hairlines(self.contrast, max(FAINTEST / 2, HAIRLINE * self.full))
        stats = cv2.connectedComponentsWithStats(self.mask)[2][1:]
        stats = stats[stats[:, cv2.CC_STAT_AREA] > self.em**2 / 200]  # less the dust
        self.boxes, self.areas = _boxes(stats), stats[:, cv2.CC_STAT_AREA]
        self.widths, self.heights = stats[:, 2], stats[:, 3]
        self.xs, self.ys = ((self.boxes[:, :2] + self.boxes[:, 2:]) / 2).T
        self._downwards = np.argsort(self.ys)
        self._levels = self.ys[self._downwards]

    def from_page(self, points: Array) -> Array:
        return np.asarray(points @ self._matrix[:, :2].T + self._matrix[:, 2])

    def to_page(self, points: Array) -> Array:
        return np.asarray((points - self._matrix[:, 2]) @ np.linalg.inv(self._matrix[:, :2]).T)

    def boxes_of(self, quads: Array) -> Array:
        """Where outlines on the page lie here."""
        return middle_bounds(self.from_page(quads))

    def quad_of(self, box: Array) -> Array:
        """Where a box here lies on the page."""
        return np.roll(self.to_page(corners(*box)), int(self.vertical), axis=0)

    def within(self, left: float, top: float, right: float, bottom: float) -> Array:
        """The indices of the marks whose centres lie in a box, from the left."""
        near = self._downwards[slice(*np.searchsorted(self._levels, (top, bottom)))]
        near = near[(left <= self.xs[near]) & (self.xs[near] <= right)]
        return np.asarray(near[np.argsort(self.boxes[near, 0])])

    def glyphs(self, box: Array) -> Array:
        """The marks in a line's box, less the rules and frames that pass through it."""
        marks, thickness = self.within(*box), box[3] - box[1]
        ruled = (self.widths[marks] > 2 * thickness) & (self.heights[marks] < thickness / 4)
        return np.asarray(marks[~ruled & (self.heights[marks] < 1.2 * thickness)])

    def hull(self, marks: Array) -> Array:
        return bounds(self.boxes[marks].reshape(-1, 2))

    def window(self, left: float, top: float, right: float, bottom: float) -> Array:
        return self.mask[pixels(left, top, right, bottom)]


def pixels(left: float, top: float, right: float, bottom: float) -> tuple[slice, slice]:
    left, top, right, bottom = (max(0, round(edge)) for edge in (left, top, right, bottom))
    return slice(top, bottom), slice(left, right)


def runs(boxes: Array, gap: float) -> list[Array]:
    """The indices of boxes that are given from the left, in groups that such gaps part."""
    gaps = boxes[1:, 0] - np.maximum.accumulate(boxes[:-1, 2])
    return np.split(np.arange(len(boxes)), np.flatnonzero(gaps >= gap) + 1) if len(boxes) else []


def _boxes(stats: Array) -> Array:
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(float)


def _type_size(quads: Array) -> float:
    """That which most of the characters are in, or 0 if there are none."""
    thickness, length = np.sort(sides(quads), axis=0)
    order = np.argsort(thickness)
    counts = np.cumsum((length / np.maximum(thickness, 1))[order])
    middle = order[np.searchsorted(counts, counts[-1:] / 2)]
    return TYPE_SHARE * float(thickness[middle].sum())


def _levelled(image: Array, scale: float, angle: float) -> tuple[Array, Array]:
    """In grey, with the affine matrix that takes the image's points there."""
    grey = scaled(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), scale)
    height, width = grey.shape
    matrix: Array = np.eye(2, 3)
    if abs(angle) * max(width, height) > 1:
        matrix = cv2.getRotationMatrix2D((0, 0), np.degrees(angle), 1)
        extent = bounds(corners(0, 0, width, height) @ matrix[:, :2].T)
        matrix[:, 2] = -extent[:2]
        turned = np.ceil(extent[2:] - extent[:2]).astype(int).tolist()
        grey = cv2.warpAffine(grey, matrix, turned, borderValue=(float(np.median(grey[::8, ::8])),))
    return grey, matrix * (width / image.shape[1], height / image.shape[0], 1)


def _against_paper(grey: Array, em: float) -> Array:
    """How far each pixel is from the paper around it, lighter or darker, over its brightness."""
    step = max(1, round(em / 3))
    paper = cv2.resize(cv2.medianBlur(grey[::step, ::step].copy(), 11), grey.shape[::-1])
    light = cv2.max(paper, grey).clip(80, None)
    return cv2.divide(cv2.absdiff(grey, paper), light, scale=255)


def _hairlines(contrast: Array, least: float) -> Array:
    around = np.zeros((7, 1), np.uint8)
    around[[0, -1]] = 1
    ridges = (cv2.subtract(contrast, cv2.dilate(contrast, around)) > least).view(np.uint8)
    return cv2.morphologyEx(ridges, cv2.MORPH_OPEN, np.ones((1, EM // 2 - 1), np.uint8))


def _contrast_of_text(contrast: Array, boxes: Array) -> float:
    longest = boxes[np.argsort(boxes[:, 0] - boxes[:, 2])[:15]].clip(0).astype(int)
    lines = [contrast[top:bottom:2, left:right:3] for left, top, right, bottom in longest]
    darkest = [np.quantile(line, 0.97) for line in lines if line.size]
    return float(np.median(darkest) if darkest else contrast.max())
