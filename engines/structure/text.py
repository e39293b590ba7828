"""The reader's detector and recogniser, in the form in which PP-StructureV3 calls its own.

So they are loaded once, and the pipeline keeps to the reader's tiles and batches. By itself it
would detect on up to 4,000 pixels a side, which takes gigabytes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from engines.model import Job
from engines.ocr import gutters
from engines.ocr.ink import Ink
from engines.ocr.reader import Reader
from engines.ocr.recognizer import GPU_BATCH
from engines.ocr.strips import to_height
from spillgate.result import Array


class TextSteps:
    """Images are BGR. Of the pipeline's settings, none applies."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.job = Job({})  # the one that the pipeline is working on
        # The pipeline passes on only these two of a reading's parts.
        self.places: dict[tuple[str, float], Sequence[float]] = {}

    def detect(self, images: Sequence[Array], **_: Any) -> Iterator[dict[str, Any]]:
        for image in images:
            page = np.ascontiguousarray(image[..., ::-1])
            quads = self.reader.detector.find(self.job, page)
            parts = [quad for own in gutters.cut(Ink(page, quads), quads) for quad in own]
            quads = np.reshape(parts, (-1, 4, 2))
            yield {"dt_polys": np.rint(quads).clip(0, image.shape[1::-1]).astype(np.int32)}

    def recognize(self, crops: Array | Sequence[Array], **_: Any) -> Iterator[dict[str, Any]]:
        crops = [crops] if isinstance(crops, np.ndarray) else crops
        for start in range(0, len(crops), GPU_BATCH):
            batch = crops[start : start + GPU_BATCH]
            strips = [to_height(crop[..., ::-1]) for crop in batch if crop.size]
            readings = iter(self.reader.recognizer.decoded(self.job, strips))
            for crop in batch:
                text, score, places = next(readings) if crop.size else ("", 0.0, ())
                self.places[text.strip(), score] = places
                yield {"rec_text": text, "rec_score": score, "vis_font": None}
