"""Read the text inside outlines."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from engines.model import Job
from engines.ocr.decoding import Decoded, decode, joined
from engines.ocr.quads import TALL, TextLine, sides
from engines.ocr.strips import HEIGHT, NARROWEST, break_strip, condensed, cut_strip
from engines.paddlekit.network import Network
from engines.paddlekit.parallel import side_by_side
from spillgate.result import Array

GPU_BATCH = 16  # on a CPU a batch is no faster, and its padding is wasted
BATCH_WIDTH = 9600  # the most pixels along all of a batch's padded strips, which bounds its memory


class Recognizer:
    def __init__(self, network: Network, condense: float) -> None:
        self.network_for: Callable[[Job], Network] = lambda job: network
        self._condense = condense

    def read(self, job: Job, image: Array, quads: Array, turns: int = 0) -> list[TextLine]:
        """A line for each outline. A tall one is laid down, and all get `turns` quarter turns."""
        width, height = sides(quads)
        laid = (height >= TALL * width) + turns
        lengths = np.maximum(width / height, height / width)
        readings = self.read_each(job, lambda n: cut_strip(image, quads[n], laid[n]), lengths)
        return [
            TextLine(quad, one.text, one.confidence, places=() if turns else one.places)
            for quad, one in zip(quads, readings, strict=True)
        ]

    def read_each(
        self, job: Job, strip: Callable[[int], Array], lengths: Array, alphabet: str = ""
    ) -> list[Decoded]:
        """Cut and read strips on all the job's threads. `lengths` need only be in proportion."""
        # Longest first: the threads then finish together, and a batch needs little padding.
        order, size = np.argsort(-lengths, kind="stable"), self._batch(job)
        batches = [order[n : n + size] for n in range(0, len(order), size)]

        def read_batch(batch: Array) -> list[Decoded]:
            return self.decoded(job, [strip(n) for n in batch], alphabet)

        readings = [one for batch in side_by_side(job, read_batch, batches) for one in batch]
        return [readings[rank] for rank in np.argsort(order)]

    def read_strips(self, job: Job, strips: Sequence[Array]) -> list[tuple[str, float]]:
        """The text of each level RGB strip, and the confidence in it."""
        return [(one.text, one.confidence) for one in self.decoded(job, strips)]

    def _batch(self, job: Job) -> int:
        return GPU_BATCH if self.network_for(job).on_gpu else 1

    def decoded(self, job: Job, strips: Sequence[Array], alphabet: str = "") -> list[Decoded]:
        broken = [break_strip(condensed(strip, self._condense)) for strip in strips]
        pieces = [np.ascontiguousarray(piece[..., ::-1]) for strip in broken for piece in strip]
        widest = max((piece.shape[1] for piece in pieces), default=1)
        results, size = [], min(self._batch(job), BATCH_WIDTH // widest)
        with self.network_for(job).predictor() as predictor:
            for start in range(0, len(pieces), size):
                job.check()
                results += _run(predictor, pieces[start : start + size], alphabet)
        remaining = iter(results)
        return [
            joined([next(remaining) for _ in strip], [piece.shape[1] for piece in strip])
            for strip in broken
        ]


def _run(predictor: Any, pieces: Sequence[Array], alphabet: str) -> list[Decoded]:
    """paddlex's own steps but the last, which does not say where each character is."""
    predictor.pre_tfs["ReisizeNorm"].rec_image_shape = [3, HEIGHT, NARROWEST]
    batch = pieces
    for step in ("Read", "ReisizeNorm", "ToBatch"):
        batch = predictor.pre_tfs[step](imgs=batch)
    chances, characters = predictor.runner(x=batch)[0], predictor.post_op.character
    if alphabet:
        numbers = predictor.post_op.dict
        kept = [0, *(numbers[one] for one in alphabet if one in numbers)]
        chances, characters = chances[..., kept], [characters[n] for n in kept]
    slices = chances.shape[1] / batch[0].shape[-1]
    found = [
        decode(one, characters, piece.shape[1] * slices)
        for one, piece in zip(chances, pieces, strict=True)
    ]
    if predictor.model_name.startswith("arabic_"):  # it reads from the left, as the others do
        reordered = import_module("bidi.algorithm").get_display
        return [one._replace(text=reordered(one.text)) for one in found]
    return found
