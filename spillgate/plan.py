"""What the launcher decided. It writes this file; the broker and the engines read it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from spillgate.machine import Gpu
from spillgate.wire import Tier


class EnginePlan(Struct, kw_only=True):
    """All that one engine process needs to know. None leaves a value to the model's class."""

    id: str
    model: str
    class_path: str
    python: str
    device: str = "cpu"
    tier: Tier = "primary"
    cores: int = 1
    options: dict[str, Any] = {}
    models_dir: str | None = None
    cache_dir: str
    concurrency: int | None = None
    max_batch: int | None = None
    max_batch_cost: float | None = None
    batch_delay_us: int | None = None
    max_memory_mb: int | None = None
    grace_seconds: float = 30
    log_level: str = "info"
    gpu: Gpu | None = None
    gpu_claim_mb: int | None = None


class GpuSetup(Struct, frozen=True):
    """One way in which a model can run on a card. Its figures include CUDA's own context."""

    memory_mb: int  # the least in which it does usual work
    options: dict[str, Any] = {}  # these go over the pool's own
    most_mb: int = 0  # what it can put to use, if the other models leave that much
    left_out: str | None = None  # what it lacks, against the model's best set-up


class Description(Struct):
    """A model's answer to `python -m engines describe`."""

    problem: str | None = None
    memory_mb: int = 0
    gpu_memory_mb: int = 0
    can_use_gpu: bool = False
    overflow_options: dict[str, Any] = {}
    overflow_memory_mb: int = 0


class ModelPlan(Struct):
    engines: list[EnginePlan]
    stage: Literal["fetching", "launched", "unavailable"] = "fetching"
    problem: str | None = None
    warning: str | None = None


class Plan(Struct):
    stack: str  # so that the plan of an earlier run is never taken for this one's
    models: dict[str, ModelPlan]
    inpaint_model: str | None
    stand_in: str | None = None  # why `cv2` serves in LaMa's place

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)))
        draft.replace(path)

    @classmethod
    def read(cls, path: Path) -> "Plan":
        return msgspec.json.decode(path.read_bytes(), type=cls)


class PlanFile:
    """This stack's plan, read again only when the launcher has changed it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stack = this_stack()
        self._version: tuple[int, int] | None = None
        self._plan: Plan | None = None

    def current(self) -> Plan | None:
        with suppress(OSError, msgspec.DecodeError):  # not written yet, or another release's
            status = self._path.stat()
            if (version := (status.st_size, status.st_mtime_ns)) != self._version:
                self._version = version
                if (plan := Plan.read(self._path)).stack == self._stack:
                    self._plan = plan
        return self._plan


def this_stack() -> str:
    """Names the supervisord that started this process."""
    return _stack_of(os.getppid())


def running_stack(plan: Path) -> str | None:
    """The stack that wrote this plan, if its supervisord still lives."""
    with suppress(OSError, msgspec.DecodeError):
        stack = Plan.read(plan).stack
        if _stack_of(int(stack.partition(":")[0])) == stack:
            return stack
    return None


def _stack_of(pid: int) -> str:
    # A pid alone repeats, above all in containers; with its start time it does not.
    status = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return "" if status[0] == b"Z" else f"{pid}:{int(status[19])}"
