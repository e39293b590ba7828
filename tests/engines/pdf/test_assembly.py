"""Pages assembled from layers that are laid out by hand, in pixels."""

import json
from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines.ocr.quads import Frame, TextLine, corners
from engines.pdf.assembly import assemble
from engines.pdf.layer.content import Layer, Run, Word
from spillgate.documents.whole import write

EM = 20
FRAME = Frame(1200, 1600)
SENTENCE = "is a line of prose that fills up its whole column"


def word(text, x, y, size=EM, **style):
    """Each character is half an em wide, and `y` is the baseline."""
    return Word(
        text, (x, y - 0.8 * size, x + len(text) * size / 2, y + 0.2 * size), size, y, **style
    )


def run_of(*words, angle=0):
    boxes = np.array([one.box for one in words])
    return Run(list(words), corners(*boxes[:, :2].min(0), *boxes[:, 2:].max(0)), angle)


def run(text, x, y, size=EM, **style):
    words = []
    for part in text.split():
        words.append(word(part, x, y, size, **style))
        x = words[-1].box[2] + size / 4
    return run_of(*words)


def turned(text, x, y, angle):
    return run_of(Word(text, (x, y, x + EM, y + len(text) * EM), EM, y), angle=angle)


def prose(name, x, y, count=5):
    return [run(f"{name}{n} {SENTENCE}", x, y + 24 * n) for n in range(count)]


def page_of(runs, level="middle", read=None, frame=FRAME, direction="auto", **drawn):
    return assemble(Layer(frame, runs[::-1], **drawn), level, direction, read)


def texts(page):
    return [line["text"] for line in page["lines"]]


def blocks(page, *types):
    return [block["content"] for block in page["blocks"] if block["type"] in types]


def ruled_table(x, y):
    rows = [["Fruit", "Price", "Stock"], ["Green apple", "3", "40"], ["Pear", "3", "12"]]
    runs = [
        run(text, x + 10 + 140 * c, y + 28 + 40 * r)
        for r, row in enumerate(rows)
        for c, text in enumerate(row)
    ]
    rules = [(x, y + 40 * n, x + 420, y + 40 * n + 1) for n in range(4)]
    return runs, rules + [(x + 140 * n, y, x + 140 * n + 1, y + 120) for n in range(4)]


def ocr_page(runs, found=(), markdown=""):
    lines = FRAME.lines([TextLine(one.quad, one.text, 0.9) for one in runs])
    return {"lines": lines, "blocks": list(found), "markdown": markdown, "warnings": ["a warning"]}


@pytest.mark.parametrize("level", ["min", "middle", "max"])
def test_a_table_and_a_figure_keep_their_places_in_columns_at_every_level(level):
    cells, rules = ruled_table(100, 360)
    left = [*prose("a", 100, 200), *cells, *prose("b", 100, 540)]
    right = [*prose("c", 620, 200), run("peak", 700, 400), *prose("d", 620, 540)]
    page = page_of(left + right, level, rules=rules, pictures=[(620, 330, 1050, 490)])
    assert texts(page) == [one.text for one in left + right]
    assert page["source"] == "text_layer"
    assert ("blocks" in page, "regions" in page) == (level != "min", level == "max")
    if level != "min":
        types = [block["type"] for block in page["blocks"]]
        assert types == ["text", "table", "text", "text", "figure", "text"]
        assert "<tr><td>Green apple</td><td>3</td><td>40</td></tr>" in page["markdown"]
        assert blocks(page, "figure") == ["peak"]


def test_right_to_left_columns_go_from_the_right_around_a_figure():
    line = "שלום עולם זהו משפט ארוך בעברית שנכתב לבדיקה"
    places = [(x, y + 24 * n) for x, y in ((620, 200), (620, 540), (100, 200)) for n in range(5)]
    runs = [run(f"{line} {n}", *place) for n, place in enumerate(places)]
    page = page_of(runs, pictures=[(620, 330, 1020, 490)])
    assert texts(page) == [one.text for one in runs]
    assert [block["type"] for block in page["blocks"]][:2] == ["text", "figure"]


def test_a_wide_picture_ends_the_columns_above_it():
    runs = [
        *prose("a", 100, 200),
        *prose("b", 620, 200),
        *prose("c", 100, 600),
        *prose("d", 620, 600),
    ]
    assert texts(page_of(runs, pictures=[(100, 330, 1050, 550)])) == [one.text for one in runs]


def test_a_picture_behind_prose_is_no_figure():
    page = page_of(prose("a", 100, 200), pictures=[(80, 160, 600, 330)])
    assert [block["type"] for block in page["blocks"]] == ["text"]


def test_a_label_stays_with_its_value():
    runs = [*prose("a", 100, 200), run("First name", 100, 400, bold=True), run("Alice", 400, 402)]
    assert blocks(page_of(runs), "text", "title")[-1] == "First name Alice"


def test_a_date_beside_a_title_is_no_part_of_it():
    row = [run("Loan rates", 100, 300, size=40), run("As at 9 April", 900, 300)]
    assert page_of([*row, *prose("a", 100, 360)])["markdown"].startswith("# Loan rates\n\nAs at")


def test_running_heads_page_numbers_and_stamps_are_furniture():
    head = [run("A Journal of Things", 100, 120, size=17), run("12", 1000, 120, size=17)]
    runs = [
        *head,
        turned("preprint-2401", 30, 500, 270),
        *prose("a", 100, 200),
        run("- 3 -", 560, 1500),
    ]
    page = page_of(runs)
    assert blocks(page, "header") == ["A Journal of Things 12", "preprint-2401"]
    assert blocks(page, "footer") == ["- 3 -"]


def test_plain_type_over_a_rule_is_a_running_head_and_bold_type_is_not():
    for bold, expected in ((False, ["A Journal Smith"]), (True, [])):
        head = [run("A Journal", 100, 200, bold=bold), run("Smith", 480, 200, bold=bold)]
        page = page_of([*head, *prose("a", 100, 270)], rules=[(100, 208, 540, 209)])
        assert blocks(page, "header") == expected


def test_a_numbered_heading_and_a_footnote_are_not_furniture():
    heading = [run("2", 100, 120, bold=True), run("Method", 135, 120, bold=True)]
    note = [run("1", 100, 1500, size=14), run("See the appendix.", 125, 1500, size=16)]
    page = page_of([*heading, *prose("a", 100, 170), *note])
    assert blocks(page, "header", "footer") == []
    assert blocks(page, "title") == ["2 Method"]


def test_vertical_columns_go_from_the_right():
    columns = ["吾輩は猫である名前は", "まだ無いどこで生れた", "かとんと見当がつかぬ"]
    page = page_of([turned(text, 900 - 32 * n, 300, 90) for n, text in enumerate(columns)])
    assert blocks(page, "text") == ["".join(columns)]


def test_a_turned_page_has_its_boxes_in_the_pixels_of_the_upload():
    (line,) = page_of([run("Word", 100, 200)], "min", frame=Frame(1600, 1200, 1))["lines"]
    assert line["bbox"] == [1393, 97, 1419, 143]
    assert line["confidence"] == 1


def test_spans_cover_words_of_one_style():
    words = [
        word("See", 100, 200),
        word("the", 135, 200, bold=True),
        word("map", 170, 200, bold=True),
        word("2", 200, 193, 14, spaced=False, script="super", link="https://example.org"),
    ]
    note = {"start": 11, "end": 12, "script": "super", "link": "https://example.org"}
    spans = [{"start": 4, "end": 11, "bold": True}, note]
    assert page_of([run_of(*words)])["typography"]["lines"] == [{"size": EM, "spans": spans}]


def test_the_ocr_fills_in_between_the_layers_lines_without_doubling_them():
    above, scanned, below = prose("a", 100, 200), prose("b", 100, 400), prose("c", 100, 600)
    read = ocr_page([above[-1], *scanned])
    page = page_of(above + below, read=read, pictures=[(90, 360, 600, 520)])
    assert texts(page) == [one.text for one in above + scanned + below]
    assert (page["source"], page["warnings"], blocks(page, "figure")) == (
        "mixed",
        ["a warning"],
        [],
    )
    assert page["typography"]["lines"][5:10] == [None] * 5
    assert page_of(above, read=ocr_page(above))["source"] == "text_layer"


def test_the_ocrs_objects_stay_blocks_and_a_picture_holds_its_labels():
    table = {"type": "table", "content": "<table></table>", "bbox": [90, 360, 500, 420]}
    formula = {"type": "formula", "content": "x^2", "bbox": [90, 460, 500, 520]}
    seen = [run("cell", 100, 400), run("x2", 100, 500), run("North", 200, 700)]
    read = ocr_page(seen, [table, formula], "$$\nx^2\n$$")
    pictures = [(90, 360, 500, 420), (90, 600, 500, 800)]
    page = page_of(prose("a", 100, 200), read=read, pictures=pictures)
    assert page["blocks"][1:3] == [table, formula]
    assert "$$\nx^2\n$$" in page["markdown"]
    assert blocks(page, "figure") == ["North"]


def test_a_scan_on_its_side_is_read_its_own_way_up_beside_a_stamp():
    scanned = prose("a", 100, 200)
    lines = Frame(1200, 1600, 1).lines([TextLine(one.quad, one.text, 0.9) for one in scanned])
    page = page_of([run("ABC-0001", 900, 1560)], read={"lines": lines, "warnings": []})
    assert blocks(page, "header") == ["ABC-0001"]
    assert page["lines"][0]["bbox"] == [897, 1541, 983, 1567]
    assert page["lines"][1:] == lines


def maths(text, x, y, size=EM, **style):
    return word(text, x, y, size, math=True, **{"spaced": False} | style)


def formulas(page):
    styles = zip(texts(page), page["typography"]["lines"], strict=True)
    return [
        (text[span["start"] : span["end"]], span["latex"])
        for text, style in styles
        for span in style["spans"]
        if "latex" in span
    ]


def test_a_displayed_formula_has_its_limits_fraction_root_and_number():
    runs = [
        run_of(maths("∑", 200, 400)),
        run_of(maths("n", 201, 375, 14)),
        run_of(maths("i", 195, 424, 14), word("=1", 202, 424, 14, spaced=False)),
        run_of(maths("x", 220, 400), maths("i", 230, 403, 14, script="sub"), word("=", 243, 400)),
        run_of(maths("α", 270, 386)),
        run_of(maths("√", 260, 414)),
        run_of(word("2", 270, 416), maths("π", 280, 416)),
        run("(3)", 500, 400),
    ]
    rules = [(260, 394.5, 290, 395.5), (270, 398.5, 290, 399.5)]
    page = page_of([*prose("a", 100, 200), *runs, *prose("b", 100, 480)], rules=rules)
    assert blocks(page, "formula") == [r"\sum_{i=1}^{n}x_{i}=\frac{\alpha}{\sqrt{2\pi}} \tag{3}"]
    assert texts(page)[5:7] == ["∑ i=1 n xi = α/√2π", "(3)"]


def test_an_inline_formula_leaves_the_sentence_its_punctuation_and_lone_symbols():
    words = [
        *run("Take any", 100, 200).words,
        maths("n", 180, 200, spaced=True),
        word("here", 195, 200),
        word("(", 240, 200),
        maths("x", 250, 200),
        word("2", 260, 193, 14, spaced=False, script="super"),
        maths("≤", 272, 200, spaced=True),
        word("1),", 287, 200),
        *run("and go on", 322, 200).words,
    ]
    page = page_of([run_of(*words)])
    assert formulas(page) == [("(x2 ≤ 1)", r"(x^{2}\le 1)")]
    assert page["markdown"] == r"Take any n here $(x^{2}\le 1)$, and go on"


def test_mathematical_letters_make_a_formula_in_any_font():
    words = [word("𝜇", 200, 400), word("=", 215, 400), word("𝑥", 230, 400)]
    words.append(word("𝑖", 240, 404, 14, spaced=False, script="sub"))
    assert blocks(page_of([run_of(*words)]), "formula") == [r"\mu=x_{i}"]


def test_a_matrix_is_written_row_by_row():
    cells = zip("abcd", (240, 270, 240, 270), (388, 388, 412, 412), strict=True)
    runs = [run_of(maths(*cell)) for cell in cells]
    opening = run_of(maths("A", 200, 400), word("=", 215, 400), maths("(", 230, 400))
    page = page_of([opening, *runs, run_of(maths(")", 280, 400))])
    assert blocks(page, "formula") == [r"A=\begin{pmatrix} a & b \\ c & d \end{pmatrix}"]


def test_a_formula_with_an_unknown_character_stays_text():
    page = page_of([run_of(maths("x", 100, 200), word("=", 115, 200), maths("\ue000", 130, 200))])
    assert (formulas(page), blocks(page, "text")) == ([], ["x =\ue000"])


def test_a_sum_in_a_column_of_figures_is_no_fraction():
    page = page_of([run("100", 300, 400), run("250", 300, 424)], rules=[(300, 403, 330, 404)])
    assert (texts(page), blocks(page, "formula")) == (["100", "250"], [])


places = st.integers(-20, 260)
any_words = st.builds(
    word,
    st.sampled_from(
        ["x", "12", "=", "∑", "√", "(", "lim", "ˆ", "\u0338", "•", "文字", "שלום", "A:"]
    ),
    places,
    places,
    st.sampled_from([0.5, 14, 20, 60]),
    math=st.booleans(),
    script=st.sampled_from([None, "super"]),
)
any_runs = st.builds(run_of, any_words, angle=st.sampled_from([0, 0, 0, 90, 200]))
any_boxes = st.builds(
    lambda x, y, w, h: (x, y, x + w, y + h), places, places, *[st.sampled_from([0, 1, 12, 200])] * 2
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(any_runs, max_size=25),
    st.lists(any_boxes, max_size=6),
    st.sampled_from(["auto", "vertical"]),
)
def test_any_layer_keeps_every_character_and_each_line_is_in_one_block(runs, boxes, direction):
    layer = Layer(Frame(300, 300), runs, rules=boxes, pictures=boxes[:2])
    page = assemble(layer, "max", direction)
    added = str.maketrans("", "", " \n(/);")  # fractions and matrices are written with these
    given = "".join(one.text for one in runs)
    assert sorted(page["text"].translate(added)) == sorted(given.translate(added))
    assert list(chain(*page["typography"]["blocks"])) == list(range(len(page["lines"])))
    assert assemble(layer, "min", direction)["lines"] == page["lines"]
    assert json.loads(json.dumps(page)) == page


def side_by_side(*stacks):
    return [
        run(text, 100 + 400 * c, 200 + 24 * r)
        for c, stack in enumerate(stacks)
        for r, text in enumerate(stack)
    ]


@pytest.mark.parametrize(
    "beside",
    [
        ["Ship to", "Globex Warehouse", "Gate 9"],
        ["Invoice: 117", "Date: 3 May", "Due: 2 June"],
    ],
)
def test_an_address_is_read_downwards(beside):
    address = ["Maria Gonzalez", "Globex", "400 Market Street", "Springfield, IL 62701"]
    page = page_of(side_by_side(address, beside))
    assert texts(page) == address + beside
    assert not blocks(page, "table")


def test_a_form_that_holds_an_address_is_read_across():
    labels, values = ["Name", "Street", "Town"], ["Ann Lee", "4 Elm Close", "York YO1 7HH"]
    page = page_of(side_by_side(labels, values))
    assert texts(page) == [*chain(*zip(labels, values, strict=True))]


@pytest.mark.parametrize("level", ["min", "middle"])
def test_line_numbers_stay_in_the_page_and_leave_the_document(level):
    numbers = [run(str(41 + n), 60, 400 + 24 * n, size=12) for n in range(6)]
    body = prose("a", 100, 400, 6)
    page = page_of(numbers + body, level)
    assert texts(page) == [one.text for one in numbers + body]
    assert write([page], "text") == " ".join(one.text for one in body) + "\n"


def test_the_numbers_of_items_are_no_line_numbers():
    numbers = [run(str(1 + n), 60, 400 + 24 * n) for n in range(6)]
    assert "3 A2 is" in write([page_of(numbers + prose("A", 100, 400, 6))], "text")


def test_a_power_in_a_cell_stays_a_power():
    cells, rules = ruled_table(100, 360)
    power = word("3", 410, 422, size=13, script="super", spaced=False)
    cells[5] = run_of(*cells[5].words, power)
    page = page_of(cells, rules=rules)
    assert "<td>40³</td>" in page["markdown"]
    assert texts(page) == [one.text for one in cells]


def test_the_letter_o_is_a_bullet_only_before_a_tab():
    names = ["Lead fell", "Iron rose", "Zinc held", "No change"]
    marks = [run("o", 100, 200 + 24 * n) for n in range(4)]
    items = [run(name, 130, 200 + 24 * n) for n, name in enumerate(names)]
    page = page_of([*marks, *items, run("o gato dorme", 100, 400)])
    listed = "".join(f"- {name}\n" for name in names)
    assert write([page], "markdown") == f"{listed}\no gato dorme\n"


def test_addresses_side_by_side_come_after_a_sender_at_the_top_right():
    sender = ["Northwind Traders", "1 Harbour Way", "Seattle, WA 98101"]
    stacks = [["Bill to", "Li Wei", "Box 8"], ["Ship to", "Li Na", "Gate 2"], ["Paid", "By card"]]
    above = [run(text, 990, 60 + 24 * n) for n, text in enumerate(sender)]
    assert texts(page_of(above + side_by_side(*stacks))) == [*sender, *chain(*stacks)]


def test_a_small_head_may_all_but_touch_the_body():
    page = page_of([run("Printed today", 50, 46, size=15), *prose("a", 100, 72)])
    assert blocks(page, "header") == ["Printed today"]


def test_a_heading_parts_two_tables_of_one_width():
    runs, rules = [run("Options", 110, 345, size=30)], []
    for top, tops in ((200, (240, 280, 315)), (350, (390, 430, 470))):
        rows = [["Fruit", "Price"], ["Apple", "3"], ["Pear", "4"]]
        for r, row in enumerate(rows):
            runs += [run(text, 110 + 200 * c, top + 28 + 40 * r) for c, text in enumerate(row)]
        rules += [(100, y, 500, y + 1) for y in tops]
    page = page_of(runs + prose("a", 100, 600), rules=rules)
    assert [block["type"] for block in page["blocks"]] == ["table", "title", "table", "text"]


def test_a_short_term_comes_just_before_its_indented_meaning():
    runs = []
    for n, term in enumerate(["Ash", "Elm", "Oak"]):
        runs += [run(term, 100, 400 + 84 * n), *prose(term, 160, 428 + 84 * n, 2)]
    assert texts(page_of(runs)) == [one.text for one in runs]
