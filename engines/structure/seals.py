"""Read a seal, whose lines bend around its rim."""

import numpy as np

from engines.model import Job
from engines.ocr.quads import crop
from engines.ocr.recognizer import Recognizer
from engines.ocr.strips import to_height
from engines.paddlekit.network import Network
from spillgate.result import Array

# PaddleOCR's own settings for seals, but with a fixed size, which bounds time and memory.
DETECTION = {
    "limit_side_len": 736,
    "limit_type": "resize_long",
    "thresh": 0.2,
    "box_thresh": 0.6,
    "unclip_ratio": 0.5,
}


class SealReader:
    def __init__(self, network: Network, recognizer: Recognizer) -> None:
        from paddlex.inference.pipelines.components import CropByPolys

        self._network = network
        self._recognizer = recognizer
        self._unbend = CropByPolys(det_box_type="poly")

    def read(self, job: Job, image: Array, box: Array) -> str:
        """The lines of the seal in a box, from the top."""
        picture = np.ascontiguousarray(crop(image, box)[0])
        (found,) = self._network.predict(picture[..., ::-1].copy(), **DETECTION)
        outlines = sorted(found["dt_polys"], key=lambda points: points[:, 1].mean())
        strips = [to_height(strip) for strip in self._unbend(picture, outlines) if strip.size]
        return "\n".join(text for text, _ in self._recognizer.read_strips(job, strips) if text)
