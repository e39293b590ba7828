"""The NVIDIA cards, as NVML describes them. Any one query may fail, and that hides no other."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import psutil
import pynvml

_REMEDY = "Check nvidia-smi. After an update of the driver, restart the machine."


@dataclass(frozen=True)
class Gpu:
    index: int  # as nvidia-smi counts; a card's further MIG slices come after the last card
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
    busy: float  # the share of the last moment in which a kernel ran; 0 for a MIG slice
    used: int  # bytes
    total: int


@dataclass(frozen=True)
class _Device:
    """A whole card, or a MIG slice of one."""

    index: int
    handle: object
    card: object
    card_index: int


def visible_gpus() -> tuple[Gpu, ...]:
    """The devices that NVML lists, less those that CUDA_VISIBLE_DEVICES hides."""
    return tuple(_describe(device) for device in _devices() if _is_visible(device))


def gpu_problems() -> tuple[str, ...]:
    """Why cards that this machine seems to have cannot be used."""
    try:
        pynvml.nvmlInit()
        cards = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            return ()
        return (f"No GPU is used, since NVIDIA's driver fails ({error}). {_REMEDY}",)
    found = {device.card_index for device in _devices()}
    return tuple(
        f"GPU {index} is not used, since it does not answer, or has MIG on and no slice. {_REMEDY}"
        for index in range(cards)
        if index not in found
    )


def gpu_loads() -> list[GpuLoad]:
    loads = []
    for device in _devices():
        if memory := _ask(pynvml.nvmlDeviceGetMemoryInfo, device.handle):
            rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, device.handle)
            busy = rates.gpu / 100 if rates else 0.0
            loads.append(GpuLoad(device.index, busy, memory.used, memory.total))
    return loads


def gpu_memory_by_pid() -> dict[int, int]:
    """The MB that each process holds. Empty under WSL, and a container's pids are the host's."""
    return {
        process.pid: process.usedGpuMemory >> 20
        for device in _devices()
        for process in _ask(pynvml.nvmlDeviceGetComputeRunningProcesses, device.handle) or ()
        if process.usedGpuMemory
    }


def _is_visible(device: _Device) -> bool:
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return True
    uuids = [_ask(pynvml.nvmlDeviceGetUUID, each) or "" for each in (device.handle, device.card)]
    return any(
        name == str(device.card_index) or any(uuid.startswith(name) for uuid in uuids)
        for name in filter(None, map(str.strip, allowed.split(",")))
    )


def _describe(device: _Device) -> Gpu:
    name = _ask(pynvml.nvmlDeviceGetName, device.handle) or "NVIDIA card"
    sliced, shared = device.handle is not device.card, False
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(device.handle)
        free, total = memory.free, memory.total
    except pynvml.NVMLError as error:
        if sliced:  # its profile has its size, rounded up, as in "MIG 1g.10gb"
            size = re.search(r"(\d+)gb", name)
            free = total = int(size[1]) * 10**9 if size else 0
        elif shared := error.value == pynvml.NVML_ERROR_NOT_SUPPORTED:  # as on a DGX Spark
            free, total = (host := psutil.virtual_memory()).available, host.total
        else:
            free = total = 0
    driver = _ask(pynvml.nvmlSystemGetDriverVersion)
    return Gpu(
        device.index,
        name,
        free >> 20,
        total >> 20,
        capability=_ask(pynvml.nvmlDeviceGetCudaComputeCapability, device.card),
        driver=int(driver.partition(".")[0]) if driver else None,
        mig=_ask(pynvml.nvmlDeviceGetUUID, device.handle) if sliced else None,
        shares_memory=shared,
    )


@cache
def _devices() -> list[_Device]:
    try:
        pynvml.nvmlInit()
        cards = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:  # no driver
        return []
    devices, further = [], count(cards)
    for index in range(cards):
        if (card := _ask(pynvml.nvmlDeviceGetHandleByIndex, index)) is not None:
            devices += [
                _Device(next(further) if n else index, handle, card, index)
                for n, handle in enumerate(_parts(card))
            ]
    return sorted(devices, key=lambda device: device.index)


def _parts(card: object) -> Iterator[object]:
    """With MIG on, CUDA computes on the card's slices, and never on the whole."""
    mode = _ask(pynvml.nvmlDeviceGetMigMode, card)
    if not mode or mode[0] != pynvml.NVML_DEVICE_MIG_ENABLE:
        yield card
        return
    for slot in range(_ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0):
        with suppress(pynvml.NVMLError):  # an empty slot, or another container's
            yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, slot)


def _ask(query: Callable[..., Any], *arguments: object) -> Any:
    with suppress(pynvml.NVMLError):
        return query(*arguments)
    return None
