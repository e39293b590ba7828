import codecs
import random

import cv2
import numpy as np
import pypdfium2
import pytest

from engines.pdf.layer.extraction import extract
from tests.pdfs import Sheet, Writer, box, line, lines, pdf, place, shown, string, text

PROSE = "the reader of a long and rather plain sentence soon learns to trust its many letters"
BODY = text("Body")


def layer_of(page, index=0, scale=1):
    with pypdfium2.PdfDocument(page if isinstance(page, bytes) else pdf(page)) as document:
        document.init_forms()
        return extract(document, index, scale)


def texts(page):
    runs = layer_of(page).runs
    return [run.text for run in sorted(runs, key=lambda r: (round(r.quad[3, 1]), r.quad[0, 0]))]


def kerned(*parts, y=700, font="Plain"):
    items = " ".join(shown(p, font) if isinstance(p, str) else str(p) for p in parts)
    return f"BT /{font} 10 Tf 72 {y} Td [{items}] TJ ET\n"


def lettered():
    picture = np.full((80, 400), 255, np.uint8)
    return cv2.putText(picture, "Printed words", (10, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 0, 2)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (text("world", 104) + text("Hello"), ["Hello world"]),
        (kerned("A", 80, "V", -250, "gap"), ["AV gap"]),
        (text(["o", "ﬃ", "c", "e", " ", "𝑥", "⼈", "⻓"], font="Any"), ["office 𝑥人长"]),
        (kerned("caf", -110, "´", 443, "e"), ["café"]),
        (lines(["a hy-", "phen, soft\xad", "ly"]), ["a hy-", "phen, soft-", "ly"]),
        (text("Shadow", 73, 699, state="0.5 g") + text("Shadow"), ["Shadow"]),
        (text("ANNUAL REPORT OF 2024", state="3 Tc"), ["ANNUAL REPORT OF 2024"]),
        (text("\uf0b7", font="Any") + text("item", 95), ["• item"]),
        (text("\ue000", font="Any") + text("item", 95), ["• item"]),
        (text("Head", size=16) + text("next column", 118, 704, 10), ["next column", "Head"]),
        (text("C", y=712) + text("´", 74, 703) + text("E"), ["C", "É"]),
        (text("BibT") + text("E", 95, 696) + text("X", 102), ["BibTEX"]),
        (kerned("f", -200, "(", -200, "x", -600, "y", font="Mono"), ["f(x y"]),
        (text("O", 72, 686, 36) + lines(["nce upon", "a time"], 102), ["Once upon", "a time"]),
        (
            text("ףוס Python 3 םע 12.5 (םלוע) םולש", font="Any"),
            ["שלום (עולם) 12.5 עם Python 3 סוף"],
        ),
        (text(["م", "لا", "س", " ", "ﻻ"], font="Any"), ["لا سلام"]),
        (text("He said םלוע םולש to me", font="Any"), ["He said שלום עולם to me"]),
    ],
)
def test_text_is_as_a_reader_would_type_it(content, expected):
    assert texts(content) == expected


def test_unmapped_symbols_of_tex_are_known_by_their_codes():
    encoding = "/Encoding <</Differences [104 /g1 /g2]>> /FirstChar 104 /Widths [400 400]"
    fonts = {"Math": f"<</Type /Font /Subtype /Type1 /BaseFont /CMSY10 {encoding}>>"}
    assert texts(Sheet(text("hi", font="Math"), fonts=fonts)) == ["⟨⟩"]


def test_words_have_their_true_size_style_and_script():
    content = text("E", size=1, font="Bold", matrix="12 0 0 12") + text("2", 80, 704, 8)
    content += text("H", 89, font="Italic") + text("2", 97.7, 697, 8) + text("f", 106, font="Mono")
    (run,) = layer_of(content, scale=2).runs
    assert run.text == "E2 H2 f"
    assert [(round(w.size), w.bold, w.italic, w.mono, w.script) for w in run.words] == [
        (24, True, False, False, None),
        (16, False, False, False, "super"),
        (24, False, True, False, None),
        (16, False, False, False, "sub"),
        (24, False, False, True, None),
    ]


def test_a_narrow_gutter_ends_runs_and_wider_justified_spaces_do_not():
    left = ["aaaa bbbbbbb cc", "d eeeeeeeee fff", "gggggg hhh iiii", "jj kkkkkkkkkk l"]
    content = lines(left, size=10, font="Any") + lines(left, 154, size=10, font="Any")
    assert texts(content) == [half for row in left for half in (row, row)]
    loose = kerned("wide", -1200, "spaces", -1200, "here", y=688)
    assert texts(kerned(PROSE) + loose) == [PROSE, "wide spaces here"]


def test_a_column_of_ideographs_reads_downwards_on_an_upright_page():
    layer = layer_of(lines("春眠不覺曉", leading=12, font="Any"))
    assert [(run.text, run.angle) for run in layer.runs] == [("春眠不覺曉", 90)]
    assert layer.frame.turns == 0


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_boxes_are_on_the_ink_under_any_rotation_crop_and_nesting(rotate):
    forms = {"A": ("1 0 0 1 40 60 cm /B Do", "/Matrix [2 0 0 2 0 0]"), "B": (text("HEH", 9, 9), "")}
    entries = f"/Rotate {rotate} /MediaBox [-50 -50 400 400] /CropBox [20 -10 300 380]"
    file = pdf(Sheet("/A Do", entries=entries, forms=forms))
    layer = layer_of(file, scale=2)
    pixels = pypdfium2.PdfDocument(file)[0].render(2).to_numpy()
    ys, xs = np.nonzero(pixels[..., 0] < 128)
    (run,) = layer.runs
    assert (layer.frame.height, layer.frame.width) == pixels.shape[:2]
    assert (layer.frame.turns, run.angle) == (rotate // 90, 0)
    assert layer.frame.bbox(run.quad) == pytest.approx([min(xs), min(ys), max(xs), max(ys)], abs=12)


def test_a_margin_stamp_keeps_its_own_angle():
    layer = layer_of(text(PROSE) + text("a stamp", 30, 300, matrix="0 1 -1 0"))
    assert {run.text: run.angle for run in layer.runs} == {PROSE: 0, "a stamp": 270}


SECRET = text("secret", y=600)


@pytest.mark.parametrize(
    "hidden",
    [
        text("secret", y=600, state="3 Tr"),
        text("secret", y=600, state="/Clear gs"),
        text("secret", y=600, state="1 g"),
        text("secret", y=900),
        box(60, 590, 90, 30) + SECRET,
        SECRET + box(60, 590, 90, 30),
        SECRET + line(60, 604, 150, 604, width=16),
        SECRET + place("Grey", 60, 590, 90, 30),
        f"q 0 0 50 50 re W n {SECRET} Q",
        f"/OC /Off BDC {SECRET} EMC",
        "/Optional Do",
        text("secret", y=600, state="0.1 Tz"),
        box(60, 590, 90, 30, 0.5) + text("secret", y=600, state="/Blend gs 1 g"),
        place("Black", 60, 590, 90, 30) + SECRET,
        "0 0 m 612 0 l 612 650 l f " + text("secret", y=600, state="1 g"),
        "40 40 500 620 re 42 42 496 616 re f* " + text("secret", y=600, state="1 g"),
    ],
)
def test_text_that_a_viewer_would_not_show_is_left_out(hidden):
    writer = Writer()
    off = writer.add("<</Type /OCG /Name (Off)>>")
    sheet = Sheet(
        BODY + hidden,
        resources="/ExtGState <</Clear <</ca 0>> /Blend <</BM /Multiply>>>>"
        f" /Properties <</Off {off}>>",
        images={"Grey": np.full((4, 4), 128), "Black": np.zeros((4, 4))},
        forms={"Optional": (SECRET, f"/OC {off}")},
    )
    catalog = f"/OCProperties <</OCGs [{off}] /D <</OFF [{off}]>>>>"
    assert texts(writer.write(sheet, catalog=catalog)) == ["Body"]


@pytest.mark.parametrize(
    "content",
    [
        box(60, 690, 90, 30) + text("Body", state="1 g"),
        BODY + "/Half gs " + box(60, 690, 90, 30),
        BODY + place("Clear", 60, 690, 90, 30),
        BODY + line(60, 704, 150, 704),
        place("Clear", 60, 690, 90, 30) + BODY,
        "0 792 m 0 300 l 612 792 l f " + text("Body", state="1 g"),
    ],
)
def test_text_that_shows_through_is_kept(content):
    resources, images = "/ExtGState <</Half <</ca 0.5>>>>", {"Clear": np.zeros((4, 4, 4))}
    assert texts(Sheet(content, resources=resources, images=images)) == ["Body"]


@pytest.mark.parametrize(
    "entries",
    [
        "/Subtype /FreeText /Rect [72 500 200 520] /Contents (secret) /OC 1 0 R",
        "/Subtype /FreeText /Rect [72 500 200 520] /Contents (secret) /CA 0",
        "/Subtype /Widget /FT /Tx /T (a) /Rect [72 500 73 501] /V (secret)",
    ],
)
def test_annotations_that_a_viewer_would_not_show_are_left_out(entries):
    writer = Writer()
    off = writer.add("<</Type /OCG /Name (Off)>>")
    catalog = f"/OCProperties <</OCGs [{off}] /D <</OFF [{off}]>>>>"
    assert texts(writer.write(Sheet(BODY, annotations=[entries]), catalog=catalog)) == ["Body"]


def test_hidden_ocr_is_not_trusted_and_its_scan_is_unread():
    content = BODY + place("Scan", 0, 0, 612, 600) + text(PROSE, y=300, state="3 Tr")
    layer = layer_of(Sheet(content, images={"Scan": lettered()}))
    assert ([run.text for run in layer.runs], layer.unread) == (["Body"], [(0, 192, 612, 792)])


@pytest.mark.parametrize(
    "rubbish",
    [
        "".join(chr(0xE000 + ord(c)) for c in PROSE),
        codecs.encode(PROSE, "rot13"),
        "Славянские языки большая семья".encode("cp1251").decode("latin-1"),
        "informa\ue001on",
    ],
)
def test_a_rubbish_encoding_is_unread_and_the_rest_is_kept(rubbish):
    layer = layer_of(BODY + text(rubbish, y=400, size=10, font="Any"))
    ((_, top, _, bottom),) = layer.unread
    assert [run.text for run in layer.runs] == ["Body"]
    assert 370 < top < 392 < bottom < 410


@pytest.mark.parametrize(
    ("picture", "where", "unread"),
    [
        (lettered(), (72, 400, 300, 60), 1),
        (lettered(), (72, 400, 10, 10), 0),
        (np.tile(np.arange(150, 250), (9, 1)), (0, 0, 612, 792), 0),
    ],
)
def test_only_pictures_that_may_hold_text_are_unread(picture, where, unread):
    content = place("Picture", *where) + text("where \ue001 is a symbol", font="Any")
    layer = layer_of(Sheet(content, images={"Picture": picture}))
    assert (len(layer.unread), len(layer.runs)) == (unread, 1)


def test_outlined_letters_are_unread_and_a_chart_is_a_picture():
    def shape(x, y, corners):
        turns = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        points = [f"{x + 4 * np.cos(t):.2f} {y + 5 * np.sin(t):.2f}" for t in turns]
        return f"{points[0]} m {' l '.join(points[1:])} l h f\n"

    letters = layer_of(BODY + "".join(shape(99 + 9 * n, 500, 8 + n) for n in range(6)))
    chart = layer_of(BODY + "".join(shape(99 + 9 * n, 500 + 9 * n, 9) for n in range(6)))
    assert (len(letters.unread), len(chart.unread), len(chart.pictures)) == (1, 0, 1)


def test_a_picture_cut_into_strips_is_one_picture():
    strips = {f"S{n}": strip for n, strip in enumerate(np.split(lettered(), 40))}
    content = "".join(place(name, 72, 478 - 2 * n, 400, 2) for n, name in enumerate(strips))
    layer = layer_of(Sheet(BODY + content, images=strips))
    assert (layer.rules, layer.unread) == ([], [(72, 312, 472, 392)])


def test_rules_and_fills():
    content = line(50, 500, 300, 500) + box(50, 400, 250, 1) + "50 200 90 60 re S\n"
    content += place("Dot", 50, 100, 250, 1) + box(300, 200, 90, 20, 0.8) + box(9, 9, 90, 20, 1)
    layer = layer_of(Sheet(content, images={"Dot": np.zeros((1, 1))}))
    assert (len(layer.rules), layer.fills, layer.pictures) == (7, [(300, 572, 390, 592)], [])


def test_form_values_typed_notes_and_links():
    field, link = "/Subtype /Widget /FT", "/Subtype /Link /A <</S /URI /URI"
    annotations = [
        f"{field} /Tx /T (a) /V {string('Zoë')} /Rect [110 696 200 712]",
        f"{field} /Tx /T (b) /V (hunter2) /Ff 8192 /Rect [72 660 200 676]",
        f"{field} /Ch /T (c) /Ff 131072 /Opt [[(fr) (France)]] /V (fr) /Rect [72 630 200 646]",
        f"{field} /Btn /T (d) /V /Yes /AS /Yes /Rect [72 598 84 610]",
        "/Subtype /FreeText /Contents (A note) /DA (/Plain 10 Tf) /Rect [72 500 200 520]",
        "/Subtype /FreeText /Contents (Unseen) /F 2 /Rect [72 400 200 420]",
        f"{link} (https://example.org/a b)>> /Rect [70 696 105 712]",
        f"{link} (javascript:go)>> /Rect [88 596 130 612]",
    ]
    sheet = Sheet(text("Name") + text("Agreed", 90, 600), annotations=annotations)
    assert texts(sheet) == ["Name Zoë", "France", "☒ Agreed", "A note"]
    links = {w.text: w.link for run in layer_of(sheet).runs for w in run.words if w.link}
    assert links == {"Name": "https://example.org/a%20b"}


def test_a_page_has_its_own_bookmarks():
    outline = [(level, f"{level}.{n}", n) for n in range(60) for level in (1, 2)]
    assert layer_of(pdf(*[""] * 60, outline=outline), 41).outline == [
        {"level": 1, "title": "1.41"},
        {"level": 2, "title": "2.41"},
    ]


@pytest.mark.parametrize("seed", range(20))
def test_odd_pages_give_finite_boxes(seed):
    pick = random.Random(seed).choice
    numbers, content = (0, 1, -1, 0.001, 12, 300, 90000), ""
    for _ in range(seed):
        x, y = pick((72, 75, 300)), pick((72, 75, 300))
        matrix = pick(("1 0 0 1", " ".join(str(pick(numbers)) for _ in range(4))))
        value = pick((" ", "\u0301", "´a", "中文", "א(1", "\0", "\ue000", "word"))
        content += text(value, x, y, pick(numbers), "Any", pick(("", "1 g")), matrix)
        content += pick((box, line))(x, y, pick(numbers), pick(numbers))
    layer = layer_of(content + text("Body", y=760, x=20))
    assert all(run.text.strip() and np.isfinite(run.quad).all() for run in layer.runs)
    assert np.isfinite(layer.rules + layer.fills + layer.unread + layer.pictures).all()
