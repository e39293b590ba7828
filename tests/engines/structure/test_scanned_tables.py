"""Tables, receipts and forms in pictures, read with real weights."""

import random
from dataclasses import replace

import pytest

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
from tests.engines.structure.test_documents import read, read_with_layout

SPANNED = [
    [("Region", 2, 1), ("Sales", 1, 2), ("Change", 2, 1)],
    ["Spring", "Summer"],
    [("North", 2, 1), "125", "348", "27.5"],
    ["", "412", "33.8"],
    ["South", "764", "", "45.2"],
    [("Whole year", 1, 3), "86.4"],
]
RESULTS = [
    ["Method", "Speed", "Memory", "Score"],
    ["Baseline", "12.5", "348", "71.2"],
    ["Pruned", "", "256", "69.8"],
    ["Distilled", "47.3", "", "74.6"],
    ["Shared weights", "28.9", "192", "75.3"],
    ["Ours", "53.4", "164", "78.9"],
]
COUNTS = [
    ["Team", "Won", "Drawn", "Lost"],
    ["Harbour", "7", "1", "–"],
    ["Meadow", "4", "–", "3"],
    ["Castle", "1", "5", "2"],
    ["Valley", "–", "2", "6"],
]
RECEIPT = [
    ["Brown bread", "2.45"],
    ["Green tea", "13.80"],
    ["Red apples", "4.25"],
    ["Cheese", "7.95"],
    ["Subtotal", "28.45"],
    ["Tax", "2.28"],
    ["Total", "30.73"],
]
FORM = [
    ["Name:", "Martha Green"],
    ["Street:", "48 Harbour Road"],
    ["Town:", "Easton"],
    ["Telephone:", "555 2368"],
    ["Occupation:", "Teacher"],
]


def squeezed(rows):
    return ["".join("".join(row).split()) for row in rows]


@looks(LEANING)
def test_a_ruled_table_keeps_its_spans_and_its_empty_cells(look):
    paper = Paper(look, 32, 16)
    paper.boxed(2, 2, cells_of(SPANNED))
    assert tables_in(read("light", paper.captured())) == [SPANNED]


@looks(TILTED)
def test_a_table_with_only_level_rules_is_parted_from_the_prose_above_it(look):
    paper = Paper(look, 33, 20)
    paper.lines(2, 1.5, PROSE[2:])
    paper.rows((2.5, 16, 23, 29.5), 7, RESULTS)
    for y in (7, 8.8, 17.8):
        paper.rule(2, y, 30, y)
    page = read("light", paper.captured())
    assert tables_in(page) == [RESULTS]
    assert rows_in(page)[0].startswith("threebest")


@looks(SMALL)
def test_a_table_with_no_rules_is_found_by_its_alignment(look):
    paper = Paper(look, 32, 15)
    paper.rows((2, 16, 23, 30), 2, RESULTS)
    assert tables_in(read("light", paper.captured())) == [RESULTS]


@looks(FLAT)
@pytest.mark.parametrize("ruled", [True, False], ids=["ruled", "unruled"])
def test_lone_digits_and_dashes_are_in_their_cells(look, ruled):
    paper = Paper(look, 32, 14)
    if ruled:
        paper.boxed(2, 2, cells_of(COUNTS))
    else:
        paper.rows((2, 14, 21, 28), 2, COUNTS)
    assert tables_in(read("light", paper.captured())) == [COUNTS]


def test_a_table_too_large_for_the_model_has_its_whole_grid():
    numbers = random.Random(1)
    rows = [[str(numbers.randrange(200, 999)) for _ in range(8)] for _ in range(52)]
    paper = Paper(SMALL, 36, 88)
    paper.boxed(2, 2, cells_of(rows), width=4, pitch=1.6)
    (table,) = tables_in(read("light", paper.captured()))
    assert [len(row) for row in table] == [8] * 52
    right = sum(
        a == b for pair in zip(table, rows, strict=True) for a, b in zip(*pair, strict=True)
    )
    assert right > 0.97 * 8 * 52


@looks(LEANING)
def test_each_item_on_a_receipt_keeps_its_price(look):
    paper = Paper(look, 22, 20)
    paper.text(11, 2, "Corner Market", "mm")
    paper.rows((2, 20), 4, RECEIPT[:4], pitch=1.5)
    paper.rows((2, 20), 12, RECEIPT[4:], pitch=1.5)
    paper.text(11, 18, "Thank you", "mm")
    rows = ["CornerMarket", *squeezed(RECEIPT), "Thankyou"]
    assert rows_in(read("light", paper.captured())) == rows


def test_prices_beyond_the_end_of_a_receipt_s_rules_stay_in_their_rows():
    rows = [[item, str(12 + n), price] for n, (item, price) in enumerate(RECEIPT[:4])]
    paper = Paper(FLAT, 25, 11)
    paper.rows((2, 15, 23), 2.3, rows, pitch=1.5)
    paper.rule(2, 2, 18, 2)
    paper.rule(2, 8.6, 18, 8.6)
    assert rows_in(read_with_layout(paper.captured(), [])) == squeezed(rows)


def form(look):
    paper = Paper(look, 26, 15)
    for n, (label, value) in enumerate(FORM):
        paper.text(2, 3 + 2.2 * n, label)
        paper.text(12, 3 + 2.2 * n, value)
    return paper.captured()


@looks(TILTED)
def test_each_label_on_a_form_keeps_its_value(look):
    assert [row.replace("：", ":") for row in rows_in(read("light", form(look)))] == squeezed(FORM)


def test_a_label_keeps_its_value_when_the_layout_model_parts_their_columns():
    page = read_with_layout(
        form(FLAT), [("text", [30, 40, 220, 320]), ("text", [270, 40, 560, 320])]
    )
    assert [row.replace("：", ":") for row in rows_in(page)] == squeezed(FORM)


def test_the_labels_beside_a_form_s_ruled_blanks_are_rows_of_their_own():
    paper = Paper(FLAT, 28, 15)
    for n, (label, value) in enumerate(FORM):
        paper.text(2, 3 + 2.2 * n, label.rstrip(":"))
        paper.text(10, 3 + 2.2 * n, value)
        paper.rule(9.7, 3.8 + 2.2 * n, 26, 3.8 + 2.2 * n)
    page = read_with_layout(paper.captured(), [("table", [30, 40, 640, 320])])
    assert rows_in(page) == [row.replace(":", "") for row in squeezed(FORM)]


@pytest.mark.parametrize("padding", [0.5, 0.1])
def test_light_headings_on_a_dark_band_stay_whole(padding):
    paper = Paper(FLAT, 32, 15)
    paper.rows((2.5, 16, 23, 29.5), 2, RESULTS, pitch=1.5)
    paper.reverse(2.5 - padding, 2, 29.5 + padding, 3.5)
    paper.rule(2, 11, 30, 11)
    assert tables_in(read_with_layout(paper.captured(), [])) == [RESULTS]


def test_a_last_row_with_only_its_label_is_the_table_s_own():
    rows = [*RESULTS[:4], ["Others", "", "", ""]]
    paper = Paper(SMALL, 32, 13)
    paper.rows((2.5, 16, 23, 29.5), 2, rows)
    for n in range(6):
        paper.rule(2, 2 + 1.8 * n, 30, 2 + 1.8 * n)
    assert tables_in(read_with_layout(paper.captured(), [])) == [rows]


def test_the_stems_of_characters_in_close_rows_are_no_rule():
    rows = [
        [name, str(120 + 37 * n)] for n, name in enumerate(["中学", "中山", "申请", "中国"] * 2)
    ]
    paper = Paper(replace(FLAT, size=20), 16, 15)
    paper.boxed(2, 2, cells_of(rows), width=6, pitch=1.4)
    assert tables_in(read_with_layout(paper.captured(), [])) == [rows]


def test_a_grid_that_is_only_a_guess_is_given_as_rows_of_text_with_a_warning():
    rows = ["Apples 125 48 3.75", "Dried plums 7 2346 18.5 92", "Tea 56.25 834", "Rye 64 2.5 733"]
    paper = Paper(FLAT, 20, 10)
    paper.lines(2, 2, rows)
    page = read_with_layout(paper.captured(), [("table", [30, 30, 450, 210])])
    assert "<table" not in page["markdown"]
    assert rows_in(page) == squeezed(rows)
    assert page["warnings"] == ["tables given as rows of text, with no grid: 1"]
