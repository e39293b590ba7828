"""Scripted NVIDIA cards: NVML's answers, for this process or for a whole stack.

`Nvml([card(8)])` stands in for the module `pynvml`. `environment(folder, card(8))` gives the
variables under which child processes import it under that name.
"""

import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND, NO_LIBRARY, LOST, MISMATCH = 3, 4, 6, 12, 15, 18
DESKTOP_MB = 350  # what the driver and a desktop hold of an idle card


def card(gb, name=None, capability=(8, 6), driver="580.95.05", slices=None, **faults):
    """`slices` has the GB in each MIG slot, or None. `init`, `handle` or `memory` fail."""
    name = name or f"NVIDIA Scripted {gb}GB"
    return locals()


class NVMLError(Exception):
    def __init__(self, value):
        self.value = value


class Nvml:
    NVMLError = NVMLError
    NVML_ERROR_NOT_SUPPORTED = NOT_SUPPORTED
    NVML_ERROR_LIBRARY_NOT_FOUND = NO_LIBRARY
    NVML_DEVICE_MIG_ENABLE = 1

    def __init__(self, cards):
        self.cards = [SimpleNamespace(**card, uuid=f"GPU-{n}aa-bb") for n, card in enumerate(cards)]

    def nvmlInit(self):
        if code := self.cards[0].faults.get("init") if self.cards else NO_LIBRARY:
            raise NVMLError(code)

    def nvmlSystemGetDriverVersion(self):
        return self.cards[0].driver

    def nvmlDeviceGetCount(self):
        return len(self.cards)

    def nvmlDeviceGetHandleByIndex(self, index):
        if code := self.cards[index].faults.get("handle"):
            raise NVMLError(code)
        return self.cards[index]

    def nvmlDeviceGetName(self, device):
        return device.name

    def nvmlDeviceGetUUID(self, device):
        return device.uuid

    def nvmlDeviceGetCudaComputeCapability(self, device):
        return tuple(device.capability)

    def nvmlDeviceGetMemoryInfo(self, device):
        if code := NO_PERMISSION if device.slices else device.faults.get("memory"):
            raise NVMLError(code)
        total, used = device.gb << 30, DESKTOP_MB << 20
        return SimpleNamespace(total=total, used=used, free=total - used)

    def nvmlDeviceGetUtilizationRates(self, device):
        if device.uuid.startswith("MIG"):
            raise NVMLError(NOT_SUPPORTED)
        return SimpleNamespace(gpu=25)

    def nvmlDeviceGetComputeRunningProcesses(self, device):
        return []

    def nvmlDeviceGetMigMode(self, device):
        if device.slices is None:
            raise NVMLError(NOT_SUPPORTED)
        return [1, 1]

    def nvmlDeviceGetMaxMigDeviceCount(self, device):
        return len(device.slices)

    def nvmlDeviceGetMigDeviceHandleByIndex(self, device, slot):
        if not (gb := device.slices[slot]):
            raise NVMLError(NOT_FOUND)
        part = card(gb, f"{device.name} MIG 1g.{gb}gb", **device.faults)
        return SimpleNamespace(**part, uuid=f"MIG-{device.uuid[4]}{slot}cc-dd")


def environment(folder, *cards):
    # A new folder each time: Python would take its cached bytecode for a file of the same size
    # that was written in the same second.
    folder = Path(tempfile.mkdtemp(prefix="nvml", dir=folder))
    become = f"\nimport sys\nsys.modules[__name__] = Nvml({cards!r})\n"
    (folder / "pynvml.py").write_text(Path(__file__).read_text() + become)
    paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(paths)}
