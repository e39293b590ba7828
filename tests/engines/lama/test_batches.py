import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from engines.lama import Lama
from engines.model import Setup, Unavailable
from spillgate.errors import Code, SpillgateError
from tests.engines.lama.devices import DEVICES


@pytest.fixture(scope="module", params=DEVICES)
def batching(request, load, plain):
    return plain if request.param == "cpu" else load(device=request.param)


def test_neighbours_do_not_change_a_result(batching, make_job, assert_right):
    regions = np.s_[:, :], np.s_[:0], np.s_[3:9, 20:], np.s_[-1, -1]
    jobs = [make_job(45, 70, region, seed=seed) for seed, region in enumerate(regions)]
    for job, result in zip(jobs, batching.run_batch(jobs), strict=True):
        if job.tensors["mask"].any():
            assert_right(job, result.tensors["image"])
        else:
            assert np.array_equal(result.tensors["image"], job.tensors["image"])


@pytest.mark.parametrize("backend", ["tuned", "torch"])
def test_each_of_unequal_shapes_gets_its_own_outcome(load, make_job, assert_right, backend):
    model = load(backend, {"max_megapixels": 0.002})
    shapes = (21, 30), (60, 60), (24, 32), (40, 16), (21, 30)  # three pad to the same size
    jobs = [make_job(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    with pytest.raises(SpillgateError) as caught:  # the engine then halves the batch
        model.run_batch(jobs)
    assert caught.value.code == Code.IMAGE_TOO_LARGE
    del jobs[1]
    for job, result in zip(jobs, model.run_batch(jobs), strict=True):
        assert_right(job, result.tensors["image"])


def test_two_threads_keep_their_batches_apart(batching, make_job, assert_right):
    batches = [[make_job(40 - 3 * i, 32, seed=2 * i + j) for j in range(2)] for i in range(4)]
    with ThreadPoolExecutor(2) as threads:
        outcomes = list(threads.map(batching.run_batch, batches))
    for jobs, results in zip(batches, outcomes, strict=True):
        for job, result in zip(jobs, results, strict=True):
            assert_right(job, result.tensors["image"])


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (torch.cuda.OutOfMemoryError, "tried 9 GiB"),
        (RuntimeError, "cuFFT error: CUFFT_ALLOC_FAILED"),
        (RuntimeError, "cuFFT error: CUFFT_INTERNAL_ERROR"),
        (RuntimeError, "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
    ],
)
def test_out_of_memory_frees_the_activations(batching, make_job, monkeypatch, kind, text):
    activations, freed = [], []

    def forward(image, mask, between):
        activations.append(weakref.ref(image))
        raise kind(text)

    with monkeypatch.context() as patch, pytest.raises(SpillgateError) as caught:
        patch.setattr(batching._backend, "_forward", forward)
        patch.setattr(torch.cuda, "empty_cache", lambda: freed.append(activations[0]() is None))
        batching.run(make_job(16, 16))

    assert caught.value.code == Code.GPU_OUT_OF_MEMORY
    assert freed == [True]
    assert batching.run(make_job(16, 16)).tensors["image"].shape == (16, 16, 3)


def test_only_a_gpu_takes_batches():
    cpu, gpu = (Lama(Setup("lama", device)) for device in ("cpu", "cuda:0"))
    assert (cpu.max_batch, cpu.concurrency, cpu.threaded) == (1, 1, True)
    assert gpu.max_batch > 1
    assert gpu.concurrency == 2


def test_tuned_backend_refuses_a_gpu(load):
    assert not Lama(Setup("lama", options={"backend": "tuned"})).can_use_gpu()
    with pytest.raises(Unavailable, match="on a CPU"):
        load("tuned", device="cuda:0")
