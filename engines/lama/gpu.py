"""What LaMa needs of a card, and whether the installed torch can drive it."""

import importlib.util
import math
import re
from collections.abc import Sequence

from engines.model import GpuSetup
from spillgate.host import builds
from spillgate.host.machine import Gpu

MAX_BATCH = 8
BATCH_MEGAPIXELS = 2.1  # eight of 512×512
USUAL_MEGAPIXELS = 1.64  # 1280×1280, the most that Resize sends by default

CONTEXT_MB = 600  # an estimate of what CUDA and its libraries hold outside torch's allocator
WEIGHTS_MB = 200
# For each megapixel: the tensors alive at a pass's peak, as torch's profiler counts them; and
# those with a quarter more, for cuDNN's workspaces and the gaps in torch's cache.
TENSORS_MB = 880
PASS_MB = 1100


def setup_for(max_megapixels: float) -> GpuSetup:
    least = min(max_megapixels, USUAL_MEGAPIXELS)
    most = max(max_megapixels, min(BATCH_MEGAPIXELS, MAX_BATCH * max_megapixels))
    return GpuSetup(_claim_for(least), most_mb=_claim_for(most))


def megapixels_in(claim_mb: int | None, mb_each: int) -> float:
    if claim_mb is None:
        return math.inf
    return max(claim_mb - CONTEXT_MB - WEIGHTS_MB, 1) / mb_each


def _claim_for(megapixels: float) -> int:
    return CONTEXT_MB + WEIGHTS_MB + math.ceil(PASS_MB * min(megapixels, 1e6))  # it may be inf


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def obstacle(gpu: Gpu | None) -> str | None:
    if cause := _wrong_build(gpu):
        return f"{cause}. {builds.remedy('torch', gpu, 'lama')}"
    import torch

    if not torch.cuda.is_available():
        return (
            "torch cannot open the card. Check that nvidia-smi works; if it does, restart the "
            "machine, or give the container the driver's `compute` capability."
        )
    return None


def _wrong_build(gpu: Gpu | None) -> str | None:
    if not has_torch():
        return "torch is not installed"
    try:
        import torch
    except (ImportError, OSError) as error:
        return f"torch cannot be imported ({error})"
    name = f"torch {torch.__version__}"
    if torch.version.cuda is None:
        return None if torch.cuda.is_available() else f"{name} is built without CUDA"
    driver = builds.DRIVERS.get(int(torch.version.cuda.partition(".")[0]), 0)
    if gpu and gpu.driver and gpu.driver < driver:
        return f"{name} needs NVIDIA's driver {driver}, and this is {gpu.driver}"
    # `is_available` is true of a card that has no kernels, and the first one launched fails.
    capability = gpu.capability if gpu else None
    if capability is None and torch.cuda.is_available():
        capability = torch.cuda.get_device_capability()
    if capability and not _has_kernels(torch.cuda.get_arch_list(), capability):
        return f"{name} has no kernels for the {gpu.name if gpu else 'card'}"
    return None


def _has_kernels(architectures: Sequence[str], capability: tuple[int, int]) -> bool:
    """Machine code (`sm_80`) runs on the rest of its generation, and PTX on any later card."""
    listed = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not listed or any(
        (int(major), int(minor)) <= capability
        and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in listed
    )
