"""Cut a line out of its page as a level strip, of the height that the recogniser reads."""

import math

import cv2
import numpy as np

from engines.ocr.quads import bounds, crop, divided, sides
from spillgate.result import Array

HEIGHT = 48
NARROWEST = 128  # PaddleOCR pads every strip to 320 pixels, most of the cost of a table's cell
STROKE_PITCH = 9  # the recogniser drops letters whose strokes are closer than this
LONGEST = 2400  # the recogniser loses its way in longer strips, and squeezes those over 3,200
_WARP_LIMIT = 16000  # OpenCV warps nothing over 32,767 pixels


def cut_strip(image: Array, quad: Array, turns: int) -> Array:
    """What the outline holds, after so many quarter turns anticlockwise."""
    quad = np.roll(quad, -turns, axis=0)
    length, thickness = sides(quad)
    count = math.ceil(length * max(1, HEIGHT / thickness) / _WARP_LIMIT)
    return np.hstack([_level(image, part) for part in divided(quad, count)])


def _level(image: Array, quad: Array) -> Array:
    length, thickness = map(float, sides(quad))
    # Warping cannot average, so large type is levelled at its own size and shrunk afterwards.
    height = round(thickness) if thickness > 2 * HEIGHT else HEIGHT
    width = max(1, round(length * height / thickness))
    picture, corner = crop(image, bounds(quad) + np.array([-2, -2, 2, 2]))
    across, down = (quad[1] - quad[0]) / width, (quad[3] - quad[0]) / height
    origin = quad[0] + (across + down) / 2 - corner - 0.5
    strip = cv2.warpAffine(
        picture,
        np.column_stack([across, down, origin]),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        # Past the edge of a tight crop lies paper, not more of the strokes that touch it.
        borderValue=np.median(picture[::2, :: 1 + picture.shape[1] // 32], axis=(0, 1)).tolist(),
    )
    shrunk = max(1, round(width * HEIGHT / height)), HEIGHT
    return cv2.resize(strip, shrunk, interpolation=cv2.INTER_AREA)


def to_height(picture: Array) -> Array:
    """A line that another step has cut out, as a strip."""
    shrinking = cv2.INTER_AREA if len(picture) > 2 * HEIGHT else cv2.INTER_LINEAR
    size = max(1, HEIGHT * picture.shape[1] // len(picture)), HEIGHT
    return cv2.resize(picture, size, interpolation=shrinking)


def condensed(strip: Array, least: float) -> Array:
    """The strip narrowed as far as its strokes allow, to no less than the share `least`.

    The recogniser's cost follows a strip's width, and most type is wider than it needs.
    """
    width = strip.shape[1]
    if width <= NARROWEST:
        return strip
    grey = cv2.cvtColor(strip[HEIGHT // 2 - 4 : HEIGHT // 2 + 8 : 4], cv2.COLOR_RGB2GRAY)
    dark = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1].astype(np.int8)
    pitches = np.concatenate([np.diff(np.flatnonzero(np.diff(row) > 0)) for row in dark])
    share = STROKE_PITCH / np.quantile(pitches, 0.3) if len(pitches) else 1
    width = max(NARROWEST, round(width * min(1, max(least, share))))
    return cv2.resize(strip, (width, HEIGHT), interpolation=cv2.INTER_AREA)


def break_strip(strip: Array) -> list[Array]:
    """Pieces that the recogniser can take, broken in the widest gaps so that words stay whole."""
    pieces = []
    while strip.shape[1] > LONGEST:
        start, stop = LONGEST // 2, min(LONGEST, strip.shape[1] - 4 * HEIGHT)
        ink = strip[:, start:stop].std(axis=0).sum(axis=1)
        kernel = np.hanning(HEIGHT // 2)
        gap = start + len(kernel) // 2 + int(np.convolve(ink, kernel, "valid").argmin())
        pieces.append(strip[:, :gap])
        strip = strip[:, gap:]
    return [*pieces, strip]
