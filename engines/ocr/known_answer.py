"""A drawn page whose text is known, on which a reader proves itself."""

from collections.abc import Callable
from difflib import SequenceMatcher

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from engines.model import Unavailable
from engines.paddlekit.network import Network, remedy_for
from spillgate.page import Line
from spillgate.result import Array

# Lines of unequal lengths, so that a batch is padded. No 0 or 1, which resemble letters.
WORDS = [
    "the quick brown fox jumps over a gate",
    "seven boats wait in the harbour",
    "read every word of this page",
    "bright water flows down",
    "twelve large maps",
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
    if not kinds:
        return None
    drawn = [text for kind in kinds for text in kind]
    got = dict.fromkeys(drawn, "")
    for line in sorted(read(_page(drawn)), key=lambda line: line["bbox"][0]):
        row = int((sum(line["bbox"][1::2]) / 2 - MARGIN) // PITCH)
        if 0 <= row < len(drawn):
            got[drawn[row]] += line["text"]
    wrong = [text for text in drawn if not _alike(text, got[text])]
    # A recogniser for another script may list Latin letters that it was hardly taught.
    excused = not recognizer.weights.name.startswith(_READ_LATIN) and any(
        set(kind).isdisjoint(wrong) for kind in kinds
    )
    if wrong and not excused:
        seen = repr(got[wrong[0]]) if got[wrong[0]] else "nothing"
        raise Unavailable(
            f"{detector.weights.name} and {recognizer.weights.name} read {seen} "
            f"where {wrong[0]!r} was drawn",
            remedy_for(detector, recognizer),
        )
    return f"read {len(drawn) - len(wrong)} drawn lines"


def patch() -> Array:
    """A small picture of text, which a network of any kind can take."""
    return np.ascontiguousarray(_page(FIGURES[-1:])[:160, :160])


def _page(lines: list[str]) -> Array:
    page = Image.new("RGB", (640, 3 * MARGIN + PITCH * len(lines)), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(SIZE)
    for row, text in enumerate(lines):
        pen.text((MARGIN, MARGIN + PITCH * (row + 0.5)), text, "black", font, "lm")
    return np.asarray(page)


def _alike(drawn: str, read: str) -> bool:
    one, other = ("".join(text.lower().split()) for text in (drawn, read))
    return SequenceMatcher(None, one, other).ratio() >= ALIKE
