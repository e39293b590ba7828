"""Pages are drawn as text: each character is half an em wide, and each line 1.3 ems high."""

import random
import re
from itertools import product
from types import SimpleNamespace

import pytest

from engines.tables import find_tables

PROSE = "the quick brown fox jumps over a lazy dog"


def drawn(page, em=10):
    """Three hyphens or more are a level rule, and `|` is an upright one."""
    words, rules, y = [], [], 0
    for line in page.strip("\n").splitlines():
        if "---" in line:
            for m in re.finditer("-+", line):
                rules.append((m.start() * em / 2, y, m.end() * em / 2, y))
            continue
        for m in re.finditer(r"\||[^\s|]+", line):
            left, right = m.start() * em / 2, m.end() * em / 2
            if m[0] == "|":
                rules.append((left + em / 4, y, left + em / 4, y + 1.3 * em))
            else:
                box = (left, y + 0.05 * em, right + em / 5, y + 1.25 * em)
                words.append(SimpleNamespace(text=m[0], box=box))
        y += 1.3 * em
    return words, rules


def rows(table):
    """A spanning cell's text is in each of its places."""
    places = {p: cell.text for cell in table.cells for p in product(cell.rows, cell.columns)}
    height, width = (max(p[n] for p in places) + 1 for n in (0, 1))
    return [[places[r, c] for c in range(width)] for r in range(height)]


def found(page, em=10, fills=()):
    return [rows(table) for table in find_tables(*drawn(page, em), fills)]


@pytest.mark.parametrize("em", [0.5, 10, 80])
def test_a_grid_has_spans_and_wrapped_cells_at_any_scale(em):
    page = """
--------------------------
| Name    |    Score     |
          ----------------
|         | Low   | High |
--------------------------
| Alder   | 1     | 2    |
| Grove   |       |      |
--------------------------
| Birch   |       | 4    |
--------------------------
"""
    head = [["Name", "Score", "Score"], ["Name", "Low", "High"]]
    assert found(page, em) == [[*head, ["Alder Grove", "1", "2"], ["Birch", "", "4"]]]


def test_a_ruled_row_may_hold_several_rows():
    page = """
---------------------
| Kind  | A   | B   |
---------------------
| Oak   | 1.0 | 2.0 |
| Elm   | 3.0 | 4.0 |
---------------------
| Fir   | 5.0 | 6.0 |
| Yew   | 7.0 | 8.0 |
---------------------
"""
    assert [row[0] for row in found(page)[0]] == ["Kind", "Oak", "Elm", "Fir", "Yew"]


def test_an_invoice_s_totals_are_rows_though_no_rules_part_them():
    page = """
--------------------------------------
Item     Count   Unit   Price   Amount
--------------------------------------
Nails       24   box    12.50   300.00
--------------------------------------
Bolts       10   box    20.00   200.00
--------------------------------------
Hinges       4   pair   25.00   100.00
--------------------------------------
                        Net     600.00
                        Tax     120.00
--------------------------------------
"""
    assert [row[3:] for row in found(page)[0][-2:]] == [["Net", "600.00"], ["Tax", "120.00"]]


def test_a_blank_row_beside_a_label_down_the_side_stays():
    page = """
----------------------
| Name | Ada  | Byron |
----------------------
| Work | From | Firm  |
       ---------------
| so   | 2012 | Acme  |
       ---------------
| far  |      |       |
----------------------
"""
    assert found(page)[0][-1] == ["Work so far", "", ""]


def test_level_rules_group_headings_and_leave_the_caption_and_note_outside():
    page = """
Table 1: Trees
------------------------------
           Height      Age
         ----------  ---------
Kind     Min    Max  Min   Max
------------------------------
Oak      10      40    5   900
Elm              35    7   300
------------------------------
Heights are in metres.
"""
    assert found(page) == [
        [
            ["Kind", "Height", "Height", "Age", "Age"],
            ["Kind", "Min", "Max", "Min", "Max"],
            ["Oak", "10", "40", "5", "900"],
            ["Elm", "", "35", "7", "300"],
        ]
    ]


def test_a_borderless_table_wraps_its_cells():
    page = """
Part    Use                      Cost
Bolt    Holds the lid of the     1.50
        case in place
Nut     Fits the bolt           12.25
Pin     Spare                    0.10
"""
    assert found(page)[0][1:3] == [
        ["Bolt", "Holds the lid of the case in place", "1.50"],
        ["Nut", "Fits the bolt", "12.25"],
    ]


def test_a_table_beside_a_column_of_prose_takes_none_of_it():
    table = [[f"Row{n}", f"{n}.5", f"{9 - n}.25"] for n in range(5)]
    page = "\n".join(f"{PROSE}    {a:<16}{b:<16}{c:>9}" for a, b, c in table)
    assert found(page) == [table]


def test_prose_parts_two_tables_of_one_width():
    rule = "-" * len(PROSE)
    table = f"{rule}\nKind      Age\n{rule}\nOak       90\nElm       30\n{rule}\n"
    page = f"{table}{PROSE}\n{PROSE}\n{table}"
    assert found(page) == [[["Kind", "Age"], ["Oak", "90"], ["Elm", "30"]]] * 2


def test_stripes_mark_out_a_table_of_words():
    table = [["Kind", "Leaf"], ["Oak", "Lobed"], ["Elm", "Oval"], ["Fir", "Flat"], ["Yew", "Thin"]]
    page = "\n".join(f" {a:<9}{b}" for a, b in table)
    assert found(page, fills=[(0, y, 90, y + 13) for y in (13, 39)]) == [table]


def test_thousands_of_cells_keep_their_places():
    table = [[f"{r}.{c}" for c in range(20)] for r in range(200, 0, -1)]
    assert found("\n".join("".join(f"{v:>9}" for v in row) for row in table)) == [table]


@pytest.mark.parametrize(
    "page",
    [
        f"{PROSE}    {PROSE}\n" * 8,
        "1.   Apples\n2.   Pears\n3.   Plums\n4.   Figs",
        f"[1]   {PROSE}\n[2]   {PROSE}\n[3]   {PROSE}",
        "1   Scope        1\n2   Terms        4\n3   Methods     12\n4   Results     30",
        "a = b + c      (1)\nd = e + f      (2)\ng = h + i      (3)",
        "1   0   0\n0   1   0\n0   0   1",
        "Ann Lee      Bo Chan\nYork         Leeds\na@x.org      b@x.org",
        f"{'-' * 45}\n| {PROSE} |\n| {PROSE} |\n{'-' * 45}",
        ("-" * 25 + "\n|     |     |     |     |\n") * 4 + "|  a  |  b  |     |     |\n" + "-" * 25,
    ],
    ids=[
        "columns",
        "list",
        "references",
        "contents",
        "equations",
        "matrix",
        "authors",
        "frame",
        "chart",
    ],
)
def test_lookalikes_are_not_tables(page):
    assert found(page) == []


def test_on_any_page_each_word_taken_is_in_one_cell():
    taken = 0
    for seed in range(200):
        rng = random.Random(seed)
        marks = ["|", "|", "   ", "     ", "1.5  ", "22  ", "Oak ", "of ", "木 "]
        page = "\n".join(
            " " * rng.choice([0, 0, 0, 9]) + "-" * 40
            if rng.random() < 0.35
            else "".join(f"{rng.choice(marks):<{rng.choice([1, 8, 8, 8])}}" for _ in range(5))
            for _ in range(14)
        )
        words, rules = drawn(page)
        for word in rng.sample(words, len(words) // 6):
            left, top, right, bottom = word.box
            word.box = (left, top + rng.uniform(-9, 9), right, bottom + rng.uniform(-9, 9))
        tables = find_tables(words, rules, [])
        used = [id(word) for table in tables for word in table.words]
        assert len(used) == len(set(used))
        for table in tables:
            spelt = "".join(cell.text for cell in table.cells).replace(" ", "")
            assert sorted(spelt) == sorted("".join(word.text for word in table.words))
            assert sum(len(c.rows) * len(c.columns) for c in table.cells) == sum(
                map(len, rows(table))
            )
        taken += len(tables)
    assert taken > 20


def test_a_rule_parts_a_figure_from_the_text_that_touches_it():
    rule = "-" * 21
    words, rules = drawn(f"{rule}\n| Rate    | Why     |\n{rule}\n|         |         |\n{rule}")
    words.append(SimpleNamespace(text="30.4%增加", box=(27.5, 13.5, 72.5, 25.5)))
    [table] = find_tables(words, rules, [])
    assert rows(table) == [["Rate", "Why"], ["30.4%", "增加"]]
    assert table.words == words


def test_rows_of_words_stay_apart_under_a_label_for_their_group():
    page = """
------------------------------
Group    Sign    Meaning
------------------------------
         L       Layers
Model    H       Heads
         B       Batch size
------------------------------
Card     M       Memory
------------------------------
Load     R       Requests
------------------------------
"""
    assert found(page)[0][1:3] == [["Model", "L", "Layers"], ["Model", "H", "Heads"]]


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["Its two let-", "ters go in a", "row"], "Its two letters go in a row"),
        (["Anti-", "rust paint", "for B2-", "X1"], "Anti-rust paint for B2-X1"),
    ],
)
def test_only_a_justified_cell_loses_the_hyphen_at_a_break(lines, text):
    rule = "-" * 23
    body = "".join(f"| {'Use' * (not n):<4}| {line:<14}|\n" for n, line in enumerate(lines))
    page = f"{rule}\n| Key | Text          |\n{rule}\n{body}{rule}"
    assert found(page) == [[["Key", "Text"], ["Use", text]]]


def test_two_columns_need_neither_rules_nor_bold_type():
    pairs = [["Name", "City"], ["Alice", "Paris"], ["Bob", "New York"], ["Carol", "Rome"]]
    assert found("\n".join(f"{key:12}{value}" for key, value in pairs)) == [pairs]
    assert found("\n".join(f"{key + ':':12}{value}" for key, value in pairs)) == []


def test_meanings_that_start_in_the_middle_of_the_page_stay_with_their_terms():
    terms = ["Aquifer", "Bore", "Catchment"]
    rows = (f"{term:42}A {PROSE[4:]}\n{'':42}{PROSE}" for term in terms)
    expected = [["Term", "Meaning"], *([term, f"A {PROSE[4:]} {PROSE}"] for term in terms)]
    assert found("\n".join([f"{'Term':42}Meaning", *rows])) == [expected]


def test_a_word_broken_in_a_justified_column_is_mended_in_a_cell_of_two_lines():
    rule = "-" * 50
    rows = (
        f"K{n}    The well known and most usual sea-    {n}.5\n      sonal one" for n in range(3)
    )
    (table,) = found("\n".join([rule, f"{'Key':6}{'Text':38}Value", rule, *rows, rule]))
    assert table[1] == ["K0", "The well known and most usual seasonal one", "0.5"]
