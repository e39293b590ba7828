"""What the launcher finds on machines that the tests do not have."""

import psutil
import pytest

from spillgate.host import gpus, machine
from spillgate.host.machine import Gpu, Machine
from tests.cards import DESKTOP_MB, LOST, MISMATCH, NO_PERMISSION, NOT_SUPPORTED, card


@pytest.fixture
def find(show_cards):
    def with_cards(*cards, visible=None):
        show_cards(*cards, visible=visible)
        return Machine.detect().gpus

    return with_cards


def test_a_card_comes_with_its_generation_and_driver(find):
    assert find(card(8, "GTX 1080", (6, 1), "535.104.05")) == (
        Gpu(0, "GTX 1080", 8192 - DESKTOP_MB, 8192, (6, 1), 535),
    )


@pytest.mark.parametrize(
    ("visible", "indices"),
    [("", []), ("-1", []), ("1", [1]), ("1, 0", [0, 1]), ("GPU-1aa", [1]), ("MIG-0", [])],
)
def test_cuda_visible_devices_hides_cards(find, visible, indices):
    assert [gpu.index for gpu in find(card(8), card(8), visible=visible)] == indices


def test_one_cards_fault_hides_no_other(find):
    found = find(card(8, handle=LOST), card(8, memory=LOST), card(12))
    assert [(gpu.index, gpu.total_mb) for gpu in found] == [(1, 0), (2, 12288)]
    assert [load.index for load in gpus.gpu_loads()] == [2]
    assert [problem[:17] for problem in Machine.detect().problems] == ["GPU 0 is not used"]


def test_a_broken_driver_is_named_and_an_absent_one_is_not(find):
    assert find(card(8, init=MISMATCH)) == () and "driver fails" in Machine.detect().problems[0]
    assert find() == Machine.detect().problems == ()


def test_mig_slices_are_devices_and_whole_cards_keep_their_numbers(find):
    cards = card(80, slices=[None, 10, 40]), card(24)
    assert [(gpu.index, gpu.total_mb, gpu.mig) for gpu in find(*cards)] == [
        (0, 10240, "MIG-01cc-dd"),
        (1, 24576, None),
        (2, 40960, "MIG-02cc-dd"),
    ]
    assert [load.busy for load in gpus.gpu_loads()] == [0, 0.25, 0]
    assert [gpu.mig for gpu in find(*cards, visible="MIG-02cc-dd")] == ["MIG-02cc-dd"]
    assert [gpu.index for gpu in find(*cards, visible="0")] == [0, 2]


def test_a_slice_whose_memory_is_not_shown_has_that_of_its_profile(find):
    (found,) = find(card(80, slices=[10], memory=NO_PERMISSION))
    assert (found.free_mb, found.capability) == (9536, (8, 6))


def test_a_card_with_no_memory_of_its_own_has_the_machines(find):
    (found,) = find(card(0, "NVIDIA GB10", (12, 1), memory=NOT_SUPPORTED))
    assert found.shares_memory and found.total_mb == psutil.virtual_memory().total >> 20


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 1", "memory.max": 64 << 20}),
        (
            "4:memory:/a:b\n2:cpu,cpuacct:/docker/hidden\n0::/",
            {
                "memory/a:b/memory.limit_in_bytes": 64 << 20,
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "cpu/docker/cpu.cfs_quota_us": -1,
                "cpu/docker/cpu.cfs_period_us": 100000,
                "cpu/cpu.cfs_quota_us": 50000,
                "cpu/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_cgroups_limits_count(tmp_path, monkeypatch, membership, files):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    found = Machine.detect()
    assert (found.cores, found.memory_mb) == (1, 64)
