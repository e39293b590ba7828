"""The death of vLLM's core, as a caller sees it through the real stack."""

from pathlib import Path

import numpy as np
import pytest

from engines.vlm.pictures import PHRASE
from spillgate import Code, SpillgateError
from tests.server import Server, wait_until

IMAGE = np.zeros((8, 8, 3), np.uint8)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mortal")
    (folder / "stillborn").write_text("oom")
    mortal = {"class": f"{Path(__file__).parent}/mortal.py:Mortal", "engines": 1}
    pools = {name: mortal | {"options": {"model": folder / name}} for name in ("vlm", "stillborn")}
    server = Server(folder, {"models": list(pools), "pools": pools}).launch()
    try:
        wait_until(lambda: server.answers("/health") and server.engines("vlm"), 120)
        yield server
    finally:
        server.discard()


def pid(server):
    (engine,) = server.engines("vlm")
    return engine["state"] == "ready" and engine["pid"]


def failure(server, model="vlm", **params):
    with server.client() as client, pytest.raises(SpillgateError) as caught:
        client.ocr(IMAGE, params, model=model)
    return caught.value


def test_a_failure_that_the_core_outlives_is_the_jobs_alone(server):
    before = wait_until(lambda: pid(server))
    assert failure(server, custom_prompt="fail").code == Code.INTERNAL_SERVER_ERROR
    assert pid(server) == before


def test_a_job_runs_again_on_a_new_engine(server):
    before = wait_until(lambda: pid(server))
    (server.folder / "vlm").write_text("crash")
    with server.client() as client:
        page = client.ocr(IMAGE, model="vlm")
    assert (page["text"], page["model"]) == (PHRASE, "vlm") and pid(server) != before
    assert "RuntimeError: a kernel failed" in server.log


def test_a_lone_job_that_exhausts_the_gpu_is_told_so_and_the_engine_restarts(server):
    before = wait_until(lambda: pid(server))
    assert failure(server, custom_prompt="oom").code == Code.GPU_OUT_OF_MEMORY
    wait_until(lambda: pid(server) not in (False, before))


def test_a_death_in_the_warm_up_is_reported_with_its_cause(server):
    error = failure(server, "stillborn")
    assert error.code == Code.MODEL_UNAVAILABLE
    assert "CUDA out of memory" in error.message and "gpu_memory_utilization" in error.message
