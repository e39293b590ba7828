"""How much of a card the model asks for, and how vLLM is held to it."""

import json
import os

import pytest

from engines.model import Setup
from engines.vlm import DeepSeekOcr
from engines.vlm.claim import Claim, Limits
from engines.vlm.options import VlmOptions
from spillgate.host.machine import Gpu

GB = 1024
OTHER = {"template": "<image>{prompt}"}
# 28 layers of 4 heads of 128 make 56 KB a token.
DECODER = {
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "hidden_size": 3584,
}


@pytest.fixture
def setups(tmp_path):
    def setups(card_mb, **options):
        gpu = None if card_mb is None else Gpu(0, "card", card_mb, card_mb)
        model = DeepSeekOcr(Setup("x", "cuda:0", options=options, models_dir=tmp_path, gpu=gpu))
        assert model.gpu_memory_mb == model.gpu_setups()[0].memory_mb
        return model.gpu_setups()

    return setups


def figures(setups):
    return [(setup.memory_mb, setup.most_mb) for setup in setups]


def write_model(folder, weights_mb, **config):
    (folder / "config.json").write_text(json.dumps({"text_config": DECODER, **config}))
    (folder / "model.safetensors").touch()
    os.truncate(folder / "model.safetensors", weights_mb << 20)
    return {"model": str(folder), **OTHER}


@pytest.mark.parametrize(
    ("card_mb", "expected"),
    [
        (8 * GB, [(9095, 9095), (8583, 8583)]),  # neither fits
        (12 * GB, [(9095, 9216), (8583, 9216)]),
        (16 * GB, [(9095, 12288), (8583, 12288)]),
        (24 * GB, [(9095, 14439), (8583, 13927)]),
        (80 * GB, [(9095, 14439), (8583, 13927)]),
        (0, [(9095, 14439), (8583, 13927)]),
        (None, [(9095, 14439), (8583, 13927)]),
    ],
)
def test_it_asks_for_what_its_jobs_can_use_and_three_quarters_at_most(setups, card_mb, expected):
    assert figures(setups(card_mb)) == expected


def test_the_lean_setup_keeps_the_pools_own_arguments_and_agrees_with_its_figure(setups):
    best, lean = setups(12 * GB, engine_args={"seed": 1, "max_num_seqs": 4})
    assert (best.options, best.left_out) == ({}, None) and "CUDA graphs" in lean.left_out
    assert lean.options == {"engine_args": {"enforce_eager": True, "seed": 1, "max_num_seqs": 4}}
    assert figures(setups(12 * GB, **lean.options)) == figures([lean])


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"max_model_len": 4096}, 9095 - 240),
        ({"engine_args": {"dtype": "float32"}}, 700 + 512 + 2 * (6364 + 1024 + 495)),
        ({"engine_args": {"kv_cache_memory_bytes": 2 << 30}}, 8600 + 2048),
        ({"fixed_memory_mb": 5000}, 5000 + 495),
    ],
)
def test_the_figures_follow_the_options(setups, options, least):
    assert setups(24 * GB, **options)[0].memory_mb == least


def test_a_share_that_is_set_is_the_claim(setups):
    assert figures(setups(24 * GB, gpu_memory_utilization=0.75)) == [(18 * GB, 18 * GB)] * 2
    (lean,) = setups(12 * GB, gpu_memory_utilization=0.72)
    assert lean.memory_mb == 8847 and lean.left_out


def test_a_share_that_is_too_small_is_refused_with_one_that_is_enough():
    def obstacle(share):
        return Claim(None, VlmOptions(gpu_memory_utilization=share), 24 * GB).obstacle()

    assert "needs 8583" in obstacle(0.34) and obstacle(0.34).endswith("raise it to 0.35.")
    assert obstacle(0.35) is None


def test_another_model_is_sized_from_its_files(setups, tmp_path):
    least = 700 + 16000 + 4000 + 512 + 462
    most = least + 9 * 448 + 1024
    assert figures(setups(80 * GB, **write_model(tmp_path, 16000)))[0] == (least, most)
    halved = write_model(tmp_path, 32000, torch_dtype="float32")
    assert setups(80 * GB, **halved)[0].memory_mb == least

    partial = write_model(tmp_path, 100)
    index = {"metadata": {"total_size": 16000 << 20}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert setups(80 * GB, **partial)[0].memory_mb == least


@pytest.mark.parametrize("config", [None, "{}", "[", "[]", '{"num_attention_heads": null}'])
def test_a_model_of_unknown_size_takes_the_share_and_vllm_sizes_its_cache(setups, tmp_path, config):
    if config:
        (tmp_path / "config.json").write_text(config)
    assert figures(setups(8 * GB, model=str(tmp_path), **OTHER))[0] == (6 * GB, 6 * GB)
    limits = Claim(tmp_path, VlmOptions(**OTHER), 8 * GB).limits(6 * GB)
    assert limits.arguments == {"gpu_memory_utilization": 0.6646}


@pytest.mark.parametrize(
    ("claim_mb", "cache_mb"), [(9000, 495), (9095, 495), (9295, 595), (14439, 495 + 9 * 480)]
)
def test_a_claim_above_the_least_is_not_all_cache(claim_mb, cache_mb):
    limits = Claim(None, VlmOptions(), 80 * GB).limits(claim_mb)
    assert limits.arguments["kv_cache_memory_bytes"] == cache_mb << 20


def test_the_cache_is_sized_from_the_claim_and_the_cap_joins_the_users_settings(monkeypatch):
    monkeypatch.delenv("PYTORCH_CUDA_ALLOC_CONF", raising=False)
    monkeypatch.setenv("PYTORCH_ALLOC_CONF", "expandable_segments:True")
    assert Claim(None, VlmOptions(), 20000).limits(10700) == Limits(
        {"kv_cache_memory_bytes": 1298 << 20, "gpu_memory_utilization": 0.5},
        {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True,per_process_memory_fraction:0.5"},
    )


def test_on_a_card_of_unknown_size_the_cache_is_still_bounded_unless_a_share_is_set():
    limits = Claim(None, VlmOptions(), 0).limits(10700)
    assert limits == Limits({"kv_cache_memory_bytes": 1298 << 20, "gpu_memory_utilization": 0.01})
    assert Claim(None, VlmOptions(gpu_memory_utilization=0.5), 0).limits(10700) == Limits()
