"""Read the text inside outlines."""

from collections.abc import Sequence

import numpy as np

from engines.model import Job
from engines.ocr.quads import TALL, TextLine, sides
from engines.ocr.strips import HEIGHT, NARROWEST, break_strip, condensed, cut_strip
from engines.paddlekit.network import Network
from engines.paddlekit.parallel import side_by_side
from spillgate.documents import script
from spillgate.result import Array

GPU_BATCH = 16  # on a CPU a batch is no faster, and its padding is wasted
BATCH_WIDTH = 9600  # the most pixels along all of a batch's padded strips, which bounds its memory


class Recognizer:
    def __init__(self, network: Network, condense: float) -> None:
        self._network = network
        self._condense = condense
        self._batch = GPU_BATCH if network.on_gpu else 1

    def read(self, job: Job, image: Array, quads: Array, turns: int = 0) -> list[TextLine]:
        """A line for each outline. A tall one is laid down, and all get `turns` quarter turns."""
        width, height = sides(quads)
        laid = (height >= TALL * width) + turns
        # Longest first: the threads then finish together, and a batch needs little padding.
        order = np.argsort(-np.maximum(width / height, height / width), kind="stable")
        batches = [order[n : n + self._batch] for n in range(0, len(order), self._batch)]

        def read_batch(batch: Array) -> list[tuple[str, float]]:
            return self.read_strips(job, [cut_strip(image, quads[n], laid[n]) for n in batch])

        readings = [one for batch in side_by_side(job, read_batch, batches) for one in batch]
        return [TextLine(quads[n], *readings[rank]) for n, rank in enumerate(np.argsort(order))]

    def read_strips(self, job: Job, strips: Sequence[Array]) -> list[tuple[str, float]]:
        """The text of each level RGB strip, and the confidence in it."""
        broken = [break_strip(condensed(strip, self._condense)) for strip in strips]
        pieces = [np.ascontiguousarray(piece[..., ::-1]) for strip in broken for piece in strip]
        widest = max((piece.shape[1] for piece in pieces), default=1)
        results, batch = [], min(self._batch, BATCH_WIDTH // widest)
        with self._network.predictor() as predictor:
            predictor.pre_tfs["ReisizeNorm"].rec_image_shape = [3, HEIGHT, NARROWEST]
            for result in predictor.predict(pieces, batch_size=batch):
                job.check()
                results.append((result["rec_text"], float(result["rec_score"])))
        remaining = iter(results)
        return [_joined([next(remaining) for _ in strip]) for strip in broken]


def _joined(pieces: Sequence[tuple[str, float]]) -> tuple[str, float]:
    characters = sum(len(text) for text, _ in pieces)
    confidence = sum(len(text) * score for text, score in pieces) / max(1, characters)
    return script.join(script.in_reading_order([text for text, _ in pieces])), confidence
