import pytest

from spillgate.documents.paragraphs import group
from tests.documents.typeset import FULL, boxed, column, document, line, page

BODY = column(FULL, "price of corn.")
SAID = f"{FULL} price of corn."


def table(rows, top, bottom):
    cells = "".join(f"<tr>{''.join(f'<td>{c}</td>' for c in row)}</tr>" for row in rows)
    return {"type": "table", "content": f"<table>{cells}</table>", "bbox": [50, top, 500, bottom]}


def test_lines_are_grouped_by_type_indent_and_marker():
    lines = [line("Minutes", 150, size=16)]
    lines += column(FULL, "price of corn.", "  " + FULL, "weather.", "• One", "", "{m:x = 1}")
    found = group(*zip(*lines, strict=True))
    assert [(one.kind, one.lines) for one in found] == [
        ("heading", [0]),
        ("text", [1, 2]),
        ("text", [3, 4]),
        ("item", [5]),
        ("code", [6]),
    ]


def test_a_number_in_a_run_of_them_starts_its_item_after_a_full_line():
    lines = column("1. Name a fish.", "2. Name a bird.", "", FULL, f"3. {FULL}"[:70], FULL, "end.")
    assert [one.lines for one in group(*zip(*lines, strict=True))] == [[0], [1], [2], [3, 4, 5]]


def test_headings_take_levels_from_type_and_numbers_and_a_wrapped_one_is_one():
    title = [line("A Long", 100, size=20), line("Title", 124, size=20)]
    first = page(*title, line("{b:1 Corn}", 170), *BODY)
    second = page(line("{b:1.1 Prices}", 170), *BODY, line("{b:References}", 300))
    headings = [one for one in document(first, second).splitlines() if one.startswith("#")]
    assert headings == ["# A Long Title", "## 1 Corn", "### 1.1 Prices", "## References"]


def test_the_outline_makes_a_heading_of_plain_type():
    outline = [{"level": 2, "title": "Corn"}]
    assert document(page(line("Corn", 170), *BODY, outline=outline)) == f"## Corn\n\n{SAID}"


def test_lists_nest_and_their_items_wrap():
    lines = column(f"1. {FULL}", "   price of corn.", "   • Wheat", "   • Rye", "2. It rose.")
    assert document(page(*lines)) == f"1. {SAID}\n   - Wheat\n   - Rye\n2. It rose."


def test_a_number_that_a_sentence_wrapped_to_begins_no_list():
    assert document(page(*column(FULL, "12. It rose."))) == f"{FULL} 12. It rose."


def test_code_keeps_its_indentation_and_blank_lines():
    code = column("{m:def f(x):}", "    {m:y = x}", "", "    {m:return y}", top=240)
    assert document(page(*BODY, *code)).endswith("```\ndef f(x):\n    y = x\n\n    return y\n```")


def test_the_margin_of_a_box_does_not_shorten_an_indent():
    code = column("{m:def f(x):}", "    {m:if x:}", "        {m:return 1}", top=240)
    for one, _ in code:
        one["bbox"][2] += 4
    assert "\n    if x:\n        return 1\n" in document(page(*BODY, *code))


def test_a_lone_star_is_a_mark_and_no_bullet():
    assert document(page(*column("* Fees apply."))) == "\\* Fees apply."


def test_type_becomes_markup_and_text_has_none():
    one = page(line("{b:Bold} {b:too}, {i:it}, {m:a_b}, H{down:2}O, {a:here}, {js:not} [9]", 200))
    assert document(one) == (
        "**Bold too**, *it*, `a_b`, H<sub>2</sub>O, [here](https://example.org/a%20b), not [9]"
    )
    assert document(one, kind="text") == "Bold too, it, a_b, H2O, here, not [9]"


def test_a_paragraph_goes_on_past_a_note_a_foot_and_a_head():
    def sheet(number, *lines):
        return page(line("Annual report", 40), *lines, line(str(number), 950, 400))

    note = line("{up:1}In the town hall.", 900, size=8)
    first = sheet(7, *column(FULL.replace("met", "met{up:1}"), FULL.lower(), top=800), note)
    assert document(first, sheet(8, *column("price of corn."))) == (
        f"{FULL.replace('met', 'met[^1]')} {SAID.lower()}\n\n[^1]: In the town hall."
    )


def test_a_paragraph_goes_on_in_the_next_column():
    lines = column(FULL, FULL.lower()) + column("price of corn.", left=450)
    assert document(page(*lines)) == f"{FULL} {SAID.lower()}"


@pytest.mark.parametrize("top", ["Question {}", "Page {}.", "Invoice 10{}7"])
def test_content_that_resembles_a_head_stays(top):
    written = document(*(page(line(top.format(n), 40), *BODY) for n in (1, 2, 3)))
    assert all(top.format(n) in written for n in (1, 2, 3))


def test_one_page_loses_a_head_only_beside_its_number():
    head = [line("38", 40), line("THE CORN LAWS", 40, 200)]
    assert document(page(*head, *BODY)) == SAID
    assert "THE CORN LAWS" in document(page(head[1], *BODY))


@pytest.mark.parametrize(
    ("end", "start", "word"),
    [
        ("har-", "vest", "harvest"),
        ("one-", "half", "one-half"),
        ("with-", "out", "without"),
        ("co-", "op and the co-op", "co-op and"),
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("pre-", "and post-war", "pre- and post-war"),
    ],
)
def test_a_hyphen_goes_only_if_the_break_made_it(end, start, word):
    assert f" {word}" in document(page(*column(f"{FULL} {end}", f"{start} rules.")))


def test_short_lines_stay_lines():
    verse = ["The rose is red and so", "The violet is blue too", "And sugar is very sweet to me"]
    assert document(page(*column(*verse))) == "  \n".join(verse)


@pytest.mark.parametrize("turn", [1, 1j, -1, -1j])
@pytest.mark.parametrize("vertical", [False, True])
def test_turned_and_vertical_pages_join_with_no_space(turn, vertical):
    texts = ["春眠不觉晓处处闻啼鸟夜来风雨声花落", "知多少床前明月光疑是地上霜举头望明", "月。"]
    lines = [boxed(text, 300, 300 + 14 * n) for n, text in enumerate(texts)]
    for one in lines:
        corners = [complex(x - 500, y - 500) for x, y in one["polygon"]]
        corners = [c * 1j for c in corners[3:] + corners[:3]] if vertical else corners
        one["polygon"] = [[(c * turn).real + 500, (c * turn).imag + 500] for c in corners]
    assert document({"width": 1000, "height": 1000, "lines": lines}) == "".join(texts)


def test_a_table_goes_on_without_its_repeated_heading():
    first = page(blocks=[table([["Crop", "Tons"], ["Rye", "1|2"]], 600, 900)])
    second = page(blocks=[table([["Crop", "Tons"], ["Oats", "3"]], 100, 200)])
    wanted = "| Crop | Tons |\n| --- | --- |\n| Rye | 1\\|2 |\n| Oats | 3 |"
    assert document(first, second) == wanted
    assert document(first | {"file": 1}, second | {"file": 2}).count("Crop") == 2


def test_a_table_with_spans_is_html_made_from_its_cells():
    source = '<table x><tr><th colspan="2" onclick="f()">A<img src=x></th><tr><td>&lt;<td>b'
    block = {"type": "table", "content": source, "bbox": [0, 0, 9, 9]}
    assert document(page(blocks=[block])) == (
        '<table>\n<tr><td colspan="2">A</td></tr>\n<tr><td>&lt;</td><td>b</td></tr>\n</table>'
    )


def test_a_figure_full_of_prose_is_read_as_prose():
    lines = [one for one, _ in column(FULL, FULL.lower(), FULL.lower())]
    block = {"type": "figure", "content": FULL, "bbox": [0, 100, 500, 400]}
    assert document({"lines": lines, "blocks": [block]}, folder="my files") == (
        "![figure](my%20files/page-1-figure-0-100-500-400.png)\n\n"
        f"{FULL} {FULL.lower()} {FULL.lower()}"
    )


def test_a_vision_models_markdown_keeps_its_formulas_and_runs_on():
    first = {"markdown": "## Sums\n\n\\[ a^2 \\]\n\nIf \\( x_1 \\) is **big** then the"}
    assert document(first, {"markdown": "sum grows."}) == (
        "# Sums\n\n$$\na^2\n$$\n\nIf $x_1$ is **big** then the sum grows."
    )


def test_bare_text_is_joined_but_not_over_a_page_that_failed():
    failed = {"text": "", "lines": [], "error": {"code": "timeout", "message": ""}}
    assert document({"text": f"{FULL}\nprice of"}, failed, {"text": "corn."}) == (
        f"{FULL} price of\n\n[page 2 was not read: timeout]\n\ncorn."
    )


def test_a_head_goes_though_no_white_parts_it_from_the_body():
    pages = [
        page(*column("Acme Ltd", f"{name} {FULL}", "price of corn.", top=50))
        for name in ("Ann", "Bob", "Eve")
    ]
    assert document(*pages) == f"Ann {SAID}\n\nBob {SAID}\n\nEve {SAID}"


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (["", "Then it fell.", ""], "| A- | The price of corn rose in Then it fell. | 10 |\n| B"),
        (["7", "the spring.", ""], "| A-7 | The price of corn rose in the spring. | 10 |\n| B"),
        (["", "Total of the page", "10"], "rose in | 10 |\n|  | Total of the page | 10 |"),
        (["C", "Rye fell.", ""], "rose in | 10 |\n| C | Rye fell. |  |"),
    ],
)
def test_a_row_that_the_end_of_a_page_cuts_is_one_row(first, expected):
    head = ["Key", "Remark", "Cost"]
    before = table([head, ["A-", "The price of corn rose in", "10"]], 700, 900)
    after = table([head, first, ["B", "Oats held.", "20"]], 100, 300)
    assert expected in document(page(blocks=[before]), page(blocks=[after]))


def test_a_justified_paragraph_goes_on_in_the_next_column_after_a_full_stop():
    rest = "and talked at length about the price of corn and of rye, and of the oa"
    ended = f"{rest[:-1]}."
    lines = column(FULL, rest, rest, ended) + column(FULL, "price of corn.", left=450)
    assert document(page(*lines)) == f"{FULL} {rest} {rest} {ended} {SAID}"


def test_rows_beside_a_picture_run_together():
    narrow = ["The committee met on a wet", "day in March and talked at", "length of the price of"]
    lines = [*narrow, f"corn. {FULL}", "price of rye."]
    assert document(page(*column(*lines))) == " ".join(lines)


def test_lines_set_against_the_right_margin_stay_lines():
    texts = ["Invoice number: 2024-117", "Issued on: 3 May 2024", "Due on: 2 June 2024"]
    lines = [line(text, 200 + 12 * n, 400 - 5 * len(text)) for n, text in enumerate(texts)]
    assert document(page(*lines)) == "  \n".join(texts)


def test_the_room_made_for_a_superscript_ends_no_paragraph():
    lines = [*column(FULL, "price of corn."), line(f"{FULL} m{{up:2}}", 240), line("Act.", 257)]
    assert document(page(*lines)).endswith("m<sup>2</sup> Act.")


def test_a_byline_is_no_heading_and_keeps_its_lines():
    title = line("Notes", 100, size=20)
    assert document(page(title, line("{b:By Sam Porter}", 150, size=13), *BODY)).count("#") == 1
    author = [line("Sam Porter", 130, 45, size=12), line("York College", 145, 39, size=12)]
    assert "\n\nSam Porter  \nYork College\n\n" in document(page(title, *author, *BODY))


def test_a_small_heading_of_its_own_kind_skips_no_level():
    first = page(line("Notes", 100, size=20), line("{b:Abstract}", 170, size=9), *BODY)
    second = page(line("{b:1 Corn}", 170, size=14), *BODY)
    assert "\n## Abstract\n" in document(first, second)


def test_a_subtitle_pushes_no_heading_down_and_one_point_more_makes_a_heading():
    first = page(line("Notes", 100, size=26), line("On corn", 150, size=14), *BODY)
    sizes = {"Grain": 16, "Wheat": 13, "Spelt": 11}
    rest = [page(line(name, 175, size=size), *BODY) for name, size in sizes.items()]
    written = document(first, *rest)
    assert all(f"\n{one}\n" in written for one in ("## Grain", "### Wheat", "#### Spelt"))


def test_a_note_may_be_on_the_next_page_and_a_stray_one_keeps_its_mark_apart():
    first = page(*column(FULL, "price of corn.{up:1}"))
    second = page(*BODY, line("1See the minutes.", 700, size=8))
    assert document(first, second).endswith("[^1]: See the minutes.")
    assert document(second).endswith("<sup>1</sup>See the minutes.")


def test_a_title_page_heads_larger_chapters_and_each_has_its_number():
    opening = [line("Chapter 1", 100, size=20), line("Corn", 150, size=25)]
    pages = page(line("Field Guide", 400, size=17)), page(*opening, *BODY)
    assert document(*pages) == f"# Field Guide\n\n## Chapter 1 Corn\n\n{SAID}"


def test_code_stays_within_its_item():
    lines = column("1. Run this:", "", "   {m:make all}", "", "2. Wait.", top=240)
    assert "1. Run this:\n\n   ```\n   make all\n   ```\n\n2." in document(page(*BODY, *lines))
