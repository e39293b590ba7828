"""The model `ocr` on drawn pages that are bent, tilted, shaded, or set in close columns."""

import random
from difflib import SequenceMatcher

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from engines.model import Job
from engines.ocr import gutters
from engines.ocr.ink import Ink
from engines.ocr.quads import bounds, corners
from tests.pages import bend, blank, font, shade, write

WORDS = (
    "water flour butter sugar garden market window morning paper river stone bread winter table "
    "spoon house green small warm over under with from then some three boats carry north"
)
FACES = {"song": font, "grotesque": ImageFont.load_default}
CURVES = {
    "bowed": lambda x, y: 45 * np.sin(np.pi * x),
    "curled at the spine": lambda x, y: 110 * (1 - x) ** 3 * (1 - 2 * y),
    "wavy": lambda x, y: 16 * np.sin(2.5 * np.pi * x),
}


def prose(seed, count, width, face):
    chance, lines = random.Random(seed), []
    for _ in range(count):
        words = []
        while face.getlength(" ".join(longer := [*words, chance.choice(WORDS.split())])) <= width:
            words = longer
        lines.append(" ".join(words))
    return lines


def justify(page, at, lines, width, face, leading=1.4):
    pen = ImageDraw.Draw(page)
    for row, line in enumerate(lines):
        words, x = line.split(), at[0]
        space = (width - sum(map(face.getlength, words))) / (len(words) - 1)
        for word in words:
            pen.text((x, at[1] + row * leading * face.size), word, "black", face)
            x += face.getlength(word) + space


def assert_reads(page, lines):
    """Each line once, whole and in order, but for a slip in a letter or a space."""
    read = page["text"].splitlines()
    assert len(read) == len(lines), read
    for one, drawn in zip(read, lines, strict=True):
        assert SequenceMatcher(None, one, drawn).ratio() > 0.93, (one, drawn)


@pytest.mark.parametrize(
    ("curve", "face", "size", "tilt", "darkest"),
    [
        ("bowed", "song", 22, 0, 1),
        ("bowed", "grotesque", 30, -5, 0.5),
        ("curled at the spine", "song", 28, 3, 0.4),
        ("curled at the spine", "grotesque", 20, 0, 1),
        ("wavy", "grotesque", 24, 0, 0.7),
    ],
)
def test_every_line_of_a_bent_page_is_read(read, curve, face, size, tilt, darkest):
    lines, image = prose(size, 10, 760, FACES[face](size)), blank(900, 14 * size + 280)
    write(image, (70, 130), lines, size, 1.4, FACES[face])
    image = bend(image, CURVES[curve]).rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white")
    assert_reads(read(shade(image, darkest)), lines)


def test_an_open_book_is_read_page_by_page(read):
    left, right, image = prose(1, 10, 560, font(22)), prose(2, 10, 560, font(22)), blank(1360, 520)
    write(image, (60, 80), left, 22, 1.4)
    write(image, (740, 80), right, 22, 1.4)
    assert_reads(read(bend(image, lambda x, y: 60 * (1 - abs(2 * x - 1)) ** 2)), left + right)


@pytest.mark.parametrize("degrees", [0, 90, 180])
def test_the_boxes_of_a_flattened_page_are_in_the_upload(read, degrees):
    lines = prose(3, 6, 700, font(26))
    whole, first = blank(840, 460), blank(840, 460)
    write(whole, (70, 70), lines, 26)
    write(first, (70, 70), lines[:1], 26)
    whole, first = (bend(p, CURVES["bowed"]).rotate(degrees, expand=True) for p in (whole, first))
    page = read(whole)
    assert_reads(page, lines)
    assert page["lines"][0]["bbox"] == pytest.approx(ImageOps.invert(first).getbbox(), abs=14)


@pytest.mark.parametrize("tilt", [0, 6])
def test_a_flat_page_is_not_resampled(model, tilt):
    image = blank(840, 460)
    write(image, (70, 90), prose(4, 6, 700, font(26)), 26)
    pixels = np.asarray(image.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white"))
    assert model._reader.set_upright(Job({}), pixels).image is pixels


@pytest.mark.parametrize(("face", "size"), [("song", 20), ("grotesque", 26)])
def test_no_line_crosses_a_gutter_one_letter_wide(read, face, size):
    face, width = FACES[face](size), 20 * size
    left, right = prose(5, 9, width, face), prose(6, 9, width, face)
    image = blank(2 * width + size + 80, 13 * size + 80)
    justify(image, (40, 40), left, width, face)
    justify(image, (40 + width + size, 40), right, width, face)
    assert_reads(read(image), left + right)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("columns", [1, 2])
def test_outlines_are_cut_at_a_gutter_and_never_at_wide_spaces(columns, seed):
    size = 16 + seed
    face, width = list(FACES.values())[seed % 2](size), 44 * size // columns
    image = blank(45 * size + 80, 17 * size + 80)
    for n in range(columns):
        at = 40 + n * (width + size), 40
        justify(image, at, prose(10 * seed + n, 12, width, face), width, face)
    right, tops = 40 + columns * (width + size) - size, 40 + 1.4 * size * np.arange(12)
    quads = np.array([corners(36, top, right + 4, top + 1.3 * size) for top in tops])
    for parts in gutters.cut(Ink(np.asarray(image), quads), quads):
        expected = 40 + (width + size) * np.arange(columns)
        assert bounds(np.array(parts))[:, 0] == pytest.approx(expected, abs=size / 2)
