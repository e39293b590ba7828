"""Trace the detector's marks. PaddleOCR's own tracing stops at 1,000 lines and 32,767 pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from engines.ocr.quads import TALL, bounds, sides
from spillgate.result import Array

# PaddleOCR's own values: a marked pixel, a believable line, and the growth from core to outline.
MARKED, BELIEVED, UNCLIP = 0.3 * 255, 0.6 * 255, 1.5
SPINE = 13  # points along the middle of a line
LONG = 12  # in the thicknesses of its core, a line whose slope and bend can be told


class Outlines(NamedTuple):
    quads: Array  # N×4×2
    spines: Array  # M×SPINE×2, of the long lines
    thickness: Array  # of each of those


def trace(marks: Array) -> Array:
    """N×4×2 corners, from each pixel's chance, out of 255, of lying in the core of a line."""
    return outlines_of(marks).quads


def outlines_of(marks: Array) -> Outlines:
    quads, spines, thickness = [], [], []
    marked = (marks > MARKED).view(np.uint8)
    for contour in cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        centre, (width, height), angle = core = cv2.minAreaRect(contour)
        length, thick = max(width, height), min(width, height)
        if thick < 2:
            continue
        own = max(2, cv2.contourArea(contour) / length)
        is_long = length > LONG * own
        # A curved line fills little of its rectangle, so it is judged by its own pixels.
        if _mean_inside(marks, cv2.boxPoints(core)) < BELIEVED:
            if length < 4 * own or _mean_inside(marks, contour[:, 0]) < BELIEVED:
                continue
            thick = own
        growth = UNCLIP * length * thick / (length + thick)
        quads.append(_outline((centre, (width + growth, height + growth), angle)) + 0.5)
        if is_long:
            spines.append(_spine(contour, core) + 0.5)
            thickness.append((1 + UNCLIP) * own)
    return Outlines(
        _mended(np.array(quads, float).reshape(-1, 4, 2)),
        np.reshape(spines, (-1, SPINE, 2)),
        np.array(thickness),
    )


def _spine(contour: Array, core: cv2.typing.RotatedRect) -> Array:
    """The centres of equal stretches of it."""
    left, top, width, height = cv2.boundingRect(contour)
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(mask, [contour], (1,), offset=(-left, -top))
    pixels = cv2.findNonZero(mask)[:, 0]
    angle = np.radians(core[2] + 90 * (core[1][0] < core[1][1]))
    along = pixels @ (np.cos(angle), np.sin(angle))
    stretch = ((along - along.min()) * (SPINE / (np.ptp(along) + 1e-6))).astype(int)
    sums = [np.bincount(stretch, weights, SPINE) for weights in (*pixels.T, None)]
    return np.asarray(np.stack(sums[:2], axis=1) / np.maximum(sums[2], 1)[:, None] + (left, top))


def _mean_inside(marks: Array, outline: Array) -> float:
    points = np.rint(outline).astype(np.int32)
    (left, top), (right, bottom) = np.maximum(points.min(axis=0), 0), points.max(axis=0) + 1
    window = marks[top:bottom, left:right]
    mask = np.zeros_like(window)
    cv2.fillPoly(mask, [points - (left, top)], (1,))
    return float(cv2.mean(window, mask)[0])


def _outline(rectangle: cv2.typing.RotatedRect) -> Array:
    """Its corners, starting with the edge that points most nearly to the right."""
    quad = cv2.boxPoints(rectangle)
    edges = np.roll(quad, -1, axis=0) - quad
    return np.roll(quad, -int(np.argmax(edges[:, 0] / np.linalg.norm(edges, axis=1))), axis=0)


def _mended(quads: Array) -> Array:
    """Join the overlapping parts of a broken line, or what they share would be read twice."""
    boxes, kept = bounds(quads), np.ones(len(quads), bool)
    width, height = sides(quads)
    for along, length, thickness in ((0, width, height), (1, height, width)):
        running = np.flatnonzero(length >= TALL * thickness)
        for n in running[np.argsort(boxes[running, along])]:
            others = running[kept[running] & (running != n)]
            near, mine = boxes[others], boxes[n]
            shared = np.minimum(near[:, 2:], mine[2:]) - np.maximum(near[:, :2], mine[:2])
            spread = np.maximum(near[:, 2:], mine[2:]) - np.minimum(near[:, :2], mine[:2])
            level = spread[:, 1 - along] < 1.25 * np.minimum(thickness[others], thickness[n])
            for other in others[level & (shared[:, along] > 0.45 * thickness[n])][:1]:
                points = np.concatenate([quads[n], quads[other]]).astype(np.float32)
                quads[other] = _outline(cv2.minAreaRect(points))
                boxes[other], kept[n] = bounds(quads[other]), False
    return np.compress(kept, quads, axis=0)
