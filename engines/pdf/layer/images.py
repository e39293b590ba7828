"""What a page's images amount to: rules, grounds, pictures, and places that may show text."""

from dataclasses import dataclass

import cv2
import numpy as np
import pypdfium2

from engines.pdf.layer.drawings import SMALLEST_PICTURE, THIN, WHOLE_PAGE
from engines.pdf.layer.geometry import (
    NO_BOXES,
    area,
    around,
    around_each,
    clusters,
    extent,
    grown,
    inside,
    merged,
    overlap,
)  # fmt: skip
from engines.pdf.layer.objects import IMAGE, TEXT, Objects
from engines.pdf.layer.pixels import View, without
from spillgate.result import Array

_MAX_LOOKS = 24  # smaller pictures beyond these are taken to hold text
_LOWEST_TEXT = 5.0  # points
_CONTRAST = 18  # grey levels between a mark and its surroundings
_MAX_MARKS = 800  # with more, some are sure to stand in a row


@dataclass
class Images:
    rules: Array
    fills: Array
    pictures: Array
    unread: Array


def read_images(
    page: pypdfium2.PdfPage, objects: Objects, stamps: Array, trusted: Array, hidden: Array
) -> Images:
    """`trusted` and `hidden` are the centres of such glyphs. `stamps` are annotations' boxes."""
    rules, boxes = _rules_and_wholes(objects.boxes[objects.rows(IMAGE)], objects.page)
    short, long = np.sort(extent(boxes), axis=1).T
    boxes = boxes[(short >= _LOWEST_TEXT) & ((long >= SMALLEST_PICTURE) | (long >= 2 * short))]
    boxes = boxes[np.argsort(-area(boxes))]
    fills, pictures, unread = [], [], []
    for n, box in enumerate([*boxes, *overlap(stamps, objects.page)]):
        is_stamp = n >= len(boxes)
        if n >= _MAX_LOOKS:
            pictures.append(box)
            unread.append(box)
            continue
        above, beneath = int(inside(trusted, box).sum()), int(inside(hidden, box).sum())
        if not len(trusted) or beneath > max(2, above):  # a scan, perhaps with its hidden OCR
            pictures.append(box)
            unread.append(box)
            continue
        view = View(page, box)
        with without(objects.handles[objects.kinds == TEXT if not is_stamp else slice(None)]):
            grey = cv2.cvtColor(view.render(annotations=is_stamp), cv2.COLOR_BGRA2GRAY)
        marks = _lettered(grey)
        is_ground = above > 0 and (area(box) > 0.6 * area(objects.page) or _is_flat(grey))
        if marks is not None:
            unread.append(overlap(grown(view.to_page(marks), 6), box) if is_ground else box)
        if is_ground and marks is None and area(box) < WHOLE_PAGE * area(objects.page):
            fills.append(box)
        elif not is_ground and extent(box).min() >= SMALLEST_PICTURE:
            pictures.append(box)
    return Images(rules, *(np.reshape(found, (-1, 4)) for found in (fills, pictures, unread)))


def painted_text(page: pypdfium2.PdfPage, objects: Objects, hidden: Array) -> Array:
    """Those places of `hidden` glyphs' boxes that show letters all the same.

    A browser paints a gradient through a mask of the text, and lays an invisible copy over it.
    """
    hidden = overlap(hidden, objects.page)
    places = merged(hidden[area(hidden) > 0], objects.page)
    places = places[extent(places).min(axis=1) >= _LOWEST_TEXT]
    if not len(places):
        return NO_BOXES
    places = places[np.argsort(-area(places))[:_MAX_LOOKS]]
    with without(objects.handles[objects.kinds == TEXT]):
        views = (View(page, box).render(annotations=False) for box in places)
        marks = [_lettered(cv2.cvtColor(view, cv2.COLOR_BGRA2GRAY)) for view in views]
    return np.asarray(places[[found is not None for found in marks]])


def _rules_and_wholes(parts: Array, page: Array) -> tuple[Array, Array]:
    """A thin image is a rule, unless it is one of the strips that a printer cut a picture into."""
    short, long = np.sort(extent(parts), axis=1).T
    labels = clusters(parts, page)
    wholes = around_each(parts, labels)
    solid = np.bincount(labels, area(parts)) > area(wholes) / 2
    solid &= extent(wholes).min(axis=1) > THIN
    loose = ~solid[labels]
    rules = parts[loose & (short <= THIN) & (long > THIN)]
    return rules, np.r_[wholes[solid], merged(parts[loose & (short > THIN)], page)]


def _is_flat(grey: Array) -> bool:
    return bool(cv2.meanStdDev(grey)[1].item() < 24)


def _lettered(grey: Array) -> Array | None:
    """The box around a picture's marks, if some stand in a row as letters do.

    It errs towards text, since a wrong yes only costs time.
    """
    ground = cv2.blur(grey, (31, 31))
    found, lettered = [], False
    for contrast in (cv2.subtract(ground, grey), cv2.subtract(grey, ground)):
        ink = (contrast > _CONTRAST).view(np.uint8)
        if not cv2.countNonZero(ink):
            continue
        stats = cv2.connectedComponentsWithStats(ink)[2][1:].astype(float)
        short, long = np.sort(stats[:, 2:4], axis=1).T
        stats = stats[(long >= 5) & (stats[:, 4] >= 6) & (long < 25 * short)]
        marks = np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4]]
        found.append(marks)
        lettered = lettered or len(marks) > _MAX_MARKS or _is_word(stats, ink)
        lettered = lettered or _in_a_row(marks) or _in_a_row(marks[:, [1, 0, 3, 2]])
    return around(np.concatenate(found)) if lettered else None


def _is_word(stats: Array, ink: Array) -> bool:
    """Whether one mark is letters that touch: long, and crossed by many strokes."""
    for left, top, width, height, count in stats[stats[:, 2] > 2 * stats[:, 3]].astype(int):
        middle = ink[top + height // 2, left : left + width]
        strokes = np.count_nonzero(middle[1:] > middle[:-1])
        if height >= 5 and count > 0.2 * width * height and strokes >= max(3, width / height):
            return True
    return False


def _in_a_row(marks: Array) -> bool:
    """Whether a mark has one of its own height close on each side; or, of a few, on one side."""
    left, top, right, bottom = marks[marks[:, 3] - marks[:, 1] >= 5].T.astype(np.float32)
    height = (bottom - top)[:, None]
    level = np.minimum(abs(bottom - bottom[:, None]), abs(top - top[:, None])) <= 0.2 * height
    gap = left - right[:, None]
    follows = level & (gap > -0.2 * height) & (gap < 0.8 * height) & (left > left[:, None])
    follows &= (height < 1.7 * height.T) & (1.7 * height > height.T)
    return bool(
        (follows.any(axis=0) & follows.any(axis=1)).any() or (len(left) < 12 and follows.any())
    )
