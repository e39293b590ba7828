"""Reading order on synthetic layouts. Each is laid out in its true order, and then shuffled."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.ocr.order import reading_order
from engines.ocr.quads import TextLine, corners
from engines.ocr.reader import Reading

EM = 20


class Layout:
    """Lengths are in ems. Every method returns the level at which its text ends."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pitch = self.random.uniform(1.2, 1.8)
        self.gutter = self.random.uniform(1, 3)
        self.lines = []

    def line(self, x, y, width, size=1.0, text="文字"):
        pad = 0.16 * size  # as the detector leaves around the ink
        box = np.array([x - pad, y - pad, x + width + pad, y + size + pad])
        box += [self.random.uniform(-0.07, 0.07) for _ in box]
        self.lines.append(TextLine(corners(*box * EM), text, 1.0))
        return y + size

    def prose(self, x, y, width, count, ragged=0.0):
        for n in range(count):
            ends = n > 2 and self.random.random() < 0.15
            share = self.random.uniform(0.2, 0.9) if ends else 1 - self.random.uniform(0, ragged)
            end = self.line(x, y + n * self.pitch, width * share)
        return end

    def columns(self, x, y, width, count, rows, ragged=0.0):
        each = (width - (count - 1) * self.gutter) / count
        return max(
            self.prose(x + n * (each + self.gutter), y + self.random.random(), each, rows, ragged)
            for n in range(count)
        )

    def table(self, x, y, width, columns, rows):
        pitch, each = self.random.uniform(1.4, 2.6), width / columns
        for r in range(rows):
            for c in range(columns):
                if r == 0 or c == 0 or self.random.random() > 0.1:
                    end = self.line(x + c * each, y + r * pitch, self.random.uniform(1.5, 4))
        return end

    def heading(self, x, y, width):
        share = self.random.uniform(0.6, 0.9)
        return self.line(x + width * (1 - share) / 2, y, width * share, size=1.8)


def columns_under_a_heading(page):
    count = page.random.randint(2, 5)
    page.columns(0, page.heading(0, 0, 70) + 1.5, 70, count, 20, ragged=0.2)


def columns_between_spanning_text(page):
    y = page.prose(0, page.heading(0, 0, 50) + 1, 50, 3)
    y = page.columns(0, y + 2, 50, 2, 12)
    y = page.line(0, y + 3, 8)  # a short heading, which the gutter passes by
    y = page.prose(0, y + 1, 50, 3)
    page.columns(0, y + 2, 50, 3, 8)


def running_head_and_footer(page):
    page.line(0, 0, 2)
    page.line(32, 0, 18)
    y = page.columns(0, 4, 50, 2, 25)
    page.line(0, y + 3, 12)
    page.line(48, y + 3, 2)


def short_title_over_the_middle_column(page):
    page.columns(0, page.line(26, 0, 8, size=2) + 2.5, 60, 3, 15)


def a_heading_on_each_column(page):
    for x in (0, 28):
        page.prose(x, page.line(x, 0, 7) + 2, 25, 10)


def a_picture_above_the_first_column(page):
    page.prose(0, 15, 24, 10)
    page.prose(26, 0, 24, 22)


def a_short_last_column(page):
    page.prose(0, 0, 24, 25)
    page.prose(26, 0, 24, page.random.randint(1, 3))


def double_spaced_columns(page):
    page.pitch = page.random.uniform(2.2, 3)
    for x in (0, 16):
        page.prose(x, 0, 9, 3, ragged=0.15)


def spread(page):
    for x in (0, 48):
        y = page.columns(x, page.heading(x, 0, 40) + 1, 40, 2, 10)
        page.columns(x, page.heading(x, y + 3, 40) + 1, 40, 2, 10)


def stories_beside_a_sidebar(page):
    y = page.columns(0, page.heading(0, 0, 60) + 1, 60, 4, 12)
    page.columns(0, page.heading(0, y + 3, 60) + 1, 60, 3, 12)
    page.prose(62, 0, 14, 34)


def a_story_whose_heading_spans_only_some_gutters(page):
    y = page.columns(0, 0, 64, 4, 12)
    y = page.line(0, y + 3, 26, size=1.8)
    page.prose(0, y + 1, 28, 12)


def numbered_questions_in_columns(page):
    for x in (0, 28):
        y = 0
        for _ in range(4):
            page.line(x, y, 1, text="1.")
            y = page.prose(x + 2, y, 22, page.random.randint(2, 5)) + page.random.uniform(1, 2)


def options_level_across_columns(page):
    for x in (0, 28):
        for y in (0, 14, 28):
            page.prose(x, y, 24, 4)
            for n, letter in enumerate("ABCD"):
                page.line(x + 2 + n % 2 * 10, y + 8.5 + n // 2 * 2.6, 3, text=f"{letter} 5/17")


def options_across_the_page_over_columns(page):
    y = page.prose(0, 0, 50, 2) + 1
    for n, letter in enumerate("ABCD"):
        page.line(1 + 14 * n, y, 3, text=f"{letter}. 21")
    page.columns(0, y + 5, 50, 2, 8)


def sections_under_short_headings(page):
    y = 0
    for _ in range(3):
        y = page.line(0, y, 8, size=1.6) + 1
        y = max(page.prose(x, y, 24, 6) for x in (0, 26)) + 1.3


def lists_side_by_side(page):
    for x in (0, 20):
        for n in range(4):
            page.line(x, n * page.pitch, page.random.uniform(3.5, 9), text="• An item")


def authors_side_by_side(page):
    for x in (10, 30):
        for n, width in enumerate((4.5, 8, 6)):
            page.line(x - width / 2, n * 1.3, width, text="Ann Smith")
    page.columns(0, 7, 40, 2, 12)


def form_between_columns(page):
    y = page.columns(0, 0, 50, 2, 8) + 3
    for n in range(3):
        page.line(0, y + n * page.pitch, 12, text="Name of the applicant:")
        end = page.line(28, y + n * page.pitch, 12, text="Ada Lovelace")
    page.columns(0, end + 3, 50, 2, 8)


def cards_between_forms(page):
    for y in (0, 16):
        for n in range(3):
            page.line(0, y + n * page.pitch, 10, text="Name of the applicant:")
            page.line(20, y + n * page.pitch, 8, text="Ada Lovelace")
        for x in () if y else (0, 18, 36):
            page.prose(x, 8, 15, 3)


def table_in_the_text(page):
    y = page.table(0, page.prose(0, 0, 45, 4) + 2, 45, page.random.randint(2, 6), 8)
    page.prose(0, y + 2, 45, 4)


def table_in_a_column(page):
    page.prose(0, 0, 24, 30)
    page.prose(26, page.table(26, 0, 24, 4, 7) + 2, 24, 12)


def table_above_columns(page):
    page.columns(0, page.table(0, 0, 54, 4, 5) + 3, 52, 2, 14)


def table_with_long_descriptions(page):
    for r in range(8):
        for x, width in ((0, 18), (21, 4), (28, 16)):
            page.line(x, r * page.pitch, width * page.random.uniform(0.8, 1))


def table_with_wrapped_cells(page):
    y = 0
    for _ in range(7):
        wraps = page.random.random() < 0.6
        page.line(0, y, 16)
        if wraps:
            page.line(0, y + 1.3, 12)
        for x in (20, 30):
            page.line(x, y + 0.65 * wraps, 7, text="1,024.00")
        y += 2.2 + 1.3 * wraps


def form(page):
    for r in range(5):
        for x in (0, 20):
            page.line(x, r * page.pitch, page.random.uniform(9, 14), text="Name: Ada Lovelace")


def contents(page):
    for r in range(12):
        page.line(0, r * page.pitch, page.random.uniform(12, 25))
        page.line(38, r * page.pitch, 1.5, text="12")


def choices(page):
    y = page.prose(0, 0, 40, 2) + 0.7
    for n, letter in enumerate("ABCDEF"):
        page.line(n % 2 * 20, y + n // 2 * page.pitch, 12, text=f"{letter}. 一个很长的选项")


TEXT = [
    columns_under_a_heading,
    columns_between_spanning_text,
    running_head_and_footer,
    short_title_over_the_middle_column,
    a_heading_on_each_column,
    a_picture_above_the_first_column,
    a_short_last_column,
    double_spaced_columns,
    spread,
    stories_beside_a_sidebar,
    a_story_whose_heading_spans_only_some_gutters,
    numbered_questions_in_columns,
    sections_under_short_headings,
]
ROWS = [
    table_in_the_text,
    table_in_a_column,
    table_above_columns,
    table_with_long_descriptions,
    table_with_wrapped_cells,
    form,
    contents,
    choices,
    options_level_across_columns,
    options_across_the_page_over_columns,
    lists_side_by_side,
    authors_side_by_side,
    form_between_columns,
    cards_between_forms,
]


def turned(lines, degrees):
    """The lines turned clockwise, with their corners named afresh as the detector would."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    turn = np.array([[cos, sin], [-sin, cos]])
    return [
        TextLine(np.roll(one.quad @ turn, round(degrees / 90), 0), one.text, 1) for one in lines
    ]


def misread_seeds(draw, degrees, seeds=range(20)):
    wrong = []
    for seed in seeds:
        page = Layout(seed)
        draw(page)
        lines = turned(page.lines, degrees + page.random.uniform(-6, 6))
        if Reading.of(page.random.sample(lines, len(lines)), "auto").lines != lines:
            wrong.append(seed)
    return wrong


@pytest.mark.parametrize("draw", TEXT + ROWS)
def test_a_tilted_page_is_read_in_its_order(draw):
    assert misread_seeds(draw, 0) == []


@pytest.mark.parametrize("draw", TEXT)
def test_vertical_text_is_read_from_the_right_and_tier_by_tier(draw):
    assert misread_seeds(draw, 90, range(5)) == []


def test_a_title_down_the_margin_comes_before_the_text_beside_it():
    page = Layout(0)
    title = TextLine(corners(22 * EM, 0, 25 * EM, 20 * EM), "标题", 1)
    page.prose(0, 0, 20, 18)
    assert reading_order([*page.lines, title], vertical=False) == [title, *page.lines]


def test_arabic_columns_go_from_the_right():
    page = Layout(0)
    for x in (24, 0):
        for row in range(5):
            page.line(x, 1.5 * row, 20, text="مرحبا بالعالم")
    assert reading_order(page.lines[::-1], vertical=False) == page.lines


@pytest.mark.parametrize(
    ("pitch", "direction", "expected"),
    [
        ((3, 2), "auto", ["一二三", "四五六"]),
        ((2, 3), "auto", list("四一五二六三")),
        ((2, 3), "vertical", ["一二三", "四五六"]),
    ],
)
def test_characters_found_alone_run_the_way_they_are_closer(pitch, direction, expected):
    page = Layout(0)
    for n, character in enumerate("一二三四五六"):
        page.line(-(n // 3) * pitch[0], n % 3 * pitch[1], 1, text=character)
    assert [line.text for line in Reading.of(page.lines, direction).lines] == expected


boxes = st.tuples(*[st.integers(0, 900)] * 2, *[st.integers(3, 400)] * 2, st.sampled_from("a字1"))


@given(st.lists(boxes, max_size=40), st.booleans())
def test_any_boxes_come_back_each_once(found, vertical):
    lines = [TextLine(corners(x, y, x + w, y + h), text, 1) for x, y, w, h, text in found]
    ordered = reading_order(lines, vertical)
    assert len(ordered) == len(lines)
    assert set(ordered) == set(lines)
