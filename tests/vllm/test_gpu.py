"""The computed figures, against a real card. The weights are random, so nothing is downloaded."""

import asyncio
import math

import numpy as np
import pytest

from engines.model import Setup
from engines.vlm import DeepSeekOcr
from spillgate.host.machine import visible_gpus
from tests.server import ROOT
from tests.standins import vllm_models

PYTHON = ROOT / ".venv-gpu/deepseek-ocr/bin/python"

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.slow,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(not visible_gpus(), reason="no GPU"),
    pytest.mark.skipif(not PYTHON.exists(), reason="`make install-gpu` has not installed vLLM"),
]


@pytest.mark.parametrize("setup", [0, 1], ids=["best", "lean"])
async def test_at_full_size_it_reads_a_burst_within_its_least_claim(serve_vllm, tmp_path, setup):
    gpu = visible_gpus()[0]
    options = {
        "model": str(vllm_models.deepseek_folder(tmp_path, **vllm_models.FULL_SIZE)),
        "known_answer": False,
        "max_tokens": 64,
        "engine_args": {"load_format": "dummy"},
    }
    chosen = DeepSeekOcr(Setup("x", "cuda:0", options=options, gpu=gpu)).gpu_setups()[setup]
    if gpu.free_mb < chosen.memory_mb + 1024:
        pytest.skip("the card has too little room")
    share = math.ceil(1000 * chosen.memory_mb / gpu.total_mb) / 1000
    options |= chosen.options | {"gpu_memory_utilization": share}
    six_tiles = np.full((1920, 1280, 3), 200, np.uint8)
    with serve_vllm(options, PYTHON, f"cuda:{gpu.index}") as server:
        async with server.async_client() as client:
            jobs = [client.ocr(six_tiles, model="deepseek-ocr") for _ in range(10)]
            pages = await asyncio.gather(*jobs)
        assert [page["width"] for page in pages] == [1280] * 10
        assert server.model("deepseek-ocr")["retried"] == 0
        taken = gpu.free_mb - visible_gpus()[0].free_mb
        assert gpu.shares_memory or 6000 < taken <= share * gpu.total_mb
