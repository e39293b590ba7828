"""Whatever a recogniser and a layout model give, the page is assembled and loses no line."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from engines.model import Job
from engines.ocr.decoding import Decoded
from engines.ocr.quads import Frame, TextLine, bounds, corners, sides
from engines.ocr.reader import Reader, Upright
from engines.structure import StructureParams
from engines.structure.areas import Area
from engines.structure.parser import Parser
from spillgate.documents.whole import write
from tests.exams import draw_exam
from tests.pages import blank

TEXTS = [
    *("", " ", "\u3000", "\u200b", "-", "—", ".", "1", "1.", "A.", "B. x", "A. a B. b C. c", "(1)"),
    *("x2", "a,", "x²", "²", "γ x y", "$", "$x$", "\\", "<b>", "____", "( )", "one-", "Total:"),
    *(
        "姓名",
        "密封线",
        "一",
        "مرحبا 12",
        "é\u0301",
        "𝑥",
        "words of a sentence that goes on and on",
    ),
]
LABELS = ["text", "doc_title", "table", "formula", "image", "chart", "seal", "header", "number"]
INKED = np.asarray(draw_exam(["1. y = {6/x} and ~ is x^2 []", "A. {1/2}  B. ~"] * 3, 16, width=18))


def decoded(chance):
    text = chance.choice(TEXTS)
    places = sorted(chance.random() for _ in "".join(text.split()))
    return Decoded(text, chance.choice([0.1, 0.5, 0.85, 1]), chance.choice([places, ()]))


def outline(chance, width, height):
    left, top = chance.uniform(-5, width), chance.uniform(-5, height)
    across, down = chance.choice([(1, 1), (12, 18), (18, 200), (60, 18), (250, 18), (300, 2)])
    return np.add(corners(left, top, left + across, top + down), [(0, 0), (0, 1), (0, 1), (0, 0)])


@pytest.mark.parametrize("seed", range(100))
def test_any_lines_make_a_page_and_a_document(seed):
    chance = random.Random(seed)
    image = chance.choice([INKED, INKED, np.asarray(blank(200, 90)), np.asarray(blank(1, 1))])
    height, width = image.shape[:2]

    def lines(job, image, quads, turns=0):
        return [TextLine(q, *one[:2], places=one[2]) for q in quads for one in [decoded(chance)]]

    reader = object.__new__(Reader)
    reader.recognizer = SimpleNamespace(
        read=lines, read_each=lambda job, strip, lengths, *_: [decoded(chance) for _ in lengths]
    )
    quads = [outline(chance, width, height) for _ in range(chance.choice([0, 1, 2, 8, 30]))]
    upright = Upright(image, Frame(width, height), np.reshape(quads, (-1, 4, 2)), {})
    reader.set_upright = lambda *_: upright
    areas = [
        Area(chance.choice(LABELS), np.add(bounds(outline(chance, width, height)), [0, 0, 0, 60]))
        for _ in range(chance.randrange(5))
    ]
    direction = chance.choice(["auto", "auto", "horizontal", "vertical"])
    job = Job({}, StructureParams(level="max", direction=direction))
    reading = reader.read(job, upright, direction)
    profile = SimpleNamespace(orders_blocks=seed % 2, parse=lambda *_: (areas, replace(reading)))
    page = Parser("structure", reader, profile, None, None, []).parse(job, image)

    json.dumps(page, allow_nan=False)
    for line in reading.lines:
        assert set(line.text.split()) <= set(page["text"].split())
    # A document leaves out page numbers, and what runs up a margin.
    level = [
        one["text"] for one in page["lines"] if np.subtract(*sides(np.array(one["polygon"]))) > 20
    ]
    assert set(filter(str.isalpha, "".join(level))) <= set(write([page], "text"))
