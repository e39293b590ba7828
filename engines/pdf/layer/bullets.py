"""A browser draws a list's bullets as shapes. They become characters, as in other PDFs."""

import numpy as np

from engines.pdf.layer.characters import RIGHT_TO_LEFT
from engines.pdf.layer.pieces import Piece
from spillgate.result import Array

_MAX_DOTS = 400  # more are a chart's


def bullet_pieces(dots: Array, printed: list[Piece]) -> list[Piece]:
    """One for each dot that stands alone before a line, and is as small as a bullet of its type."""
    level = [piece for piece in printed if piece.angle == 0]
    if not level or not 0 < len(dots) <= _MAX_DOTS:
        return []
    start, end, baseline, size = np.array([(p.start, p.end, p.baseline, p.size) for p in level]).T
    bullets = []
    for left, top, right, bottom in dots.tolist():
        rise = (baseline - (top + bottom) / 2) / size
        gap = np.maximum(start - right, left - end) / size
        near = np.flatnonzero((rise > 0.15) & (rise < 0.6) & (gap < 1.6))
        if not len(near) or gap[near].min() < 0.25 or len(set(start[near] > left)) > 1:
            continue
        first = level[near[gap[near].argmin()]]
        leads = first.start > left or RIGHT_TO_LEFT.search(first.text)
        if leads and 0.15 < (right - left) / first.size < 0.45:
            bullets.append(Piece("•", left, right, first.baseline, first.size, first.em, 0.0))
    return bullets
