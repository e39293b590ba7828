"""Which build of each GPU runtime drives a card, by its generation and its driver."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spillgate.host.machine import Gpu

Runtime = Literal["torch", "onnxruntime", "paddle", "vllm"]

# The oldest driver for each major release of CUDA. It runs all of the minor releases too.
DRIVERS = {11: 450, 12: 525, 13: 580}


@dataclass(frozen=True)
class Build:
    cuda: tuple[int, int]
    oldest: tuple[int, int]  # the compute capabilities that it has kernels for
    newest: tuple[int, int] = (12, 9)
    lacks: tuple[int, ...] = ()  # whole generations between those, by their major numbers

    @property
    def driver(self) -> int:
        return DRIVERS[self.cuda[0]]

    def knows(self, gpu: Gpu) -> bool:
        if gpu.capability is None:
            return True
        return self.oldest <= gpu.capability <= self.newest and gpu.capability[0] not in self.lacks

    def drives(self, gpu: Gpu) -> bool:
        return self.knows(gpu) and (gpu.driver is None or gpu.driver >= self.driver)


# For the releases in constraints.txt, the preferred first. docs/installing.md has the sources.
BUILDS: dict[Runtime, list[Build]] = {
    "torch": [Build((13, 0), (7, 5)), Build((12, 6), (5, 0), (9, 0)), Build((12, 9), (7, 5))],
    "onnxruntime": [
        Build((13, 0), (7, 5), lacks=(10, 11)),
        Build((12, 8), (6, 0)),  # an older release; past 9.0, the driver compiles its PTX
    ],
    "paddle": [
        Build((12, 6), (6, 1), (9, 0)),
        Build((12, 9), (7, 5)),
        Build((11, 8), (6, 1), (8, 9)),
        Build((13, 0), (7, 5)),  # never chosen, but it may be what is installed
    ],
    "vllm": [Build((13, 0), (7, 5))],
}


def choose(runtime: Runtime, gpu: Gpu) -> Build | None:
    return choose_for_all(runtime, [gpu])


def choose_for_all(runtime: Runtime, gpus: Sequence[Gpu]) -> Build | None:
    """The build that drives the most of these cards' memory; with no card, the preferred one."""

    def driven_mb(build: Build) -> int:
        return sum(gpu.total_mb or 1 for gpu in gpus if build.drives(gpu))

    best = max(BUILDS[runtime], key=driven_mb)
    return best if driven_mb(best) or not gpus else None


def mismatch(runtime: Runtime, cuda: tuple[int, int], gpu: Gpu | None) -> str | None:
    """Why the installed build, for this release of CUDA, cannot drive the card."""
    if gpu is None:
        return None
    name = f"{runtime}'s build for CUDA {cuda[0]}.{cuda[1]}"
    if any(build.cuda == cuda and not build.knows(gpu) for build in BUILDS[runtime]):
        return f"{name} has no kernels for the {gpu.name}"
    if gpu.driver and gpu.driver < (driver := DRIVERS.get(cuda[0], 0)):
        return f"{name} needs NVIDIA's driver {driver}, and this is {gpu.driver}"
    return None


def remedy(runtime: Runtime, gpu: Gpu | None, model: str) -> str:
    """What gets a built-in `model` a runtime that drives the card."""
    install = f"`make install-gpu GPU_MODELS={model}` in Spillgate's folder"
    if gpu is None or choose(runtime, gpu):
        return f"Run {install}."
    if drivers := [build.driver for build in BUILDS[runtime] if build.knows(gpu)]:
        return f"Update NVIDIA's driver to {min(drivers)} or later, then run {install}."
    return f"No build of {runtime} supports the {gpu.name}."
