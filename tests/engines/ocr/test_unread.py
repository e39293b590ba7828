"""A page says where there is text that it did not read."""

import json
import re

import numpy as np
import pytest
from PIL import ImageDraw

from engines.model import Job
from engines.ocr import unread
from engines.ocr.quads import Frame, TextLine, corners
from engines.ocr.reader import Upright
from tests.pages import blank, write

PROSE = ["The boats carry stone north along the river", "and come back with flour for the market."]


def boxes(page):
    return [json.loads(re.search(r"\[.*?\]", warning)[0]) for warning in page["warnings"]]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("Южный щегол ждёт дождя у лужи", 22),
        ("Южный щегол ждёт дождя у лужи", 36),
        ("Η γρήγορη αλεπού πηδάει πάνω", 30),  # of which it has most letters
    ],
)
def test_another_script_is_named_with_its_box_and_the_remedy(read, text, size):
    image = blank(32 * size, 9 * size)
    write(image, (size, size), PROSE, size)
    (box,) = write(image, (size, 6 * size), [text], size)
    page = read(image)
    assert page["text"].splitlines()[:2] == PROSE
    assert boxes(page) == [pytest.approx(box, abs=size)]
    assert "`lang`" in page["warnings"][0]


def test_a_line_that_the_detector_missed_is_read_from_the_ink(model):
    image = blank(700, 160)
    first, _ = write(image, (30, 30), PROSE, 26, 1.8)
    quad = corners(*np.add(first, [-5, -5, 5, 5]))
    page = Upright(np.asarray(image), Frame(700, 160), quad[None], {})
    reading = model._reader.completed(Job({}), page, [TextLine(quad, PROSE[0], 1)], "auto")
    assert ([line.text for line in reading.lines], reading.unread) == (PROSE, [])


def test_borders_leaders_and_drawings_are_not_taken_for_text(read):
    image = blank(800, 420)
    write(image, (40, 40), [*PROSE, "Boats " + "." * 40 + " 12"], 26)
    pen = ImageDraw.Draw(image)
    for x in range(40, 760, 24):
        pen.rectangle((x, 380, x + 14, 394), "black")
    pen.ellipse((80, 200, 220, 340), outline="black", width=2)
    pen.polygon([(300, 340), (400, 200), (520, 340)], outline="black", width=2)
    assert read(image)["warnings"] == []


def test_neighbours_share_a_warning_and_the_last_one_holds_all_that_are_left():
    paragraph = [corners(10, top, 200, top + 20) for top in (10, 35, 60)]
    scattered = [corners(10, top, 200, top + 20) for top in range(200, 3000, 100)]
    found = boxes({"warnings": unread.warnings(scattered + paragraph, Frame(300, 3000))})
    assert (len(found), found[0], found[-1]) == (10, [10, 10, 200, 80], [10, 1000, 200, 2920])
