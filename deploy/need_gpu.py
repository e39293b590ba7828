"""The first step of `make test-gpu`: fail where its tests would skip, and so seem to pass."""

import sys

from engines.lama.gpu import obstacle
from spillgate.host.machine import visible_gpus

if __name__ == "__main__":
    if not (gpus := visible_gpus()):
        sys.exit("These tests need an NVIDIA card, and none is visible. Check nvidia-smi.")
    if problem := obstacle(gpus[0]):
        sys.exit(f"These tests would skip, because in {sys.prefix} {problem}")
