import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from engines import loading
from engines.lama import Lama, reference
from engines.lama.backend import NotFinite
from engines.model import GpuSetup, Result, Setup, Unavailable
from tests.engines.lama.devices import DEVICES, GPU, NEEDS_GPU
from tests.engines.lama.grey import save_grey
from tests.standins import lama as standin

slow = pytest.mark.slow


def folder_with(write, tmp_path_factory):
    folder = tmp_path_factory.mktemp("altered")
    write(folder / "big-lama.pt")
    yield {"models_dir": folder, "cache_dir": folder}
    shutil.rmtree(folder)  # over half a gigabyte


@pytest.fixture(scope="module")
def other_arithmetic(tmp_path_factory):
    yield from folder_with(standin.with_other_arithmetic, tmp_path_factory)


@pytest.fixture(scope="module")
def nan_weights(tmp_path_factory):
    yield from folder_with(standin.with_nan, tmp_path_factory)


@pytest.fixture
def children(monkeypatch):
    """Lists the processes that are run."""
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **k: commands.append(c) or run(c, **k))
    return commands


@pytest.fixture
def no_torch(monkeypatch):
    return lambda: monkeypatch.setitem(sys.modules, "torch", None)


@pytest.mark.parametrize(
    ("backend", "device", "path"),
    [
        ("auto", "cpu", "the tuned kernels"),
        ("torch", "cpu", "the torch generator"),
        pytest.param("auto", "cuda:0", "the torch generator", marks=NEEDS_GPU),
    ],
)
def test_big_lama_keeps_its_fast_path(load, backend, device, path):
    model = load(backend, device=device)
    assert model.known_answer() == f"the fill from {path} equals the checkpoint's own"
    assert (model.network_devices(), model.load_warnings()) == ({"generator": device}, [])


@pytest.mark.parametrize(
    ("backend", "device"),
    [
        ("auto", "cpu"),
        pytest.param("torch", "cpu", marks=slow),
        pytest.param("auto", "cuda:0", marks=NEEDS_GPU),
    ],
)
def test_other_arithmetic_changes_to_torchscript(load, other_arithmetic, make_job, backend, device):
    model = load(backend, device=device, **other_arithmetic)
    assert "TorchScript equals" in model.known_answer()
    (warning,) = model.load_warnings()
    assert "grey levels" in warning and "runs as TorchScript" in warning
    assert model.network_devices() == {"generator": device}
    assert model.memory_mb == Lama(Setup("lama", options={"backend": "torch"})).memory_mb

    job = make_job(24, 32, np.s_[:, :])
    script = torch.jit.load(other_arithmetic["models_dir"] / "big-lama.pt")
    with torch.inference_mode(), torch.jit.optimized_execution(False):
        fill = script(torch.zeros(1, 3, 24, 32), torch.ones(1, 1, 24, 32))[0].permute(1, 2, 0)
    assert np.abs((fill * 255).clamp(0).numpy() - model.run(job).tensors["image"]).max() < 1.01


@pytest.mark.parametrize(
    ("region", "gap", "sound"),
    [(np.s_[40:44], 2, True), (np.s_[40, 50], 8, True), (np.s_[40, 50], 9, False), (..., 1, False)],
)
def test_rounding_is_forgiven_and_a_spot_or_a_cast_is_not(region, gap, sound):
    filled = np.full_like(reference.question().tensors["image"], 127)
    filled[region] += gap
    backend = SimpleNamespace(name="it", fill=lambda jobs, strict: [filled])
    assert (reference.fault_of(backend, np.full(filled.shape, 0.5)) is None) == sound


@pytest.mark.parametrize("gpu", [False, True])
def test_a_subclass_may_bring_its_own_network(gpu, tmp_path):
    class Own(Lama):
        gpu_memory_mb = 7000

        def can_use_gpu(self):
            return gpu

        def fetch(self): ...

        def load(self): ...

        def run_batch(self, jobs):
            return [Result({"image": job.tensors["image"]}) for job in jobs]

    model = Own(Setup("own", "cuda:0", models_dir=tmp_path))
    assert (model.gpu_obstacle() is None, model.gpu_setups()) == (gpu, [GpuSetup(7000)])
    state = loading.load(model, tmp_path / "crashes")
    assert (state.known_answer, state.networks, state.warnings) == (None, {}, [])


def test_tuned_backend_that_was_asked_for_is_not_changed(load, other_arithmetic):
    with pytest.raises(Unavailable, match=r'grey levels.*backend to "auto"'):
        load("tuned", **other_arithmetic).known_answer()


def test_remembered_answer_exposes_other_arithmetic_without_torch(load, other_arithmetic, no_torch):
    folder = other_arithmetic["cache_dir"]
    reference.expected(folder / "big-lama.pt", folder)
    no_torch()
    with pytest.raises(Unavailable, match=r"grey levels.*needs torch.*'\.\[lama\]'"):
        load(**other_arithmetic).known_answer()


def test_nan_shows_through_the_tuned_kernels_without_torch(load, nan_weights, no_torch):
    no_torch()
    with pytest.raises(Unavailable, match="the tuned kernels is not finite"):
        load(**nan_weights).known_answer()


@pytest.mark.parametrize("device", [pytest.param("cpu", marks=slow), GPU])
def test_engine_does_not_load_nan_weights(nan_weights, tmp_path, device):
    with pytest.raises(Unavailable, match=r"TorchScript is not finite\. Replace"):
        loading.load(Lama(Setup("lama", device, **nan_weights)), tmp_path / "crashes")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_job_whose_fill_is_not_finite_fails(load, make_job, monkeypatch, device, value):
    model = load("torch", device=device)
    model.known_answer()
    monkeypatch.setattr(model._backend, "_forward", lambda image, *_: torch.full_like(image, value))
    with pytest.raises(NotFinite):
        model.run(make_job(16, 16))


def test_without_torch_the_fill_is_only_finite(load, no_torch, monkeypatch, children):
    model = load()
    no_torch()
    monkeypatch.setattr(reference, "_recall", lambda path: None)
    assert "is finite" in model.known_answer()
    assert (model.load_warnings(), children) == ([], [])


def test_what_needs_torch_says_so(load, no_torch, tmp_path):
    save_grey(tmp_path / "big-lama.pt")
    no_torch()
    with pytest.raises(Unavailable, match=r"not hold big-lama's tensors, so it needs torch.*pip"):
        load(models_dir=tmp_path)
    with pytest.raises(Unavailable, match=r'backend is "torch", so it needs torch.*pip'):
        Lama(Setup("lama", options={"backend": "torch"}, models_dir=tmp_path)).fetch()
    os.truncate(tmp_path / "big-lama.pt", 100)
    with pytest.raises(Unavailable, match="cannot be read as TorchScript"):
        load(models_dir=tmp_path)


def test_engines_that_start_together_compute_the_answer_once(tmp_path, children):
    save_grey(tmp_path / "grey.pt")
    with ThreadPoolExecutor(4) as engines:
        answers = [*engines.map(reference.expected, [tmp_path / "grey.pt"] * 8, [tmp_path] * 8)]
    assert len(children) == 1 and (np.stack(answers) == 0.5).all()


@slow
def test_answer_follows_the_file_and_survives_a_bad_cache(tmp_path, children):
    def answer(cache_dir=tmp_path):
        return reference.expected(tmp_path / "grey.pt", cache_dir).mean(), len(children)

    save_grey(tmp_path / "grey.pt")
    assert answer() == (0.5, 1)
    os.truncate(next(tmp_path.glob("*.answer")), 8)
    assert [answer(), answer()] == [(0.5, 2)] * 2
    save_grey(tmp_path / "grey.pt", 0.25)
    assert answer() == (0.25, 3)
    assert answer(tmp_path / "grey.pt/unwritable") == (0.25, 4)


@slow
def test_torch_that_cannot_give_the_answer_is_a_warning(load, tmp_path, monkeypatch):
    save_grey(tmp_path / "big-lama.pt")
    model = load(models_dir=tmp_path, cache_dir=tmp_path)
    (tmp_path / "torch.py").write_text("raise OSError('libcudnn.so.9 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    assert "is finite" in model.known_answer()
    assert "libcudnn.so.9 is missing" in model.load_warnings()[-1]
    assert not list(tmp_path.glob("*.answer"))
