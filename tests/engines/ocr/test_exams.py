"""The model `ocr` on drawn exam papers, as lines and as a document."""

import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from engines.ocr.inline import latex, scripts
from spillgate.documents import exams
from spillgate.documents.whole import write as document_of
from tests.exams import draw_exam
from tests.pages import blank, font, write

FACES = {"song": font, "grotesque": ImageFont.load_default}
slow = pytest.mark.slow
in_many_types = pytest.mark.parametrize(
    ("face", "size", "tilt"),
    [
        ("song", 26, 0),
        ("grotesque", 22, 1.5),
        pytest.param("song", 20, -1, marks=slow),
        pytest.param("song", 40, 2, marks=slow),
        pytest.param("grotesque", 34, 0, marks=slow),
    ],
)


@pytest.fixture
def markdown(read):
    def markdown(rows, face="song", size=26, tilt=0):
        image = draw_exam(rows, size, FACES[face])
        page = read(image.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white"))
        assert page["warnings"] == []
        return document_of([page], "markdown").replace("\\_", "_")

    return markdown


def formulas(text):
    return [one.replace(" ", "") for one in re.findall(r"\$(.+?)\$", text)]


def paragraphs(text):
    """Less spaces and a final stop, which the recogniser misses at times."""
    return [re.sub(r"[\s\\]|\.$", "", one) for one in text.splitlines() if one.strip()]


@in_many_types
def test_fractions_powers_and_indices_are_latex_in_their_sentence(markdown, face, size, tilt):
    rows = [
        "1. The graph of y = {6/x} passes through three points.",
        "2. Find the sum when the slope is -{2/7} and say why.",
        "3. Expand x^2 + 4x and then collect the terms.",
        "4. Given a, y, and a_1 = 5, write down the next term.",
    ]
    text = markdown(rows, face, size, tilt)
    assert formulas(text) == [r"y=\frac{6}{x}", r"-\frac{2}{7}", "x^{2}+4x", "a_{1}=5"]
    assert [re.sub(r"\$.+?\$", "", one) for one in paragraphs(text)] == [
        "1.Thegraphofpassesthroughthreepoints",
        "2.Findthesumwhentheslopeisandsaywhy",
        "3.Expandandthencollecttheterms",
        "4.Givena,y,and,writedownthenextterm",
    ]


@in_many_types
def test_blanks_and_answer_brackets_stay(markdown, face, size, tilt):
    rows = [
        "1. The train travels at ~ miles in each hour.",
        "2. The largest of the three numbers is ~.",
        "3. Which of these is a prime number? []",
    ]
    assert paragraphs(markdown(rows, face, size, tilt)) == [
        "1.Thetraintravelsat____milesineachhour",
        "2.Thelargestofthethreenumbersis____",
        "3.Whichoftheseisaprimenumber?()",
    ]


def test_a_power_or_an_index_may_be_long_and_an_ordinal_is_none(markdown):
    rows = [
        "1. Write 2^1^0 as a number, and then 5^2^n as a square.",
        "2. Find a_2_0 on the 2^n^d day of the week.",
    ]
    text = markdown(rows)
    assert formulas(text) == ["2^{10}", "5^{2n}", "a_{20}"] and "the 2nd day" in text


def test_a_blank_after_a_sum_of_fractions_stays(markdown):
    text = markdown(["1. Work out {2/3}+{1/6}=~.", "2. Say which of the two is the larger."])
    assert formulas(text) == [r"\frac{2}{3}+\frac{1}{6}="] and text.count("____") == 1


def test_an_underlined_number_over_another_is_no_fraction(read):
    image = blank(600, 200)
    (_, _, right, _), _ = write(image, (40, 50), ["See page 12", "See page 14"], 32, 1.2)
    y = 52 + font(32).getmetrics()[0]
    ImageDraw.Draw(image).line((right - font(32).getlength("12"), y, right, y), "black", 2)
    assert read(image)["text"] == "See page 12\nSee page 14"


def test_a_chinese_question_keeps_its_fraction_and_its_blank(markdown):
    text = markdown(
        ["1.已知函数y={3/x}的图象经过两点，则这两点的距离是~米。", "2.下列说法正确的是[]"]
    )
    assert formulas(text) == [r"y=\frac{3}{x}"]
    first, second = paragraphs(text)
    assert "距离是____米" in first and second == "2.下列说法正确的是()"


@pytest.mark.parametrize(
    "options",
    [
        [{1: "A. copper", 9: "B. silver", 17: "C. iron", 25: "D. carbon"}],
        [{1: "A. copper", 17: "B. silver"}, {1: "C. iron", 17: "D. carbon"}],
        [{1: "A. copper", 17: "C. iron"}, {1: "B. silver", 17: "D. carbon"}],
    ],
    ids=["in a row", "across", "downwards"],
)
def test_each_option_starts_a_line_in_order(markdown, options):
    rows = ["1. Which of these four elements is not a metal at all?", *options]
    found = paragraphs(markdown([*rows, "2. Name the gas that plants take from the air."]))
    assert [one.removeprefix("-") for one in found[1:5]] == [
        "A.copper",
        "B.silver",
        "C.iron",
        "D.carbon",
    ]
    assert found[0].startswith("1.Which") and found[5].startswith("2.Name")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Pick one. A. red B. green C. blue", ["Pick one.", "A. red", "B. green", "C. blue"]),
        ("(A) 12 (C) 16\n(B) 14 (D) 18", ["(A) 12", "(B) 14", "(C) 16", "(D) 18"]),
        ("A. Smith, B. Jones and C. Brown", ["A. Smith, B. Jones and C. Brown"]),
        ("A. Vitamin C. B. Iron. C. Zinc.", ["A. Vitamin C.", "B. Iron.", "C. Zinc."]),
        ("C. Lee\nA. Khan\nB. Ruiz", ["C. Lee", "A. Khan", "B. Ruiz"]),
        ("We chose plan A. Then B. and C. went.", ["We chose plan A. Then B. and C. went."]),
        ("It runs from A. Then it stops at B.", ["It runs from A. Then it stops at B."]),
    ],
)
def test_options_are_parted_and_initials_are_not(text, lines):
    assert exams.one_to_a_line(text).split("\n") == lines


def test_an_option_that_lost_its_space_is_still_one():
    (run,) = exams.runs_of_options(["A 2 C 4", "B 3 D5"], [[4], [4]])
    assert [(one.letter, one.row) for one in run] == [("A", 0), ("B", 1), ("C", 0), ("D", 1)]


def test_a_question_after_options_does_not_lie_within_them():
    page = {"text": "Pick a colour.\nA. red\nB. blue\n4. Name a metal.\n5. Name a gas."}
    assert "\n4. Name a metal.\n5. Name a gas." in document_of([page], "markdown")


def test_the_binding_margin_is_in_the_lines_and_not_in_the_document(read):
    questions = [f"{n}.下列关于第{n}个函数图象的说法中，正确的有几个" for n in range(1, 9)]
    image, strip = blank(960, 620), blank(620, 60)
    write(image, (200, 60), questions, 26, 2.4)
    write(strip, (40, 12), ["学校          班级          姓名          考号"], 24)
    image.paste(strip.rotate(90, expand=True), (30, 0))
    page = read(image)
    assert "姓名" in page["text"]
    assert [one.replace(",", "，") for one in paragraphs(document_of([page], "text"))] == questions


@pytest.mark.parametrize("ruled", ["underlined", "ruled paper"])
def test_a_rule_under_words_is_no_blank_and_prose_has_no_formulas(read, ruled):
    lines = [f"In 1{n}47 the A4 road was 12 km long, as map B{n} shows." for n in range(1, 8)]
    image = blank(860, 420)
    for left, _, right, bottom in write(image, (40, 40), lines, 26, 1.8):
        ends = (20, 840) if ruled == "ruled paper" else (left + 100, right - 200)
        ImageDraw.Draw(image).line((ends[0], bottom + 2, ends[1], bottom + 2), "black")
    page = read(image)
    assert paragraphs(page["text"]) == paragraphs("\n".join(lines))
    assert not any("formulas" in line for line in page["lines"])


@pytest.mark.parametrize("text", ["Ref 88213", "Q1 2025", "J5 seats"])
def test_a_number_as_tall_as_its_letter_is_no_index(text):
    boxes = np.array([(12 * n, 10, 12 * n + 10, 24) for n in range(len(text) - 1)], float)
    assert scripts.marked(text, boxes[:, ::2].mean(axis=1), None, boxes, 24) == text


@pytest.mark.parametrize(
    ("text", "expected"), [("so x, is", "so x₁ is"), ("so ox, is", "so ox, is")]
)
def test_a_tall_comma_is_an_index_only_after_a_lone_letter(text, expected):
    letters = text.replace(" ", "")
    boxes = np.array([(12 * n, 10, 12 * n + 10, 22) for n in range(len(letters))], float)
    boxes[letters.index(",")] += (1, 5, -4, 4)
    assert scripts.marked(text, boxes[:, ::2].mean(axis=1), None, boxes, 24) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("so x²−2x=0 holds", {"x²−2x=0": "x^{2}-2x=0"}),
        ("点A(x₁,y₁)在图象上", {"A(x₁,y₁)": "A(x_{1},y_{1})"}),
        ("(1)a³ is odd", {"a³": "a^{3}"}),
        ("as Smith² has shown", {}),
        ("x = 2", {}),
    ],
)
def test_a_formula_takes_in_its_signs_and_no_words(text, expected):
    spans = latex.spans(text, [])
    assert {text[span["start"] : span["end"]]: span["latex"] for span in spans} == expected
