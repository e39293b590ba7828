"""Weights in Paddle's format on a CPU, where oneDNN is several times faster but may fail."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

from engines.model import Setup
from engines.ocr import Ocr
from engines.ocr.example import example_page
from engines.ocr.options import ORIENTATION
from engines.paddlekit import weights
from engines.paddlekit.network import Network
from engines.paddlekit.runtime import import_paddleocr
from tests.standins import paddle


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    folder = paddle.linked(tmp_path_factory.mktemp("models"))
    paddle.with_orientation_for_paddle(folder)
    return Setup("ocr", models_dir=folder)


def modes(network):
    """Of the first copy, and of one that a second thread would load."""
    with network.predictor() as one, network.predictor() as other:
        return [each.runner._config["run_mode"] for each in (one, other)]


def test_onednn_is_used_and_any_thread_gets_the_same_answer(setup):
    network = Network("DocImgOrientationClassification", weights.require(setup, ORIENTATION), "cpu")
    assert (modes(network), network.onednn_fault) == (["mkldnn"] * 2, None)
    with ThreadPoolExecutor(3) as threads:
        answers = threads.map(network.predict, [example_page()] * 12)
        assert len({float(answer["scores"][0]) for (answer,) in answers}) == 1


def unimplemented(outputs):
    raise NotImplementedError("ConvertPirAttribute2RuntimeAttribute not support")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(unimplemented, "ConvertPir"), (lambda outputs: [one * np.nan for one in outputs], "NaNs")],
)
def test_a_network_that_fails_under_onednn_runs_without_it(setup, monkeypatch, spoil, words):
    import_paddleocr()
    runner = import_module("paddlex.inference.models.runners.paddle_static.runner")
    usual = runner.PaddleStaticRunner.__call__

    def call(self, x):
        return spoil(usual(self, x)) if self._config["run_mode"] == "mkldnn" else usual(self, x)

    monkeypatch.setattr(runner.PaddleStaticRunner, "__call__", call)
    model = Ocr(setup)
    model.fetch()
    model.load()
    assert model.known_answer() == "read 10 drawn lines"
    assert modes(model._networks[ORIENTATION]) == ["paddle"] * 2
    (warning,) = model.load_warnings()
    assert ORIENTATION in warning and "without oneDNN" in warning and words in warning
