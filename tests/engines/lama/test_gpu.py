"""LaMa's claim on a card, and whether torch can drive that card."""

import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from engines.lama import Lama, batches, gpu
from engines.model import Setup
from spillgate.errors import Code, SpillgateError
from spillgate.host.machine import Gpu
from tests.engines.lama.devices import DEVICES, GPU

CU130 = "13.0", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"
CU126 = "12.6", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
INSTALL = "Run `make install-gpu GPU_MODELS=lama`"


def on_card(claim_mb=None, card=None, **options):
    return Lama(Setup("lama", "cuda:0", options=options, gpu=card, gpu_claim_mb=claim_mb))


def test_figure_for_a_megapixel_is_what_torch_allocates(plain, make_job):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        plain.run(make_job(256, 256))
    events = sorted(profiler.profiler.kineto_results.events(), key=lambda e: e.start_ns())
    peak = np.cumsum([event.nbytes() for event in events if event.name() == "[memory]"]).max()
    assert gpu.TENSORS_MB <= peak / 2**20 / (256 * 256 / 1e6) <= gpu.PASS_MB


@pytest.mark.parametrize(
    ("limit", "least", "most"), [(25, 1.64, 25), (1, 1, 2.1), (0.1, 0.1, 0.8), (4, 1.64, 4)]
)
def test_set_up_follows_max_megapixels(limit, least, most):
    (setup,) = on_card(max_megapixels=limit).gpu_setups()
    room = [gpu.megapixels_in(mb, gpu.PASS_MB) for mb in (setup.memory_mb, setup.most_mb)]
    assert room == pytest.approx([least, most], abs=0.001)
    assert on_card(setup.memory_mb).max_batch_cost == pytest.approx(least, abs=0.001)


@pytest.mark.parametrize("claim_mb", [None, 20_000])
def test_batches_stop_growing_with_the_claim(claim_mb):
    assert on_card(claim_mb, max_megapixels=float("inf")).max_batch_cost == 2.1


@pytest.mark.parametrize(("claim_mb", "share"), [(4696, 0.5), (99_999, 1.0), (100, 0.0)])
def test_cap_leaves_the_context_its_room(monkeypatch, claim_mb, share):
    shares, card = [], SimpleNamespace(total_memory=8 << 30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *a: shares.append(a))
    batches._cap("cuda:0", claim_mb)
    assert shares == [(share, "cuda:0")] and isinstance(shares[0][0], float)


@pytest.fixture
def claimed(load, request):
    """Loads with a claim. The cap is the whole process's, so it is lifted afterwards."""

    def claimed(device, claim_mb):
        if device != "cpu":
            gc.collect()  # earlier tests' models would count against it
            request.addfinalizer(lambda: torch.cuda.set_per_process_memory_fraction(1.0, device))
        return load("torch", device=device, gpu_claim_mb=claim_mb)

    return claimed


@pytest.mark.parametrize("device", DEVICES)
def test_what_cannot_fit_is_refused_before_any_work(claimed, make_job, monkeypatch, device):
    model = claimed(device, on_card().gpu_memory_mb)
    monkeypatch.setattr(model._backend, "_fill", lambda *_: pytest.fail("it began"))
    for jobs in [make_job(1500, 1500)], [make_job(1100, 1100), make_job(1100, 1100)]:
        with pytest.raises(SpillgateError) as caught:
            model.run_batch(jobs)
        assert caught.value.code == Code.GPU_OUT_OF_MEMORY


def test_cache_is_given_back_after_a_large_job_even_if_cancelled(plain, make_job, monkeypatch):
    emptied = []
    monkeypatch.setattr(plain._backend, "_forward", lambda image, *_: image)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(True))
    plain.run(make_job(512, 512))
    assert not emptied
    plain.run(large := make_job(1500, 1500))
    large.cancelled = True
    with pytest.raises(SpillgateError, match="cancelled"):
        plain.run(large)
    assert len(emptied) == 2


@pytest.mark.parametrize("device", [GPU])
def test_least_claim_holds_usual_work_and_no_more(claimed, make_job, device):
    model = claimed(device, claim_mb := on_card().gpu_memory_mb)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(device)
    assert model.run(make_job(1280, 1280)).tensors["image"].shape == (1280, 1280, 3)
    with pytest.raises(torch.cuda.OutOfMemoryError):
        torch.empty(claim_mb << 20, dtype=torch.uint8, device=device)
    assert torch.cuda.max_memory_reserved(device) >> 20 <= claim_mb - gpu.CONTEXT_MB


@pytest.mark.parametrize("device", [GPU])
def test_card_gets_its_memory_back_after_a_large_job(claimed, make_job, device):
    model = claimed(device, 4000)
    before = torch.cuda.memory_reserved(device)
    model.run(make_job(1500, 1500))
    assert (torch.cuda.memory_reserved(device) - before) >> 20 < 200


@pytest.fixture
def installed(monkeypatch):
    """Has torch describe itself as another build would."""

    def installed(cuda, architectures, available=True):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "get_arch_list", architectures.split)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (6, 1))

    return installed


@pytest.mark.parametrize(
    ("build", "capability", "driver", "words"),
    [
        (CU130, (8, 9), 580, None),
        (CU130, (13, 0), 700, None),  # by its PTX
        (CU126, (6, 1), 535, None),
        (CU130, (6, 1), 580, f"no kernels for the Card. {INSTALL}"),
        (CU130, None, None, f"no kernels for the Card. {INSTALL}"),  # torch says which it is
        (CU126, (12, 0), 580, f"no kernels for the Card. {INSTALL}"),
        ((*CU130, False), (8, 6), 550, f"driver 580, and this is 550. {INSTALL}"),
        ((*CU130, False), (8, 6), 470, "Update NVIDIA's driver to 525"),
        (CU126, (3, 7), 535, "No build of torch supports the Card"),
        ((None, "", False), (8, 6), 580, f"built without CUDA. {INSTALL}"),
        ((*CU130, False), (8, 6), 580, "cannot open the card"),
    ],
)
def test_obstacle_names_the_cause_and_a_remedy(installed, build, capability, driver, words):
    installed(*build)
    model = on_card(card=Gpu(0, "Card", 8000, 8000, capability, driver))
    assert words in model.gpu_obstacle() if words else model.gpu_obstacle() is None
    assert model.can_use_gpu() == (words is None)


def test_obstacle_needs_neither_torch_nor_a_described_card(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert on_card().gpu_obstacle().startswith(f"torch is not installed. {INSTALL}")


@pytest.mark.parametrize("device", [GPU])
def test_nothing_stands_in_the_way_of_a_working_card(device):
    assert Lama(Setup("lama", device)).gpu_obstacle() is None
