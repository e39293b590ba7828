"""The ink in a part of the page that is neither a word nor a rule."""

from collections.abc import Sequence

import cv2
import numpy as np

from engines.ocr.quads import quads_of
from engines.structure.geometry.picture import Picture, window
from engines.structure.geometry.rules import Rules
from engines.structure.geometry.words import Word
from spillgate.result import Array

CONTRAST = 50  # grey levels, on white paper
# In ems.
MARGIN = 0.25  # around a word, for its accents, indices and tails
SMALLEST = 0.3  # anything shorter both ways is dust, unless it is flat like a hyphen
TALLEST = 1.6  # anything taller is drawn, not written


class Marks:
    def __init__(self, picture: Picture, rules: Rules, words: Sequence[Word], box: Array) -> None:
        self._em = em = float(np.median([word.size for word in words] or picture.em))
        grey, self._corner = window(picture.grey, box), np.rint(box[:2]).clip(0)
        self._loose: Array = np.zeros((1, 1), np.uint8)
        self._written = 0
        if not grey.size:
            return
        # Edges, so that light type counts as dark does, and a shade does not count at all.
        least = CONTRAST * max(0.6, cv2.mean(grey)[0] / 255)
        edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > least
        ruled = cv2.dilate(window(rules.mask, box), np.ones((3, 3), np.uint8))
        self._loose = cv2.subtract(edges.view(np.uint8), ruled)
        total = cv2.countNonZero(self._loose)
        outlines = picture.boxes_of(quads_of([word.line for word in words]))
        for word, outline in zip(words, outlines, strict=True):
            grown = np.add(word.box, MARGIN * em * np.array([-1, -1, 1, 1]))
            grown[1::2] = min(grown[1], outline[1]), max(grown[3], outline[3])
            window(self._loose, grown - np.tile(self._corner, 2))[:] = 0
        self._written = total - cv2.countNonZero(self._loose)

    def drawn_share(self) -> float:
        """The share of the ink that is curves, arrows or pictures."""
        boxes, areas = self._groups()
        drawn = areas[boxes[:, 3] - boxes[:, 1] > TALLEST * self._em].sum()
        return float(drawn / max(1, self._written + areas.sum()))

    def like_text(self) -> Array:
        """The boxes of what may be a short word that the detector overlooked."""
        boxes, _ = self._groups()
        width, height = (boxes[:, 2:] - boxes[:, :2]).T / self._em
        inside = (boxes[:, :2] > 0).all(axis=1) & (boxes[:, 2:] < self._loose.shape[::-1]).all(1)
        hyphen = width > np.maximum(0.75 * SMALLEST, 1.4 * height)
        sized = (hyphen | (np.maximum(width, height) > SMALLEST)) & (height < TALLEST) & (width < 8)
        ruled = (height < 0.3) & (width > 1.5)
        return np.asarray(boxes[inside & sized & ~ruled] + np.tile(self._corner, 2))

    def _groups(self) -> tuple[Array, Array]:
        near = np.ones((round(0.2 * self._em) | 1, round(0.5 * self._em) | 1), np.uint8)
        joined = cv2.morphologyEx(self._loose, cv2.MORPH_CLOSE, near)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
        areas = np.bincount(labels[self._loose > 0], minlength=count)[1:]
        return np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]).astype(float), areas
