"""Batches through torch, on a CPU or a CUDA device.

On a GPU, two threads call `fill` at once. Each has a lane of its own: a stream, and pinned
memory to copy from and to. They take turns to compute, so one batch crosses the bus, as uint8,
while the other keeps the card busy, and only one batch's activations exist at a time.
"""

import math
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from engines import cuda
from engines.lama import gpu
from engines.lama.backend import NotFinite
from engines.lama.canvas import canvas, padded_size
from engines.lama.checkpoint import damaged
from engines.lama.generator import Generator
from engines.lama.network import Network
from engines.model import Job, check_any
from spillgate.errors import Code, SpillgateError
from spillgate.result import Array

Forward = Callable[[Tensor, Tensor, Callable[[], None]], Tensor]

_STEPS_AHEAD = 3  # queued on the GPU: enough to keep it busy, few enough for a prompt cancel


class _Stream:
    """A CUDA stream. On a CPU, where work is done once it is asked for, it does nothing."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._steps: deque[torch.cuda.Event] = deque()

    @contextmanager
    def use(self) -> Iterator[None]:
        """Queue the block's work here, and finish it, so that any stream may use its tensors."""
        if self._stream is None:
            yield
            return
        with torch.cuda.device(self._stream.device), torch.cuda.stream(self._stream):
            try:
                yield
            finally:
                self.wait()

    def wait(self, ahead: int = 0) -> None:
        """Mark the end of a step, and sleep until the device is at most `ahead` steps behind."""
        if self._stream is not None:
            step = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
            step.record(self._stream)
            self._steps.append(step)
            while len(self._steps) > ahead:
                self._steps.popleft().synchronize()


class _Lane(threading.local):
    def __init__(self, device: torch.device) -> None:
        self.stream = _Stream(device)
        self._pinned = device.type == "cuda"
        self._staging = torch.empty(0, dtype=torch.uint8)

    def staging(self, *shape: int) -> Tensor:
        """Host memory, which is reused because pinning it is slow and stalls the device."""
        size = math.prod(shape)
        if size > len(self._staging):
            rounded = 1 << (size - 1).bit_length()
            self._staging = torch.empty(rounded, dtype=torch.uint8, pin_memory=self._pinned)
        return self._staging[:size].view(shape)


class Batches:
    def __init__(
        self, path: Path, network: Network | None, device: str, claim_mb: int | None = None
    ) -> None:
        """Run our generator on `network`, or without one, the TorchScript at `path`."""
        self._device = torch.device(device)
        if self._device.type == "cuda":
            # TF32 keeps 10 bits, and cuDNN chooses whether to use it by the size of the batch.
            torch.backends.cudnn.allow_tf32 = False
            # Benchmarking costs seconds for each new shape, and most requests bring one.
            torch.backends.cudnn.benchmark = False
            # Each shape adds FFT plans, which hold memory on the card; the default keeps 4096.
            torch.backends.cuda.cufft_plan_cache[self._device].max_size = 64
            if claim_mb is not None:
                _cap(self._device, claim_mb)
        forward = Generator(network, self._device) if network else _Script(path, self._device)
        self._forward: Forward = forward
        self.name = "the torch generator" if network else "TorchScript"
        self.device = str(forward.device)
        # Nothing is known of the appetite of another network, so only the cap stops that.
        self._most_megapixels = gpu.megapixels_in(claim_mb, gpu.TENSORS_MB) if network else math.inf
        self._lane = _Lane(self._device)
        self._turn = threading.Lock()
        # torch caches freed memory by stream: computing on both lanes would hold twice as much.
        self._compute_stream = _Stream(self._device)
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)  # our streams do not wait for the default stream

    def fill(self, jobs: Sequence[Job], strict: bool = False) -> list[Array]:
        height, width = jobs[0].tensors["mask"].shape
        megapixels = len(jobs) * math.prod(padded_size(height, width)) / 1e6
        if megapixels > self._most_megapixels:
            raise self._no_room(jobs)
        give_back = megapixels > gpu.BATCH_MEGAPIXELS  # or torch would keep it all for good
        try:
            with torch.inference_mode():
                return self._fill(jobs, strict)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # the last hold on the activations
            if not cuda.out_of_memory(error):
                raise
            give_back = True
            raise self._no_room(jobs) from error
        finally:
            if give_back:
                torch.cuda.empty_cache()

    def _no_room(self, jobs: Sequence[Job]) -> SpillgateError:
        height, width = jobs[0].tensors["mask"].shape
        return SpillgateError(
            Code.GPU_OUT_OF_MEMORY,
            f"{self._device} has too little free memory for {len(jobs)} of {width}x{height}",
        )

    def _fill(self, jobs: Sequence[Job], strict: bool) -> list[Array]:
        def between() -> None:
            self._compute_stream.wait(_STEPS_AHEAD)
            check_any(jobs)
            torch.set_num_threads(max(job.threads for job in jobs))

        lane = self._lane
        height, width = jobs[0].tensors["mask"].shape
        staged = lane.staging(len(jobs), *padded_size(height, width), 4)
        np.stack([canvas(job) for job in jobs], out=staged.numpy())
        with lane.stream.use():
            pixels = staged.to(self._device, non_blocking=True)
        with self._turn, self._compute_stream.use():
            between()
            filled, finite = self._compute(pixels, between)
            filled = filled[:, :height, :width].contiguous()
        with lane.stream.use():
            if strict and not finite.item():
                raise NotFinite
            staged = lane.staging(*filled.shape).copy_(filled, non_blocking=True)
        return [image.copy() for image in staged.numpy()]

    def _compute(self, pixels: Tensor, between: Callable[[], None]) -> tuple[Tensor, Tensor]:
        """The images, and whether they were finite as floats."""
        planes = pixels.permute(0, 3, 1, 2).contiguous() / 255
        hole = planes[:, 3:] > 0
        fill = self._forward(planes[:, :3].contiguous(), hole.float(), between)
        finite = (fill.isfinite() | ~hole).all()
        fill = (fill * 255).clamp_(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
        return torch.where(pixels[..., 3:] > 0, fill, pixels[..., :3]), finite


def _cap(device: torch.device, claim_mb: int) -> None:
    """Past this, torch's allocator frees its cache and then fails, though the card has room."""
    total_mb = torch.cuda.get_device_properties(device).total_memory / 2**20
    share = (claim_mb - gpu.CONTEXT_MB) / total_mb
    torch.cuda.set_per_process_memory_fraction(min(max(share, 0.0), 1.0), device)


class _Script:
    def __init__(self, path: Path, device: torch.device) -> None:
        try:
            self._module = torch.jit.load(path, map_location=device).eval()  # type: ignore[no-untyped-call]
        except (RuntimeError, ValueError) as error:
            if cuda.out_of_memory(error) or cuda.context_is_dead(error):
                raise
            raise damaged(path, error) from error
        self.device = next((weight.device for weight in self._module.state_dict().values()), device)

    def __call__(self, image: Tensor, mask: Tensor, between: Callable[[], None]) -> Tensor:
        # The optimising executor would profile and compile again for each new shape.
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            filled: Tensor = self._module(image, mask)
        return filled
