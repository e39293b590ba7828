"""The cores, memory and GPUs that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import pynvml

CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Gpu:
    index: int  # as nvidia-smi counts
    name: str
    free_mb: int
    total_mb: int = 0
    capability: tuple[int, int] | None = None  # its generation, such as (8, 6)
    driver: int | None = None  # such as 580
    mig: str | None = None  # the UUID, if this is one slice of a card
    shares_memory: bool = False  # it has none of its own, and uses the machine's


@dataclass(frozen=True)
class GpuLoad:
    index: int
    busy: float  # the share of the last moment in which a kernel ran
    used: int  # bytes
    total: int


@dataclass(frozen=True)
class Machine:
    cores: int
    memory_mb: int
    gpus: tuple[Gpu, ...] = ()

    @classmethod
    def detect(cls) -> "Machine":
        return cls(usable_cores(), usable_memory() >> 20, visible_gpus())


def usable_cores() -> int:
    """The affinity mask, or the cgroup's quota if that is less."""
    quotas = [int(quota) / int(period) for quota, period in _cgroup_limits("cpu.max")]
    return max(1, math.ceil(min([len(os.sched_getaffinity(0)), *quotas])))


def usable_memory() -> int:
    limits = [int(limit) for (limit,) in _cgroup_limits("memory.max")]
    return min([psutil.virtual_memory().available, *limits])


def visible_gpus() -> tuple[Gpu, ...]:
    """The cards that NVML lists, less those that CUDA_VISIBLE_DEVICES hides."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    wanted = [part.strip() for part in (allowed or "").split(",") if part.strip()]
    gpus = []
    with suppress(pynvml.NVMLError):
        for index, card in enumerate(_cards()):
            uuid = pynvml.nvmlDeviceGetUUID(card)
            if allowed is None or any(w == str(index) or uuid.startswith(w) for w in wanted):
                free = pynvml.nvmlDeviceGetMemoryInfo(card).free
                gpus.append(Gpu(index, pynvml.nvmlDeviceGetName(card), free >> 20))
    return tuple(gpus)


def gpu_loads() -> list[GpuLoad]:
    loads = []
    for index, card in enumerate(_cards()):
        with suppress(pynvml.NVMLError):
            memory = pynvml.nvmlDeviceGetMemoryInfo(card)
            busy = pynvml.nvmlDeviceGetUtilizationRates(card).gpu / 100
            loads.append(GpuLoad(index, busy, memory.used, memory.total))
    return loads


@cache
def _cards() -> list[object]:
    with suppress(pynvml.NVMLError):  # no driver
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
    return []


def _cgroup_limits(name: str) -> Iterator[list[str]]:
    """The words of a limit's file, in this process's cgroup (v2) and in each one above it."""
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip().lstrip("/")
    for group in (Path(own), *Path(own).parents):
        with suppress(OSError):
            words = (CGROUPS / group / name).read_text().split()
            if words[0] != "max":
                yield words
