"""What `structure` and `ocr` claim of a card, and what they give up to fit one."""

import pytest

from engines.model import Setup
from engines.ocr import Ocr
from engines.paddlekit import memory
from engines.structure import Structure
from engines.structure.options import SUB_MODELS
from tests.standins import paddle


def on_gpu(model=Structure, models_dir=None, **options):
    return model(Setup("reader", "cuda:0", options=options, models_dir=models_dir))


def fitted(free_mb, **options):
    setup = next(s for s in on_gpu(**options).gpu_setups() if s.memory_mb <= free_mb)
    return on_gpu(**options | setup.options).options, setup.left_out


@pytest.mark.parametrize("in_use_mb", [300, 1000])
@pytest.mark.parametrize(
    ("card_gb", "formula_model", "size", "cell_detection"),
    [
        (80, "L", "medium", True),
        (12, "L", "medium", True),
        (8, "M", "small", True),
        (6, "M", "small", False),
    ],
)
def test_every_card_keeps_formulas_and_tables(
    card_gb, in_use_mb, formula_model, size, cell_detection
):
    options, left_out = fitted(card_gb * 1024 - in_use_mb)
    assert (options.profile, options.formulas, options.tables) == ("full", True, True)
    assert options.formula_model == f"PP-FormulaNet_plus-{formula_model}"
    assert (options.size, options.cell_detection) == (size, cell_detection)
    assert (left_out is None) == (card_gb >= 12)


def test_the_leanest_says_that_it_has_no_formulas():
    options, left_out = fitted(2700)
    assert (options.profile, options.layout) == ("light", "PP-DocLayout-M")
    assert "formulas as LaTeX" in left_out and "PP-FormulaNet" not in left_out


@pytest.mark.parametrize("model", [Ocr, Structure])
def test_each_set_up_is_leaner_and_is_what_its_engines_load(model):
    setups = on_gpu(model).gpu_setups()
    claims = [setup.memory_mb for setup in setups]
    assert claims == sorted(set(claims), reverse=True) and len(claims) > 1
    for setup in setups:
        primary = on_gpu(model, **setup.options)
        assert primary.gpu_memory_mb == setup.memory_mb < setup.most_mb
        overflow = model(Setup("reader", options=primary.options_for_overflow()))
        assert overflow.options == primary.options


@pytest.mark.parametrize(
    "given",
    [
        {"size": "medium"},
        {"profile": "full"},
        {"formulas": True},
        {"formula_model": "PP-FormulaNet_plus-L"},
        {"cell_detection": True, "layout": "PP-DocLayout-L"},
        {"charts": True},
    ],
    ids=str,
)
def test_no_set_up_undoes_what_the_user_chose(given):
    best, *leaner = on_gpu(**given).gpu_setups()
    assert leaner and best.options == {}
    for setup in leaner:
        assert given.keys().isdisjoint(setup.options)
        options = on_gpu(**given | setup.options).options
        assert options.profile == "full" or given == {"size": "medium"}
        assert options.formulas or not given.keys() & {"formulas", "formula_model"}


def test_auto_is_no_choice():
    assert on_gpu(size="auto", profile="auto").gpu_setups() == on_gpu().gpu_setups()


def test_nothing_is_claimed_for_what_the_folder_lacks():
    (only,) = on_gpu(models_dir=paddle.models()).gpu_setups()
    held = on_gpu(profile="light", layout="PP-DocLayout-S", formulas=False)
    assert (only.memory_mb, only.left_out) == (held.gpu_memory_mb, None)


def test_the_method_gives_paddleocr_s_own_measurement():
    """Its leanest pipeline peaks at 6,118 MB on a V100."""
    names = ["PP-DocLayout_plus-L", "PP-FormulaNet_plus-M"]
    for switch in ("tables", "region_detection", "line_orientation"):
        names += SUB_MODELS[switch].values()
    assert 6118 <= memory.TEXT_MB["paddle"][False] + memory.networks_mb(names) <= 6300
