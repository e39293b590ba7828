"""Geometry of upright boxes."""

from collections.abc import Sequence

from spillgate.documents.page import BBox


def around(boxes: Sequence[BBox]) -> BBox:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return [min(lefts), min(tops), max(rights), max(bottoms)]


def lies_in(inner: BBox, outer: BBox) -> bool:
    """Whether most of `inner` does."""
    width, height = _overlap(inner, outer)
    area = (inner[2] - inner[0]) * (inner[3] - inner[1])
    return width > 0 and 2 * width * height > area


def are_neighbours(one: BBox, other: BBox) -> bool:
    """Whether two lines of writing are no further apart than the thinner one is thick."""
    thickness = min(min(box[2] - box[0], box[3] - box[1]) for box in (one, other))
    return min(_overlap(one, other)) >= -thickness


def moved(box: BBox, origin: BBox) -> BBox:
    """A box in the crop `origin`, as a box in the whole image."""
    return [edge + origin[n % 2] for n, edge in enumerate(box)]


def _overlap(one: BBox, other: BBox) -> tuple[int, int]:
    """Across and down; a gap is negative."""
    return (
        min(one[2], other[2]) - max(one[0], other[0]),
        min(one[3], other[3]) - max(one[1], other[1]),
    )
