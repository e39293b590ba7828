"""Find the empty brackets that an answer goes in. The detector passes over such thin marks."""

from collections.abc import Iterator

import numpy as np

from engines.ocr.ink import Ink
from engines.ocr.inline.bands import Bands
from engines.ocr.inline.splicing import Insert

TEXT = "( )"
NARROWEST, WIDEST = 0.8, 6  # ems of paper between the two


def find(bands: Bands) -> Iterator[Insert]:
    ink, em = bands.ink, bands.ink.em
    shaped = (ink.heights > 0.65 * em) & (ink.heights < 1.4 * em) & (ink.heights > 2 * ink.widths)
    for opening in np.flatnonzero(shaped & (ink.areas < 0.6 * ink.widths * ink.heights)):
        left, top, right, bottom = ink.boxes[opening]
        if ink.window(right + 1, top, right + NARROWEST * em, bottom).any():
            continue
        after = ink.within(right, top, right + WIDEST * em, bottom)
        if not len(after) or not shaped[closing := after[0]]:
            continue
        level = np.abs(ink.boxes[closing, 1::2] - (top, bottom)).max() < 0.2 * em
        if level and _bow(ink, opening) < -0.05 and _bow(ink, closing) > 0.05:
            yield Insert(
                np.array([left, top, ink.boxes[closing, 2], bottom]), ink.ys[opening], TEXT
            )


def _bow(ink: Ink, mark: int) -> float:
    """How far its middle is to the right of its ends, over its height."""
    rows, columns = np.nonzero(ink.window(*ink.boxes[mark]))
    fifths = 5 * rows // ink.heights[mark]
    top, middle, bottom = (columns[fifths == n].mean() / ink.heights[mark] for n in (0, 2, 4))
    return float(middle - (top + bottom) / 2)
