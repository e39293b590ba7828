"""The most memory that an engine and its children have held."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from spillgate.host.gpus import gpu_loads, gpu_memory_by_pid

SAMPLE_SECONDS = 0.05


@dataclass
class Peaks:
    """In MB, for the largest engine."""

    host: int = 0
    gpu: int = 0  # 0 where the driver does not tell processes apart
    cards: int = 0  # all that their cards held, for whichever process


@contextmanager
def watching(pids: list[int], cards: set[int]) -> Iterator[Peaks]:
    """The kernel keeps the host's peak since the start. A card's is sampled during the block."""
    peaks, done = Peaks(), threading.Event()
    families = [_family(pid) for pid in pids]

    def sample() -> None:
        while cards and not done.wait(SAMPLE_SECONDS):
            held = gpu_memory_by_pid()
            peaks.gpu = max([peaks.gpu, *(sum(held.get(p, 0) for p in f) for f in families)])
            used = [load.used >> 20 for load in gpu_loads() if load.index in cards]
            peaks.cards = max([peaks.cards, *used])

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield peaks
    finally:
        done.set()
        sampler.join()
    peaks.host = max((sum(map(_resident_peak_mb, family)) for family in families), default=0)


def _family(pid: int) -> list[int]:
    with suppress(psutil.Error):
        return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    return []


def _resident_peak_mb(pid: int) -> int:
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_bytes()):
            return int(found[1]) >> 10
    return 0
