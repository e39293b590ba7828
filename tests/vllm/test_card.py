"""Our arguments and environment, before vLLM's own checks and choices for scripted cards."""

import json
import os
import subprocess

import msgspec
import pytest

from engines.model import Setup
from engines.vlm import DeepSeekOcr
from spillgate.host.machine import Gpu
from tests.server import ROOT
from tests.standins import vllm, vllm_models

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

CARDS = {
    "T4": Gpu(0, "T4", 15000, 15360, (7, 5)),
    "RTX 3060": Gpu(0, "RTX 3060", 11900, 12288, (8, 6)),
    "H100 slice": Gpu(0, "H100", 19900, 19968, (9, 0), mig="MIG-0"),
    "B200": Gpu(0, "B200", 182000, 183359, (10, 0)),
    "RTX 5090": Gpu(0, "RTX 5090", 32000, 32607, (12, 0)),
}
# What vLLM does when it is not told otherwise.
UNTOLD = {
    "unset": ["VLLM_USE_V2_MODEL_RUNNER", "VLLM_USE_FLASHINFER_SAMPLER"],
    "arguments": {"moe_backend": "auto", "attention_backend": None, "gpu_memory_utilization": 0.75},
}


def case(folder, gpu, setup=0, most=False):
    """The card is full of neighbours, but for the engine's claim."""
    options = {"model": str(folder)}
    chosen = DeepSeekOcr(Setup("x", "cuda:0", options=options, gpu=gpu)).gpu_setups()[setup]
    claim = chosen.most_mb if most else chosen.memory_mb
    plan = {"id": "x", "model": "x", "class_path": "engines.vlm:DeepSeekOcr", "python": "python"}
    plan |= {"device": "cuda:0", "cache_dir": str(folder), "options": options | chosen.options}
    card = msgspec.to_builtins(gpu) | {"free_mb": claim}
    return {"plan": plan | {"gpu": card, "gpu_claim_mb": claim}}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = vllm_models.deepseek_folder(tmp_path_factory.mktemp("model"), **vllm_models.FULL_SIZE)
    cases = {name: case(folder, gpu) for name, gpu in CARDS.items()}
    cases["lean"] = case(folder, CARDS["RTX 3060"], setup=1)
    cases["most"] = case(folder, CARDS["RTX 5090"], most=True)
    cases["untold"] = case(folder, CARDS["B200"]) | UNTOLD
    cases["third slice"] = case(folder, Gpu(0, "H100", 19900, 19968, (9, 0), mig="MIG-2"))
    out = tmp_path_factory.mktemp("reports")
    subprocess.run(
        [vllm.python(), "-m", "tests.standins.vllm_card", out],
        input=json.dumps(cases).encode(),
        env=os.environ | {"PYTHONPATH": str(ROOT), "VLLM_CACHE_ROOT": str(out)},
        cwd=ROOT,
        check=True,
    )
    return {
        name: case | json.loads((out / f"{name}.json").read_text()) for name, case in cases.items()
    }


@pytest.mark.parametrize("name", [*CARDS, "lean", "most"])
def test_vllm_accepts_our_processor_and_chooses_nothing_that_needs_nvcc(reports, name):
    report = reports[name]
    assert report["triton"]
    assert (report["processors"], report["sampler"], report["experts"]) == (
        "V1",
        "native",
        "TRITON",
    )
    assert report["attention"] == ("TRITON_ATTN" if name in ("T4", "B200") else "FLASH_ATTN")
    assert report["dtype"] == ("torch.float16" if name == "T4" else "torch.bfloat16")


@pytest.mark.parametrize("name", [*CARDS, "lean", "most"])
def test_vllm_finds_its_room_within_the_claim(reports, name):
    report = reports[name]
    claim, card = report["plan"]["gpu_claim_mb"], report["plan"]["gpu"]["total_mb"]
    assert report["room"] in range(claim - 720, claim - 680)
    assert report["cache"] == (DeepSeekOcr.concurrency if name == "most" else 1)
    setting, share = report["allocator"].split(":")
    assert setting == "per_process_memory_fraction" and int(float(share) * card) == report["room"]
    assert report["graphs"] == (name != "lean")
    assert report["batch_tokens"] == 2048  # which the allowance for activations supposes


def test_the_checks_fail_when_vllm_is_left_to_choose(reports):
    report = reports["untold"]
    assert "NGramPerReqLogitsProcessor is not a subclass" in report["processors"]
    assert (report["sampler"], report["attention"]) == ("FlashInfer", "FLASHINFER")
    assert report["experts"].startswith("FLASHINFER")
    assert "Free memory on device" in report["room"]


def test_a_slice_that_vllm_takes_for_a_missing_card_is_explained(reports):
    assert "first slice" in reports["third slice"]["unavailable"]
