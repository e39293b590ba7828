"""The built-in models' own answers, planned onto scripted cards with scripted GPU runtimes."""

import sys
import threading
from types import SimpleNamespace

import pytest

import engines.probe
from engines.lama import gpu as lama_gpu
from engines.vlm import installation
from spillgate.host import gpus
from spillgate.host.machine import Machine
from spillgate.launch import probe
from spillgate.launch.survey import Survey
from spillgate.settings import Settings
from tests.cards import Nvml, card

# What `make install-gpu` gives each model on a recent card: a distribution, and a file of it.
RUNTIMES = {
    "ocr": ("onnxruntime_gpu-1.32.0", "onnxruntime/capi/build_and_package_info.py", "13.0"),
    "structure": ("paddlepaddle_gpu-3.2.2", "paddle/version/__init__.py", "12.6"),
    "deepseek-ocr": ("vllm-0.32.0", "vllm/__init__.py", "13.0"),
}
TORCH = SimpleNamespace(
    __version__="2.13.0",
    version=SimpleNamespace(cuda="13.0"),
    cuda=SimpleNamespace(
        is_available=lambda: True, get_arch_list=lambda: ["sm_75", "sm_80", "sm_90", "sm_120"]
    ),
)


@pytest.fixture
def survey(monkeypatch, tmp_path):
    for model, (distribution, file, cuda) in RUNTIMES.items():
        name, version = distribution.split("-")
        files = {f"{distribution}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n"}
        for path, text in (files | {file: f"cuda_version = '{cuda}'\n"}).items():
            (tmp_path / model / path).parent.mkdir(parents=True)
            (tmp_path / model / path).write_text(text)
    lock = threading.Lock()

    def describe(engine):
        with lock, monkeypatch.context() as environment:
            environment.setattr(sys, "path", [*sys.path, str(tmp_path / engine.model)])
            environment.setitem(sys.modules, "torch", TORCH)
            return engines.probe.describe(engine)

    def take(*cards, **settings):
        monkeypatch.setattr(gpus, "pynvml", Nvml(cards))
        gpus._devices.cache_clear()
        machine = Machine(8, 64_000, gpus.visible_gpus())
        return Survey.take(Settings(cache_dir=tmp_path, **settings), machine)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(probe, "describe", describe)
    monkeypatch.setattr(lama_gpu, "has_torch", lambda: True)
    monkeypatch.setattr(installation, "_missing_compiler", lambda: None)
    yield take
    gpus._devices.cache_clear()


def placed(survey):
    """The card of each model that has one. No card is promised more than it has."""
    engines = [engine for pool in survey.plan().values() for engine in pool.engines if engine.gpu]
    for gpu in survey.machine.gpus:
        assert sum(engine.gpu_claim_mb for engine in engines if engine.gpu == gpu) <= gpu.free_mb
    assert all(engine.gpu_claim_mb >= engine.gpu_least_mb > 0 for engine in engines)
    return {engine.model: engine.gpu.index for engine in engines}


@pytest.mark.parametrize(
    ("gb", "on_the_card"),
    [
        (6, {"lama", "structure"}),
        (8, {"lama", "structure"}),
        (12, {"lama", "structure"}),
        (24, {"lama", "structure", "ocr", "deepseek-ocr"}),
        (80, {"lama", "structure", "ocr", "deepseek-ocr"}),
    ],
)
def test_by_default_deepseek_is_on_only_where_it_pushes_nobody_off(survey, gb, on_the_card):
    taken = survey(card(gb))
    pools = taken.plan()
    assert placed(taken).keys() == on_the_card
    assert ("deepseek-ocr" in pools) == (taken.notes == []) == (gb >= 24)
    assert all(pool.stage == "fetching" for pool in pools.values())
    assert ("leaves out" in (pools["structure"].warning or "")) == (gb < 24)
    assert ("It runs on the CPUs" in (pools["ocr"].warning or "")) == (gb < 24)


@pytest.mark.parametrize("gb", [6, 8])
def test_on_a_small_card_structure_keeps_formulas_and_its_overflow_reads_alike(survey, gb):
    taken = survey(card(gb), models=["structure", "ocr"])
    pool = taken.plan()["structure"]
    assert placed(taken) == {"structure": 0} and "the largest formula model" in pool.warning
    primary, overflow = pool.engines[0], pool.engines[-1]
    assert overflow.tier == "overflow" and primary.options.items() <= overflow.options.items()
    assert overflow.options["formulas"] and overflow.options["profile"] == "full"


def test_a_model_that_cannot_fit_claims_nothing(survey):
    taken = survey(card(8), models=["deepseek-ocr", "lama", "ocr"])
    assert placed(taken) == {"lama": 0, "ocr": 0}
    problem = taken.plan()["deepseek-ocr"].problem
    assert "only on a GPU" in problem and "7842 MB are left" in problem and "earlier" not in problem


def test_named_first_deepseek_fits_12_gb_and_its_failure_frees_the_card(survey):
    taken = survey(card(12), models=["deepseek-ocr", "structure"])
    assert taken.plan()["structure"].engines[0].options["profile"] == "light"
    taken.rule_out(taken.plan()["deepseek-ocr"].engines[0], "it read nothing.")
    assert placed(taken) == {"structure": 0} and taken.plan()["structure"].warning is None
    assert "it failed on GPU 0: it read nothing." in taken.plan()["deepseek-ocr"].problem


def test_what_is_left_of_a_large_card_lets_lama_take_large_pictures(survey):
    def claim(gb):
        return survey(card(gb), models=["lama"]).plan()["lama"].engines[0].gpu_claim_mb

    assert lama_gpu.megapixels_in(claim(80), lama_gpu.PASS_MB) == 25
    assert 4 < lama_gpu.megapixels_in(claim(6), lama_gpu.PASS_MB) < 5


def test_two_cards_share_the_models(survey):
    taken = survey(card(8), card(24))
    assert placed(taken) == {"deepseek-ocr": 1, "lama": 0, "structure": 1, "ocr": 0}
    assert not any(pool.warning for pool in taken.plan().values())


def test_each_of_two_unlike_cards_gets_the_models_that_can_drive_it(survey):
    taken = survey(card(11, "GTX 1080 Ti", (6, 1)), card(16, "RTX 5080", (12, 0)))
    assert placed(taken) == {"deepseek-ocr": 1, "lama": 1, "structure": 0, "ocr": 1}


def test_mig_slices_are_planned_as_cards(survey):
    taken = survey(card(80, slices=[10, 20]), models=["structure", "ocr"])
    assert placed(taken) == {"structure": 1, "ocr": 0}
    assert taken.plan()["structure"].engines[0].gpu.mig == "MIG-01cc-dd"


def test_an_old_driver_gets_the_remedy_that_works(survey):
    taken = survey(card(24, driver="535.104.05"))
    assert placed(taken) == {"structure": 0}
    warning = taken.plan()["lama"].warning
    assert "driver 580, and this is 535. Run `make install-gpu GPU_MODELS=lama`" in warning
    assert "Update NVIDIA's driver to 580" in taken.notes[0]


@pytest.mark.parametrize(
    ("name", "capability", "lacking"),
    [("GTX 1080", (6, 1), {"lama", "ocr"}), ("RTX 5080", (12, 0), {"structure"})],
)
def test_a_build_with_no_kernels_for_the_card_stays_off_it(survey, name, capability, lacking):
    taken = survey(card(16, name, capability), models=["lama", "ocr", "structure"])
    assert placed(taken).keys() == {"lama", "ocr", "structure"} - lacking
    assert all(f"no kernels for the {name}" in taken.plan()[model].warning for model in lacking)
