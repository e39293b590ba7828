"""Which build each card and driver gets."""

import pytest
import torch

from spillgate.host import builds
from spillgate.host.machine import Gpu
from tests.docs.pages import rows, section


def gpu(capability, driver=580, total_mb=8000):
    return Gpu(0, "Card", total_mb, total_mb, capability, driver)


def cudas(*gpus):
    chosen = [builds.choose_for_all(runtime, gpus) for runtime in builds.BUILDS]
    return " ".join("{}.{}".format(*build.cuda) if build else "-" for build in chosen)


@pytest.mark.parametrize(
    ("capability", "driver", "expected"),  # torch, ONNX Runtime, Paddle, vLLM
    [
        ((8, 6), 580, "13.0 13.0 12.6 13.0"),
        ((7, 5), 580, "13.0 13.0 12.6 13.0"),
        ((8, 9), 535, "12.6 12.8 12.6 -"),
        ((8, 6), 470, "- - 11.8 -"),
        ((12, 0), 580, "13.0 13.0 12.9 13.0"),
        ((12, 0), 570, "12.9 12.8 12.9 -"),
        ((10, 0), 580, "13.0 12.8 12.9 13.0"),
        ((7, 0), 580, "12.6 12.8 12.6 -"),
        ((6, 0), 580, "12.6 12.8 - -"),
        ((5, 2), 580, "12.6 - - -"),
        ((3, 7), 470, "- - - -"),
        (None, None, "13.0 13.0 12.6 13.0"),
    ],
)
def test_build_follows_the_generation_and_the_driver(capability, driver, expected):
    card = gpu(capability, driver)
    assert cudas(card) == expected
    for runtime, listed in builds.BUILDS.items():
        for build in listed:
            assert (builds.mismatch(runtime, build.cuda, card) is None) == build.drives(card)


def test_unlike_cards_get_a_build_for_all_or_else_for_the_most_memory():
    assert cudas() == cudas(gpu((8, 6)))
    assert cudas(gpu((8, 6)), gpu((12, 0))) == "13.0 13.0 12.9 13.0"
    assert cudas(gpu((8, 6)), gpu((6, 1))) == "12.6 12.8 12.6 13.0"
    assert cudas(gpu((6, 1)), gpu((12, 0), total_mb=32_000)) == "13.0 12.8 12.9 13.0"
    assert cudas(gpu((7, 0), total_mb=32_000), gpu((12, 0))) == "12.6 12.8 12.6 13.0"


def test_unlisted_build_is_still_held_to_its_driver():
    assert "needs NVIDIA's driver 580" in builds.mismatch("torch", (13, 2), gpu((8, 6), 550))
    assert builds.mismatch("torch", (13, 2), gpu((8, 6))) is None


@pytest.mark.parametrize("build", builds.BUILDS["torch"])
def test_torchs_builds_are_as_torch_lists_them(build):
    listed = torch.cuda.PYTORCH_RELEASES_CODE_CC["{}.{}".format(*build.cuda)]["x86_64"]
    assert (divmod(min(listed), 10), max(listed) // 10) == (build.oldest, build.newest[0])


def test_the_manual_lists_every_build():
    table = [row[1:4] for row in rows(section("installing.md", "Builds"))[1:]]
    assert [(cuda, int(driver), cards.split()[0]) for cuda, driver, cards in table] == [
        ("{}.{}".format(*build.cuda), build.driver, "{}.{}".format(*build.oldest))
        for listed in builds.BUILDS.values()
        for build in listed
    ]
