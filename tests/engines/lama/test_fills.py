import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from engines.model import Job
from spillgate.errors import Code, SpillgateError

s_ = np.s_
CASES = {
    "one pixel": (1, 1),
    "one row": (1, 70),
    "one column": (45, 1),
    "one cell": (8, 8),
    "odd sizes": (37, 53),
    "prime numbers of cells": (56, 88, s_[20:41, 17:60]),
    "whole tiles": (64, 96, s_[8:16, 8:16]),
    "a full mask": (48, 40, s_[:, :]),
    "a pixel in each corner": (72, 184, s_[0, 0], s_[0, -1], s_[-1, 0], s_[-1, -1]),
    "a frame": (43, 61, s_[:2], s_[-2:], s_[:, :2], s_[:, -2:]),
    "several decoder boxes": (170, 331, s_[3:168, 5:9], s_[80:90, 1:330]),
    "several bands on one thread": (2110, 24, s_[1000:1100], s_[-9:]),
}


@pytest.mark.parametrize("case", CASES)
def test_fill_equals_torchscript(model, make_job, assert_right, case):
    job = make_job(*CASES[case])
    assert_right(job, model.run(job).tensors["image"])


def test_mask_may_start_and_end_anywhere_in_a_cell(tuned, make_job, assert_right):
    for shift in range(8):
        job = make_job(40, 40, s_[8 + shift : 21 + shift, 15 - shift : 33 + shift])
        assert_right(job, tuned.run(job).tensors["image"])


def test_example_is_a_real_job(model, assert_right):
    job = Job(model.example())
    assert_right(job, model.run(job).tensors["image"])


def test_empty_mask_returns_the_image(model, make_job):
    job = make_job(30, 20, s_[:0])
    assert np.array_equal(model.run(job).tensors["image"], job.tensors["image"])


def test_arrays_need_not_be_contiguous(model, make_job, assert_right):
    job = Job({name: np.asfortranarray(a)[:, ::-1] for name, a in make_job(24, 33).tensors.items()})
    assert_right(job, model.run(job).tensors["image"])


def test_threads_do_not_change_a_bit(tuned, make_job):
    job = make_job(200, 177, s_[5:190, 5:170])
    alone, *shared = (tuned.run(replace(job, threads=n)).tensors["image"] for n in (1, 2, 3, 64))
    assert all(np.array_equal(alone, image) for image in shared)


def test_grant_may_change_at_any_step(tuned, make_job):
    class Fickle(Job):
        def check(self):
            self.threads = self.threads % 3 + 1

    steady, fickle = (tuned.run(make_job(120, 90, kind=kind)) for kind in (Job, Fickle))
    assert np.array_equal(steady.tensors["image"], fickle.tensors["image"])


def test_earlier_job_leaves_no_trace(tuned, make_job, assert_right):
    backend = tuned._backend
    for arena in [backend._arena, *backend._team._arenas]:
        arena.carve((2 << 20,))[0][:] = np.nan
    job = make_job(75, 51, s_[:, :], threads=3)
    assert_right(job, tuned.run(job).tensors["image"])


@pytest.mark.parametrize(
    ("height", "width", "limit"), [(1001, 1000, "1 mega"), (1, 40000, "32768")]
)
def test_large_image_is_refused_with_advice(load, make_job, height, width, limit):
    with pytest.raises(SpillgateError, match=f"at most {limit}.*Crop or Resize") as caught:
        load(options={"max_megapixels": 1}).run(make_job(height, width))
    assert caught.value.code == Code.IMAGE_TOO_LARGE


def test_fetch_imports_no_runtime_and_the_tuned_path_no_torch(tuned):
    script = """if True:
        import sys, pathlib
        from engines.lama import Lama
        from engines.model import Job, Setup
        models, cache = map(pathlib.Path, sys.argv[1:])
        model = Lama(Setup("lama", models_dir=models, cache_dir=cache))
        model.fetch()
        print(sorted({"numba", "torch"} & set(sys.modules)))
        model.load()
        model.run(Job(model.example()))
        assert "equals" in model.known_answer()
        print(sorted({"numba", "torch"} & set(sys.modules)))
    """
    command = [sys.executable, "-c", script, tuned.setup.models_dir, tuned.setup.cache_dir]
    assert subprocess.check_output(command, text=True).splitlines() == ["[]", "['numba']"]
