"""The model `ocr`, with real weights, on a drawn page of each kind."""

import msgpack
import pytest
from PIL import Image, ImageOps

from engines.model import Job
from engines.ocr import OcrParams
from spillgate.errors import Code, SpillgateError
from tests.pages import blank, draw_lines, rule_table, write, write_vertically

ENGLISH = ["Invoice 4821 was paid", "on the first of March"]
CHINESE = ["今天天气很好", "我们去公园散步"]
POEM = ["床前明月光", "疑是地上霜", "举头望明月", "低头思故乡"]


def texts(page):
    return [line["text"] for line in page["lines"]]


def ink_box(image):
    return ImageOps.invert(image).getbbox()


def test_a_page_holds_its_lines_and_their_places_in_plain_types(read):
    image = blank(600, 300)
    boxes = write(image, (80, 60), ENGLISH + CHINESE)
    page = read(image)
    assert msgpack.unpackb(msgpack.packb(page, strict_types=True)) == page
    assert page["text"].splitlines() == texts(page) == ENGLISH + CHINESE
    assert (page["width"], page["height"], page["model"], page["warnings"]) == (600, 300, "ocr", [])
    for line, box in zip(page["lines"], boxes, strict=True):
        assert line["bbox"] == pytest.approx(box, abs=12)
        assert line["polygon"][0] == pytest.approx(box[:2], abs=12)
        assert 0.9 < line["confidence"] <= 1


def test_the_example_is_read(model, read):
    assert len(read(model.example()["image"])["lines"]) == 8


@pytest.mark.parametrize("tilt", [0, 4])
def test_columns_follow_their_heading(read, tilt):
    left = [f"The {word} line on the left side" for word in ("first", "second", "third", "last")]
    right = [line.replace("left", "right") for line in left]
    image = blank(900, 400)
    write(image, (170, 50), ["A heading over both columns"], 40)
    write(image, (60, 150), left, 24)
    write(image, (470, 150), right, 24)
    image = image.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white")
    assert texts(read(image)) == ["A heading over both columns", *left, *right]


def test_the_rows_of_a_table_stay_rows(read):
    rows = [["Item", "Count", "Price"], ["Apple", "12", "3.50"], ["Pear", "1", "2.25"]]
    image = blank(700, 260)
    rule_table(image, (40, 40), rows)
    assert texts(read(image)) == [cell for row in rows for cell in row]


def test_vertical_chinese_goes_from_the_right_tier_by_tier(read):
    lower = ["白日依山尽", "黄河入海流", "欲穷千里目", "更上一层楼"]
    image = blank(320, 540)
    write_vertically(image, (270, 40), POEM)
    write_vertically(image, (270, 310), lower)
    assert texts(read(image)) == POEM + lower


def test_direction_overrides_the_guess(read):
    image = blank(320, 260)
    write_vertically(image, (270, 40), POEM)
    assert texts(read(image, direction="horizontal")) == POEM[::-1]


def test_an_inscription_in_a_square_lattice_is_read_downwards_when_told(read):
    image = blank(260, 260)
    write_vertically(image, (200, 40), POEM, leading=1.05)
    assert texts(read(image, direction="vertical")) == POEM


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("kind", ["english", "chinese", "vertical"])
def test_a_turned_page_is_read_upright_with_boxes_in_the_upload(read, kind, degrees):
    lines = {"english": ENGLISH, "chinese": CHINESE, "vertical": POEM}[kind]
    whole, first = blank(500, 300), blank(500, 300)
    for image, some in ((whole, lines), (first, lines[:1])):
        if kind == "vertical":
            write_vertically(image, (450, 40), some)
        else:
            write(image, (40, 40), some)
    whole, first = whole.rotate(degrees, expand=True), first.rotate(degrees, expand=True)
    page = read(whole)
    assert texts(page) == lines
    assert (page["width"], page["height"]) == whole.size
    assert page["lines"][0]["bbox"] == pytest.approx(ink_box(first), abs=12)


def test_a_label_up_the_side_is_read_from_its_own_side(read):
    image = blank(700, 400)
    write(image, (200, 60), ENGLISH * 2)
    image.paste(draw_lines(["Sales in thousands"], 24).rotate(90, expand=True), (20, 40))
    assert sorted(texts(read(image))) == sorted([*ENGLISH * 2, "Sales in thousands"])


def test_a_long_screenshot_has_each_line_once(read):
    lines = [f"Row {n}" for n in range(100, 212)]  # so close that every seam meets one
    image = blank(200, 4760)
    boxes = write(image, (30, 20), lines)
    page = read(image)
    assert texts(page) == lines
    assert page["lines"][-1]["bbox"] == pytest.approx(boxes[-1], abs=12)


def test_a_scroll_wider_than_sixteen_bits_is_read_from_the_right(read):
    image = blank(34000, 230)
    for x, line in zip((33900, 21000, 9000, 100), POEM, strict=True):
        write_vertically(image, (x, 30), [line])
    page = read(image)
    assert texts(page) == POEM
    assert page["lines"][0]["bbox"][2] == pytest.approx(33900, abs=12)


def test_a_line_across_many_tiles_is_one_line(read):
    line = " ".join(f"word{n}" for n in range(100, 150))
    assert texts(read(draw_lines([line], 28))) == [line]


def test_small_print_on_a_large_scan_is_found(read):
    image = blank(4200, 4200)
    write(image, (3000, 3500), ["Ref 12345"], 22)
    assert texts(read(image)) == ["Ref 12345"]


@pytest.mark.parametrize(
    ("text", "size"), [("在中国作家协会第三届", 32), ("Hi", 12), ("1", 30), ("我是中国人", 400)]
)
def test_a_crop_that_its_text_fills_is_read_at_any_size(read, text, size):
    image = draw_lines([text], size)
    image = image.crop(ink_box(image))
    page = read(image)
    assert page["text"] == text
    left, top, right, bottom = page["lines"][0]["bbox"]
    assert 0 <= left < right <= image.width and 0 <= top < bottom <= image.height


def test_light_text_on_a_dark_ground_is_read(read):
    assert texts(read(ImageOps.invert(draw_lines(CHINESE)))) == CHINESE


def test_narrow_type_is_not_condensed_further(read):
    lines = ["the committee will bill a million", "parallel address 1100 illicit"]
    image = draw_lines(lines)
    assert texts(read(image.resize((image.width * 3 // 4, image.height)))) == lines


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (7, 7), (640, 480)])
@pytest.mark.parametrize("colour", ["white", "black"])
def test_a_blank_page_is_empty_text(read, size, colour):
    page = read(Image.new("RGB", size, colour))
    assert (page["text"], page["lines"]) == ("", [])


def test_the_grant_of_threads_does_not_change_the_result(read):
    image = draw_lines(ENGLISH * 4)
    assert read(image, threads=1) == read(image, threads=2)


def test_a_cancelled_job_stops(model):
    with pytest.raises(SpillgateError) as raised:
        model.run(Job(model.example(), OcrParams(), cancelled=True))
    assert raised.value.code == Code.CANCELLED
