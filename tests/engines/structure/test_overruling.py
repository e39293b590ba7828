"""Geometry corrects the layout model, finds no table where there is none, and loses no line."""

import random
from collections import Counter

import numpy as np
import pytest

from engines.ocr.quads import Frame, TextLine, corners, quads_of
from engines.ocr.reader import Reading, Upright
from engines.structure import blocks
from engines.structure.areas import Area
from engines.structure.geometry.fields import with_whole_rows
from engines.structure.geometry.overruling import overrule
from tests.engines.structure.scans import (
    FLAT,
    LEANING,
    PROSE,
    SMALL,
    TILTED,
    Paper,
    cells_of,
    looks,
    rows_in,
    tables_in,
)
from tests.engines.structure.test_documents import job_for, loaded, read, read_with_layout
from tests.pages import blank

PRICES = [["Fruit", "Count", "Price"], ["Apple", "12", "3.50"], ["Pear", "47", "2.25"]]
COLUMNS = [
    [
        "The boats came down the river",
        "in the spring with wood for the",
        "towns along the coast, and they",
        "went back with salt and cloth",
        "before the water had fallen.",
    ],
    [
        "Each of them had a crew of three",
        "who slept on the open deck and",
        "cooked their meals over a small",
        "stove that stood near the stern",
        "under a roof of woven reeds.",
    ],
]
VERSE = ["床前明月光", "疑是地上霜", "举头望明月", "低头思故乡", "白日依山尽", "黄河入海流"]


def labelled(label, paper):
    """The page when the layout model gives all of it this label."""
    image = paper.captured()
    return read_with_layout(image, [(label, [10, 10, image.width - 10, image.height - 10])])


def letters_in(lines):
    return "".join(filter(str.isalpha, "".join(lines)))


def types_in(page):
    return [block["type"] for block in page["blocks"]]


@looks(TILTED)
@pytest.mark.parametrize("label", ["image", pytest.param("table", marks=pytest.mark.slow)])
def test_prose_is_text_whatever_its_label(look, label):
    paper = Paper(look, 31, 9)
    paper.lines(1.5, 1.5, PROSE)
    page = labelled(label, paper)
    assert (set(types_in(page)), page["warnings"]) == ({"text"}, [])
    assert letters_in(rows_in(page)) == letters_in(PROSE)


@pytest.mark.parametrize(("label_size", "colon"), [(15, ""), (22, ":")])
def test_a_label_over_its_value_stays_with_it(label_size, colon):
    fields = [("First name", "Maria"), ("Last name", "Lopez"), ("City", "Austin"), ("Phone", "")]
    fields = [[label + colon, value] for label, value in fields]
    lines = []
    for n, (label, value) in enumerate(fields):
        x, y = 40 + n % 2 * 500, 50 + n // 2 * 100
        lines.append(TextLine(corners(x, y - label_size, x + 100, y), label, 1))
        lines += [TextLine(corners(x + 8, y + 10, x + 90, y + 32), value, 1)] * bool(value)
    reading = Reading.of(lines, "horizontal")
    areas = with_whole_rows(blocks.arrange([], reading, keep_order=False), reading)
    assert [[line.text for line in area.lines] for area in areas] == [*fields[:3], fields[3][:1]]


@looks(SMALL)
def test_a_formula_that_is_a_table_is_given_as_one(look):
    paper = Paper(look, 25, 10)
    paper.boxed(2, 2, cells_of(PRICES))
    page = labelled("formula", paper)
    assert (types_in(page), tables_in(page), page["warnings"]) == (["table"], [PRICES], [])


def test_a_chart_with_labels_in_line_stays_a_figure():
    paper = Paper(FLAT, 26, 16)
    paper.rule(5, 2, 5, 13, 24, 13)
    paper.rule(5, 12, 10, 5, 15, 9, 23, 3)
    for n in range(4):
        paper.text(4.5, 3 + 3 * n, str(400 - 100 * n), "rm")
        paper.text(8 + 4.5 * n, 14, str(2021 + n), "mm")
    assert types_in(labelled("image", paper)) == ["figure"]


@looks(SMALL)
def test_two_columns_of_prose_are_no_table(look):
    paper = Paper(look, 38, 12)
    paper.rule(2, 1.5, 36, 1.5)
    paper.rule(2, 10.5, 36, 10.5)
    for x, lines in zip((2, 20), COLUMNS, strict=True):
        paper.lines(x, 2.3, lines)
    page = read("light", paper.captured())
    assert tables_in(page) == []
    assert letters_in(rows_in(page)) == letters_in([*COLUMNS[0], *COLUMNS[1]])


def test_prose_on_lined_paper_with_numbers_in_its_margin_is_no_table():
    paper = Paper(FLAT, 34, 15)
    paper.rule(4, 0, 4, 15)
    for n, line in enumerate(PROSE * 2):
        paper.text(4.5, 2 + 1.6 * n, line)
        paper.rule(1, 2.8 + 1.6 * n, 33, 2.8 + 1.6 * n)
    paper.text(2, 2, "1.")
    paper.text(2, 8.4, "2.")
    assert set(types_in(labelled("table", paper))) == {"text"}


@pytest.mark.parametrize("look", [FLAT, pytest.param(LEANING, marks=pytest.mark.slow)], ids=str)
def test_verse_in_half_lines_is_no_table(look):
    paper = Paper(look, 17, 13)
    paper.lines(2, 2, VERSE)
    paper.lines(10, 2, VERSE[::-1])
    page = read_with_layout(paper.captured(), [])
    assert tables_in(page) == []
    assert Counter("".join(rows_in(page))) == Counter("".join(VERSE * 2))


@looks(FLAT)
def test_an_exam_s_options_are_no_table(look):
    paper = Paper(look, 32, 13)
    for n, thing in enumerate(["days are in a year", "hours are in a week", "legs have ten ants"]):
        paper.text(2, 2 + 3.4 * n, f"{n + 1}. How many {thing}?")
        for m, letter in enumerate("ABCD"):
            paper.text(3 + 7 * m, 3.7 + 3.4 * n, f"{letter}. {(365, 168, 60, 240)[(m + n) % 4]}")
    page = read("light", paper.captured())
    assert tables_in(page) == []
    assert [row[0] for row in rows_in(page)] == list("1ABCD2ABCD3ABCD")


TEXTS = ["", " ", "78", "-", "|", "12.5", "3 4 5", "Total:", "A. 1", "表一", "مرحبا بكم", PROSE[0]]
LABELS = ["text", "table", "formula", "image", "chart", "seal", "doc_title", "header"]


def odd_page(chance):
    """Lines that mostly lie in a grid, on paper that may be ruled, and areas anywhere."""

    def box():
        left, top = chance.uniform(-100, 500), chance.uniform(-100, 300)
        width, height = (chance.choice([0, 1, 20, 90, 400, 5000]) for _ in range(2))
        return np.array([left, top, left + width, top + height])

    paper, lines = Paper(SMALL, 25, 14), []
    rows = [[chance.choice(TEXTS[:9]) for _ in range(3)] for _ in range(chance.randrange(6))]
    if chance.random() < 0.6:
        paper.boxed(2, 2, cells_of(rows))
    for cell in cells_of(rows):
        x, y = 70 + 140 * cell.columns.start, 48 + 40 * cell.rows.start
        lines.append(
            TextLine(corners(x, y, x + chance.choice([80, 80, 220]), y + 24), cell.text, 1)
        )
    for _ in range(chance.choice([0, 1, 2, 6])):
        quad = np.roll(corners(*box()), chance.choice([0, 0, 0, 1, 2]), axis=0)
        lines.append(TextLine(quad, chance.choice(TEXTS), 1))
    boxes = [chance.choice([box(), np.array([30.0, 30, 470, 250])]) for _ in range(3)]
    areas = [Area(chance.choice(LABELS), one) for one in boxes[: chance.randrange(4)]]
    image = np.asarray(chance.choice([paper.image] * 6 + [blank(1, 1), blank(600, 2)]))
    return Upright(image, Frame(*image.shape[1::-1]), quads_of(lines), {}), lines, areas


class NoMoreText:
    """A recogniser that makes nothing of the marks which no line holds."""

    def read(self, job, image, quads):
        return [TextLine(quad, "", 0) for quad in quads]


def letters(lines):
    """Less the dashes that are added by their shape, and the bars that are taken for rules."""
    return Counter(c for line in lines for c in line.text if c.isalnum())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_odd_lines_and_areas_raise_nothing_and_each_line_ends_in_one_area(seed):
    chance, model = random.Random(seed), loaded("light")._parser.tables
    for n in range(120):
        page, lines, areas = odd_page(chance)
        reading = Reading.of(lines, chance.choice(["auto", "auto", "horizontal", "vertical"]))
        before = letters(reading.lines)
        job, tables = job_for(page.image), None if n % 8 else model
        areas, reading = overrule(job, page, areas, reading, NoMoreText(), tables)
        areas = with_whole_rows(blocks.arrange(areas, reading, keep_order=n % 3 == 0), reading)
        assert Counter(line for area in areas for line in area.lines) == Counter(set(reading.lines))
        assert letters(reading.lines) == before
