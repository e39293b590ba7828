"""A drawn page whose text is known, on which a reader proves itself."""

from collections.abc import Callable
from difflib import SequenceMatcher

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from engines.model import Unavailable
from engines.paddlekit.network import Network, remedy_for
from spillgate.documents.page import Line
from spillgate.result import Array

# Lines of unequal lengths, so that a batch is padded. No 0 or 1, which resemble letters.
WORDS = [
    "the quick brown fox jumps over a gate",
    "seven boats wait in the harbour",
    "read every word of this page",
    "bright water flows down",
    "twelve large maps",
    "snow covers the quiet old town",
    "a letter came for her today",
    "they walked home at dusk",
    "green leaves grow back each year",
    "the market opens soon",
]
FIGURES = [
    "2947 3865 7524 9638 4279",
    "8352 6749 2583 7496",
    "5728 9364 4857",
    "6493 2875",
    "73952",
]
ALIKE = 0.7  # a sound model may slip on a letter; a broken one gets next to none right
MARGIN, PITCH, SIZE = 40, 48, 28
_READ_LATIN = ("PP-OCR", "en_", "latin_", "ch_")


def prove(
    read: Callable[[Array], list[Line]], detector: Network, recognizer: Network
) -> str | None:
    """What `read` got right, or `Unavailable`. None if its dictionary has nothing to draw."""
    with recognizer.predictor() as predictor:
        dictionary = {" ", *predictor.post_op.character}
    kinds = [kind for kind in (WORDS, FIGURES) if set("".join(kind)) <= dictionary]
    # A recogniser for another script may list Latin letters that it was hardly taught, so it
    # gets a second try. Figures are only that, since a layout model may take them for formulas.
    tries = kinds[:1] if recognizer.weights.name.startswith(_READ_LATIN) else kinds
    mistake = None
    for drawn in tries:
        if not (mistake := _mistake(drawn, read(_page(drawn)))):
            return f"read {len(drawn)} drawn lines"
    if mistake:
        raise Unavailable(
            f"{detector.weights.name} and {recognizer.weights.name} {mistake}",
            remedy_for(detector, recognizer),
        )
    return None


def patch() -> Array:
    """A small picture of text, which a network of any kind can take."""
    return np.ascontiguousarray(_page(FIGURES[-1:])[:160, :160])


def _page(lines: list[str]) -> Array:
    page = Image.new("RGB", (640, 3 * MARGIN + PITCH * len(lines)), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(SIZE)
    for row, text in enumerate(lines):
        pen.text((MARGIN, MARGIN + PITCH * (row + 0.5)), text, "black", font, "lm")
    return np.asarray(page)


def _mistake(drawn: list[str], lines: list[Line]) -> str | None:
    lines = sorted(lines, key=lambda line: line["bbox"][0])
    rows = [(sum(line["bbox"][1::2]) / 2 - MARGIN) // PITCH for line in lines]
    for row, text in enumerate(drawn):
        read = " ".join(line["text"] for line, n in zip(lines, rows, strict=True) if n == row)
        one, other = ("".join(each.lower().split()) for each in (text, read))
        if SequenceMatcher(None, one, other).ratio() < ALIKE:
            return f"read {repr(read) if read else 'nothing'} where {text!r} was drawn"
    return None
