"""Which build of each GPU runtime drives a card, by its generation and its driver."""

from dataclasses import dataclass
from typing import Literal

from spillgate.machine import Gpu

Runtime = Literal["torch", "onnxruntime", "paddle", "vllm"]

# The oldest driver for each major release of CUDA. It runs all of the minor releases too.
DRIVERS = {11: 450, 12: 525, 13: 580}


@dataclass(frozen=True)
class Build:
    cuda: tuple[int, int]
    oldest: tuple[int, int]  # the compute capabilities that it has kernels for
    newest: tuple[int, int] = (99, 0)

    @property
    def driver(self) -> int:
        return DRIVERS[self.cuda[0]]

    def knows(self, gpu: Gpu) -> bool:
        return gpu.capability is None or self.oldest <= gpu.capability <= self.newest

    def drives(self, gpu: Gpu) -> bool:
        return self.knows(gpu) and (gpu.driver is None or gpu.driver >= self.driver)


# The preferred build first.
BUILDS: dict[Runtime, list[Build]] = {
    "torch": [Build((13, 0), (7, 5)), Build((12, 6), (5, 0), (9, 0))],
    "onnxruntime": [Build((13, 0), (7, 5))],
    "paddle": [Build((12, 6), (6, 1), (9, 0)), Build((12, 9), (7, 5))],
    "vllm": [Build((13, 0), (7, 5))],
}


def choose(runtime: Runtime, gpu: Gpu) -> Build | None:
    return next((build for build in BUILDS[runtime] if build.drives(gpu)), None)


def mismatch(runtime: Runtime, cuda: tuple[int, int], gpu: Gpu | None) -> str | None:
    """Why the installed build, for this release of CUDA, cannot drive the card."""
    build = next((build for build in BUILDS[runtime] if build.cuda == cuda), None)
    if build is None or gpu is None or build.drives(gpu):
        return None
    name = f"{runtime}'s build for CUDA {cuda[0]}.{cuda[1]}"
    if not build.knows(gpu):
        return f"{name} has no kernels for the {gpu.name}"
    return f"{name} needs NVIDIA's driver {build.driver}, and this is {gpu.driver}"


def remedy(runtime: Runtime, gpu: Gpu | None, model: str) -> str:
    """What gets a built-in `model` a runtime that drives the card."""
    install = f"`make install-gpu GPU_MODELS={model}` in Spillgate's folder"
    if gpu is None or choose(runtime, gpu):
        return f"Run {install}."
    if drivers := [build.driver for build in BUILDS[runtime] if build.knows(gpu)]:
        return f"Update NVIDIA's driver to {min(drivers)} or later, then run {install}."
    return f"No build of {runtime} supports the {gpu.name}."
