"""The model `structure`, with real weights, in both profiles."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest
from PIL import Image

from engines.model import Job, Setup
from engines.structure import Structure, StructureParams
from engines.structure.areas import Area
from spillgate.documents.whole import write as document_of
from tests.exams import draw_exam
from tests.pages import blank, draw_lines, draw_seal, rule_table, write, write_vertically
from tests.standins import paddle

ROWS = [
    ["Item", "Count", "Price", "Note"],
    ["Apple", "12", "3.50", "<b>"],
    ["Pear", "7", "2.25", ""],
    ["Plum", "1", "0.80", "-"],
]
TABLE = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in ROWS)
TABLE = f"<table>{TABLE.replace('<b>', '&lt;b&gt;')}</table>"
PARAGRAPH = [
    "The company sold more of every product in this quarter",
    "than in any before it, and the table below shows how the",
    "three best of them did in the shops of the northern towns",
    "and in those along the coast.",
]
both_profiles = pytest.mark.parametrize("profile", ["light", "full"])


@cache
def loaded(profile):
    # The test weights hold none of the sub-models behind these switches.
    off = dict.fromkeys(["formulas", "region_detection", "line_orientation"], False)
    options = {"profile": profile, **off}
    model = Structure(Setup("layout", cores=2, options=options, models_dir=paddle.models()))
    model.fetch()
    model.load()
    return model


def job_for(image, **params):
    pixels = np.asarray(image)
    pixels.flags.writeable = False
    return Job({"image": pixels}, StructureParams(**params), threads=2)


def read(profile, image, **params):
    return loaded(profile).run(job_for(image, **params)).data


def read_with_layout(image, areas, level="max", **steps):
    """The page when the layout model finds these areas: the test weights' finds no seals."""
    parser, job = loaded("light")._parser, job_for(image, level=level)
    found = [Area(label, np.array(box, float)) for label, box in areas]
    profile = SimpleNamespace(
        orders_blocks=False, parse=lambda job, page: (found, parser.reader.read(job, page, "auto"))
    )
    return replace(parser, profile=profile, **steps).parse(job, job.tensors["image"])


def report():
    page = blank(1000, 1100)
    write(page, (100, 80), ["Quarterly report"], 44)
    write(page, (100, 180), PARAGRAPH, 26)
    rule_table(page, (100, 420), ROWS)
    write(page, (100, 720), PARAGRAPH, 26)
    return page


@both_profiles
def test_a_report_becomes_typed_blocks_and_markdown(profile):
    page, text = read(profile, report()), " ".join(PARAGRAPH)
    assert [(block["type"], block["content"]) for block in page["blocks"]] == [
        ("title", "Quarterly report"),
        ("text", text),
        ("table", TABLE),
        ("text", text),
    ]
    assert page["markdown"] == f"## Quarterly report\n\n{text}\n\n{TABLE}\n\n{text}"
    assert page["blocks"][2]["bbox"] == pytest.approx([100, 420, 900, 644], abs=25)
    assert page["text"].splitlines()[:6] == ["Quarterly report", *PARAGRAPH, "Item"]
    assert (page["model"], page["profile"], "regions" in page) == ("layout", profile, False)
    assert msgpack.unpackb(msgpack.packb(page, strict_types=True)) == page


@pytest.mark.slow
def test_the_pipeline_s_own_table_step_reads_a_table_with_a_picture_in_it(tmp_path):
    paddle.with_table_models(paddle.linked(tmp_path))
    model = Structure(Setup("layout", options={"profile": "full"}, models_dir=tmp_path))
    model.fetch()
    model.load()
    pipeline = model._parser.profile._pipeline.paddlex_pipeline._pipeline
    find_layout = pipeline.layout_det_model

    def with_picture(images, **settings):
        for found in find_layout(images, **settings):
            found["boxes"].append(
                {"label": "image", "score": 0.9, "coordinate": [740, 540, 800, 580]}
            )
            yield found

    pipeline.layout_det_model = with_picture
    model._parser = replace(model._parser, tables=None)
    blocks = model.run(job_for(report())).data["blocks"]
    (table,) = (block["content"] for block in blocks if block["type"] == "table")
    assert "<td>Pear</td><td>7</td><td>2.25</td><td></td>" in table and "img" not in table


EXAM = [
    "1. The graph of y = {6/x} passes through three points here.",
    "2. The sum of x^2 and its root is ~ when x is four.",
    {1: "A. copper", 9: "B. silver", 17: "C. iron", 25: "D. carbon"},
]


@both_profiles
def test_an_exam_keeps_its_formulas_blanks_and_options(profile):
    image = blank(1000, 1100)
    image.paste(draw_exam(EXAM, 26), (0, 60))
    lines = [line for line in read(profile, image)["markdown"].splitlines() if line]
    assert r"$y=\frac{6}{x}$" in lines[0]
    assert "$x^{2}$" in lines[1] and r"is \_\_\_\_ when" in lines[1]
    assert [line[0] for line in lines[2:]] == [*"ABCD"]


def test_the_pipeline_s_formula_shares_its_sentence_with_a_blank(monkeypatch):
    pipeline = loaded("full")._parser.profile._pipeline.paddlex_pipeline._pipeline
    image = blank(1000, 1100)
    image.paste(draw_exam([{0: "The value of", 6: "#x#", 8.4: "is ~ at noon."}], 26), (0, 60))
    box = left, top, right, bottom = 204, 114, 262, 152

    def formulas(pages, **_):
        found = {"rec_formula": r"\sqrt{x}", "dt_polys": box}
        return [{"formula_res_list": [found | {"input_img": pages[0][top:bottom, left:right]}]}]

    def layout(pages, **_):
        text = {"label": "text", "score": 0.9, "coordinate": [40, 105, 560, 160]}
        return [{"boxes": [text, {"label": "formula", "score": 0.9, "coordinate": list(box)}]}]

    monkeypatch.setattr(pipeline, "use_formula_recognition", True)
    monkeypatch.setattr(pipeline, "formula_recognition_pipeline", formulas, raising=False)
    monkeypatch.setattr(pipeline, "layout_det_model", layout)
    page = loaded("full").run(job_for(image)).data
    expected = r"The value of $\sqrt{x}$ is \_\_\_\_ at noon"
    assert page["markdown"].rstrip(".") == document_of([page], "markdown").rstrip(".\n") == expected


def test_full_names_the_sub_models_that_it_lacks():
    (warning,) = read("full", blank(64, 64))["warnings"]
    assert "`tables`" in warning and "SLANeXt_wired" in warning


def test_a_turned_page_has_its_blocks_in_the_upload_s_pixels():
    page = read("light", report().rotate(90, expand=True))
    (table,) = (block for block in page["blocks"] if block["type"] == "table")
    assert table["content"] == TABLE
    assert table["bbox"] == pytest.approx([420, 100, 644, 900], abs=25)


@both_profiles
def test_a_long_image_is_laid_out_sheet_by_sheet(profile):
    image = blank(1000, 3600)
    image.paste(report(), (0, 2500))
    page = read(profile, image)
    (table,) = (block for block in page["blocks"] if block["type"] == "table")
    assert table["bbox"] == pytest.approx([100, 2920, 900, 3144], abs=25)
    assert page["text"].count(PARAGRAPH[0]) == 2


@both_profiles
@pytest.mark.parametrize("size", [(1, 1), (300, 200)])
def test_a_blank_page_has_no_blocks(profile, size):
    page = read(profile, blank(*size), level="max")
    assert (page["text"], page["markdown"], page["blocks"], page["regions"]) == ("", "", [], [])


def test_vertical_text_keeps_its_order_in_blocks():
    poem = ["床前明月光", "疑是地上霜", "举头望明月", "低头思故乡"]
    image = blank(320, 260)
    write_vertically(image, (270, 40), poem)
    content = "".join(block["content"] for block in read("light", image)["blocks"])
    assert content.replace("\n", "") == "".join(poem)


def test_max_gives_a_seal_s_text_and_a_figure_s_place():
    image = blank(1000, 700)
    write(image, (40, 30), ["This contract binds both parties"])
    image.paste(draw_seal("北京明月科技有限公司", "合同专用章"), (480, 150))
    image.paste(Image.linear_gradient("L"), (60, 200))
    page = read_with_layout(image, [("seal", [480, 150, 960, 630]), ("image", [60, 200, 316, 456])])
    assert sorted(page["regions"], key=lambda region: region["type"]) == [
        {"type": "figure", "text": "", "bbox": [60, 200, 316, 456]},
        {"type": "seal", "text": "北京明月科技有限公司\n合同专用章", "bbox": [480, 150, 960, 630]},
    ]
    assert page["markdown"].startswith("This contract binds both parties\n\n")
    assert "![figure](figure-60-200-316-456.png)" in page["markdown"]
    assert page["markdown"].count("合同专用章") == 1


def test_what_no_model_read_is_kept_and_named_in_the_warnings():
    image = blank(900, 500)
    write(image, (50, 30), ["x = 2y + 1"])
    rule_table(image, (50, 120), ROWS[:2])
    areas = [("formula", [40, 20, 300, 80]), ("table", [50, 120, 850, 232])]
    page = read_with_layout(image, [*areas, ("chart", [50, 300, 400, 480])], tables=None)
    assert [block["type"] for block in page["blocks"]] == ["formula", "table", "figure"]
    assert page["blocks"][0]["content"].replace(" ", "") == "x=2y+1"
    assert page["blocks"][1]["content"] == TABLE[: TABLE.index("<tr><td>Pear")] + "</table>"
    assert [warning.split()[0] for warning in page["warnings"]] == ["formulas", "charts"]


def test_text_that_the_layout_model_missed_is_kept():
    page = read_with_layout(draw_lines(PARAGRAPH, 24), [], level="middle")
    assert page["markdown"] == " ".join(PARAGRAPH)


def test_an_overflow_engine_runs_the_profile_that_its_primary_chose():
    primary = Structure(Setup("structure", "cuda:0"))
    overflow = Structure(Setup("structure", options=primary.options_for_overflow()))
    assert overflow.options == primary.options
    assert (primary.options.profile, primary.options.layout) == ("full", "PP-DocLayout_plus-L")
    assert Structure(Setup("structure")).options.profile == "light"
