"""A line too long for the recogniser is read in pieces."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from engines.model import Job
from engines.ocr.recognizer import BATCH_WIDTH, Recognizer
from engines.ocr.strips import HEIGHT, LONGEST

ONE, TWO, THREE = "ذهب الولد الصغير", "إلى المدرسة القريبة", "في الصباح الباكر"


def read(pieces, strips=1):
    """The lines, and the batch size, when a recogniser on a card gives these from the left."""
    sizes = []

    def predict(images, batch_size):
        sizes.append(batch_size * max(image.shape[1] for image in images))
        for _, text in zip(images, pieces * strips, strict=True):
            yield {"rec_text": text, "rec_score": 1}

    predictor = SimpleNamespace(pre_tfs={"ReisizeNorm": SimpleNamespace()}, predict=predict)
    network = SimpleNamespace(on_gpu=True, predictor=lambda: nullcontext(predictor))
    strip = np.zeros((HEIGHT, len(pieces) * (LONGEST - 200), 3), np.uint8)
    strip[::2] = 255
    for gap in range(1, len(pieces)):
        strip[:, gap * (LONGEST - 200) - 20 : gap * (LONGEST - 200) + 20] = 255
    return Recognizer(network, 1).read_strips(Job({}), [strip] * strips), sizes


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["one", "two", "three"], "one two three"),
        ([THREE, TWO, ONE], f"{ONE} {TWO} {THREE}"),
        ([TWO, "New", "York", ONE], f"{ONE} New York {TWO}"),
    ],
)
def test_pieces_are_joined_in_the_direction_of_their_script(pieces, text):
    assert read(pieces)[0] == [(text, 1)]


def test_long_lines_make_small_batches():
    lines, (width,) = read(["one", "two"], strips=16)
    assert len(lines) == 16 and LONGEST < width <= BATCH_WIDTH
