"""Displayed formulas in `light`. The formula network's answers are scripted."""

from types import SimpleNamespace

import numpy as np
import pytest

from engines.model import Job, Setup
from engines.structure import Structure
from engines.structure.areas import Area
from engines.structure.formulas import FormulaReader, plausible
from tests.pages import blank, draw_lines
from tests.standins import paddle

SMALL = "PP-FormulaNet_plus-S"


def read(answer, image, label="formula"):
    network = SimpleNamespace(predict=lambda picture: [{"rec_formula": answer}])
    area = Area(label, np.array([0, 0, *image.size], float))
    FormulaReader(network).read(Job({}), np.asarray(image), [area])
    return area.content


def test_an_answer_that_suits_the_picture_is_kept_without_its_dollars():
    assert read("$$ x=2y+1 $$", draw_lines(["x = 2y + 1"])) == "x=2y+1"


def test_a_blank_area_and_an_inline_formula_get_no_answer():
    assert read("x=1", blank(200, 60)) is None
    assert read("x=1", draw_lines(["x = 1"]), "inline_formula") is None


@pytest.mark.parametrize(
    ("latex", "marks", "text", "expected"),
    [
        (r"\frac{a+b}{2}=\sqrt{c}", 9, "a+b2=c", True),
        (r"\left\{\begin{array}{l}x=1\\y=2\end{array}\right.", 9, "x=1y=2", True),
        (r"\frac{a+b}{2", 5, "a+b2", False),
        (r"\begin{array}{l}x=1", 4, "x=1", False),
        ("x" + r"+\alpha" * 80, 4, "x=1", False),
        ("x", 30, "a+b+c+d+e+f+g+h=1", False),
        ("S=a+b", 14, "面积S=长a+宽b", False),
        ("", 3, "x=1", False),
    ],
)
def test_an_answer_must_be_whole_and_of_the_picture_s_size(latex, marks, text, expected):
    assert plausible(latex, marks, text) is expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [SMALL]),
        ({"formulas": False}, []),
        ({"formula_model": "PP-FormulaNet_plus-M"}, ["PP-FormulaNet_plus-M"]),
    ],
)
def test_light_asks_for_the_small_network_unless_told_otherwise(options, expected):
    helpers = Structure(Setup("structure", options=options)).options.helpers()
    assert [name for name in helpers if "Formula" in name] == expected


def test_light_does_not_take_a_folder_s_large_network_for_the_small(tmp_path):
    paddle.disguise(paddle.linked(tmp_path), "PP-FormulaNet_plus-L", "SLANet_plus")
    model = Structure(Setup("structure", models_dir=tmp_path))
    model.fetch()
    assert model.options.formula_model == SMALL
    assert SMALL in model.load_warnings()[0]
