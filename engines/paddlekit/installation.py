"""Whether the GPU builds that are installed drive a card. Nothing here imports them."""

import re
from importlib import metadata
from pathlib import Path

from spillgate.host import builds
from spillgate.host.machine import Gpu

# Each GPU build's distribution, and the file in which it names its release of CUDA.
_BUILDS: dict[builds.Runtime, tuple[str, str]] = {
    "onnxruntime": ("onnxruntime-gpu", "onnxruntime/capi/build_and_package_info.py"),
    "paddle": ("paddlepaddle-gpu", "paddle/version/__init__.py"),
}


def fault(gpu: Gpu | None) -> str | None:
    """Why a GPU build that is installed cannot drive the card."""
    for runtime, (name, file) in _BUILDS.items():
        for distribution in metadata.distributions(name=name):
            path = Path(str(distribution.locate_file(file)))
            text = path.read_text() if path.exists() else ""
            cuda = re.search(r"""^cuda_version\s*=\s*['"](\d+)\.(\d+)""", text, re.MULTILINE)
            if not cuda:  # the two builds share one folder, and the later one wins
                return f"{name}'s files were removed, or overwritten by the build for CPUs"
            if cause := builds.mismatch(runtime, (int(cuda[1]), int(cuda[2])), gpu):
                return cause
    return None
