"""LaMa in a real stack, on weights that need no download."""

import shutil

import psutil
import pytest

from tests.engines.lama.devices import GPU
from tests.standins import CACHE
from tests.standins import lama as standin

pytestmark = pytest.mark.slow


@pytest.fixture
def start(serve):
    def start(device, models_dir, cache_dir):
        pools = {"lama": {"engines": 1, "device": "cpu" if device == "cpu" else "auto"}}
        flags = ["--models-dir", models_dir]
        return serve(pools, flags=flags, cache_dir=cache_dir, overflow={"enabled": False})

    return start


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_engine_fills_on_the_device_that_it_names(start, make_job, assert_right, device):
    server, job = start(device, standin.weights().parent, CACHE), make_job(200, 300)
    with server.client() as client:
        assert_right(job, client.infer("lama", job.tensors).tensors["image"])
    assert {engine["device"].partition(":")[0] for engine in server.engines("lama")} == {
        device.partition(":")[0]
    }


def test_engine_that_changed_to_torchscript_stays_in_service(start, make_job, tmp_path):
    (folder := tmp_path / "altered").mkdir()
    standin.with_other_arithmetic(folder / "big-lama.pt")
    server = start("cpu", folder, folder)
    (before,) = server.engines("lama")
    with server.client() as client:
        for side in (384, 64):
            client.infer("lama", make_job(side, side).tensors)
    (after,) = server.engines("lama")
    assert (after["pid"], after["state"]) == (before["pid"], "ready")
    assert any("libtorch" in area.path for area in psutil.Process(after["pid"]).memory_maps())
    shutil.rmtree(folder)
