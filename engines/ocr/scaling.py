"""Scale a whole page."""

import cv2
import numpy as np

from spillgate.result import Array


def scaled(image: Array, scale: float) -> Array:
    """To whole pixels, and one at least."""
    size = np.maximum(1, np.rint(np.array(image.shape[1::-1]) * scale)).astype(int)
    shrinking = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    return cv2.resize(image, size.tolist(), interpolation=shrinking)
