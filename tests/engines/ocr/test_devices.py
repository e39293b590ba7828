"""A reader on `cuda:0`, as far as that runs without a card: real networks, a scripted CUDA."""

import os
from types import SimpleNamespace

import onnxruntime
import pytest

from engines import cuda
from engines.model import Setup, Unavailable
from engines.ocr import Ocr
from engines.structure import Structure
from spillgate.host.machine import Gpu
from tests.standins import paddle

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
SHRINK = "memory.enable_memory_arena_shrinkage"
RTX_5070 = Gpu(0, "RTX 5070", 11000, 12227, (12, 0), 580)


def loaded(model, claim_mb=3000, **options):
    setup = Setup("reader", "cuda:0", 1, options, paddle.models(), gpu_claim_mb=claim_mb)
    model = model(setup)
    model.fetch()
    model.load()
    return model


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


@pytest.fixture
def card(install, monkeypatch):
    """onnxruntime-gpu: the real session and its ways of falling back, computing on the CPU."""
    state = SimpleNamespace(starts=True, load_error=None, run_error=None, sessions=[], batches=[])

    class OnCard:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def run(self, names, feeds, options):
            if state.run_error:
                raise state.run_error
            assert options.get_run_config_entry(SHRINK) == "gpu:0"
            state.batches += [feed.shape for feed in feeds.values()]
            return state.spoil(self.inner.run(names, feeds, None))

    class Session(onnxruntime.InferenceSession):
        def _create_inference_session(self, providers, options, *rest):
            super()._create_inference_session([CPU], None, *rest)
            if CUDA in providers and state.load_error:
                raise state.load_error
            if CUDA in providers and state.starts:
                self._sess, self._providers = OnCard(self._sess), providers
                self._provider_options = dict(zip(providers, options, strict=True))
                state.sessions.append(self)

    state.spoil = lambda outputs: outputs
    install("onnxruntime-gpu", "13.0")
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    return state


def test_on_a_card_the_answer_is_read_in_batches_by_capped_sessions(card):
    model = loaded(Ocr, claim_mb=1800)
    assert model.known_answer() == "read 10 drawn lines"
    assert set(model.network_devices().values()) == {"cuda:0"} and not model.load_warnings()
    assert max(shape[0] for shape in card.batches) > 4
    limits = [one.get_provider_options()[CUDA]["gpu_mem_limit"] for one in card.sessions]
    assert limits == [1000 << 20] * 3

    card.spoil = lambda outputs: [output[::-1] for output in outputs]
    with pytest.raises(Unavailable, match=r"was drawn.*make install-gpu"):
        model.known_answer()


def test_a_failed_run_is_an_error_and_the_session_stays_on_the_card(card):
    model = loaded(Ocr, turn_pages=False)
    card.run_error = onnxruntime.capi._pybind_state.EPFail("CUDNN_STATUS_EXECUTION_FAILED")
    with pytest.raises(type(card.run_error)):
        model.known_answer()
    assert set(model.network_devices().values()) == {"cuda:0"}


def test_a_card_too_full_to_load_on_says_so(card):
    card.load_error = RuntimeError("CUDA failure 2: out of memory")
    with pytest.raises(Unavailable) as raised:
        loaded(Ocr)
    assert cuda.out_of_memory(raised.value)


def test_cuda_that_does_not_start_is_an_error(card):
    card.starts = False
    with pytest.raises(Unavailable, match="could not start CUDA on cuda:0") as raised:
        loaded(Ocr)
    assert not cuda.out_of_memory(raised.value)


def test_paddle_is_capped_and_does_not_take_the_cpu_when_it_sees_no_card(install):
    install("paddlepaddle-gpu")
    with pytest.raises(Unavailable, match=r"SLANet_plus could not be loaded.*GPU\) is not avail"):
        loaded(Structure, claim_mb=4400)
    assert os.environ["FLAGS_gpu_memory_limit_mb"] == "3600"  # noqa: SIM112


@pytest.mark.slow
def test_the_pipeline_loads_each_network_once_and_where_its_runtime_can(card, tmp_path):
    paddle.with_table_models(paddle.linked(tmp_path))
    model = Structure(Setup("reader", "cuda:0", models_dir=tmp_path))
    model.fetch()
    model.load()
    assert model.known_answer() == "read 10 drawn lines"
    devices = model.network_devices()
    assert {name for name in devices if devices[name] == "cpu"} == {"SLANet_plus", "SLANeXt_wired"}
    assert len(card.sessions) == len(devices) - 2 == 8
    lacking, on_cpu = model.load_warnings()
    assert "PP-FormulaNet_plus-L" in lacking and f"pull --to {tmp_path}" in lacking
    assert on_cpu.startswith("SLANet_plus, SLANeXt_wired can run only on the CPU")


@pytest.mark.parametrize(
    ("model", "build", "release", "gpu", "words"),
    [
        (Ocr, None, None, RTX_5070, ["neither", "GPU_MODELS=ocr"]),
        (Structure, "paddlepaddle-gpu", "12.6", RTX_5070, ["no kernels", "GPU_MODELS=structure"]),
        (Structure, "paddlepaddle-gpu", "12.9", RTX_5070, None),
        (Structure, "paddlepaddle-gpu", "12.6", None, None),
        (Structure, "paddlepaddle-gpu", "False", RTX_5070, ["overwritten", "install-gpu"]),
        (Ocr, "onnxruntime-gpu", "13.0", Gpu(0, "T4", 15000, 0, (7, 5), 535), ["driver 580"]),
        (Ocr, "onnxruntime-gpu", "13.0", Gpu(0, "V100", 15000, 0, (7, 0), 580), ["no kernels"]),
        (Ocr, "onnxruntime-gpu", "13.0", Gpu(0, "unknown", 15000), None),
    ],
)
def test_a_build_that_cannot_drive_the_card_is_an_obstacle(
    install, model, build, release, gpu, words
):
    install(build, release)
    obstacle = model(Setup("my-reader", "cuda:0", gpu=gpu)).gpu_obstacle()
    assert obstacle is None if words is None else all(word in obstacle for word in words), obstacle
