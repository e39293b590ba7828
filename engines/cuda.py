"""What a CUDA error means. The runtimes share no exception types, only NVIDIA's wording."""

import re
from collections.abc import Iterator

from spillgate.errors import Code, SpillgateError

# cuDNN, cuBLAS and cuFFT allocate outside a runtime's own pool, and fail with a bare status.
_OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemory|ResourceExhausted|cudaErrorMemoryAllocation"
    r"|_ALLOC_FAILED|_ALLOCATION_FAILED|CUFFT_INTERNAL_ERROR|CUBLAS_STATUS_NOT_INITIALIZED"
    r"|failed to allocate memory|available memory of \d+ is smaller",  # ONNX Runtime's arena
    re.IGNORECASE,
)
# CUDA calls these sticky: every later call in the process fails too.
_DEAD_CONTEXT = re.compile(
    r"an illegal (memory access|instruction) was encountered|device-side assert triggered"
    r"|uncorrectable (ECC|NVLink) error|unspecified launch failure|the launch timed out"
    r"|CUDA.*(misaligned address|hardware stack error|invalid program counter|unknown error)"
    r"|cudaError(IllegalAddress|IllegalInstruction|LaunchFailure|ECCUncorrectable|Assert)"
)


def out_of_memory(error: BaseException) -> bool:
    """Whether an error on a card says that it was full, or that the engine's claim was."""
    if isinstance(error, SpillgateError):
        return error.code == Code.GPU_OUT_OF_MEMORY
    return not context_is_dead(error) and any(map(_OUT_OF_MEMORY.search, _texts(error)))


def context_is_dead(error: BaseException) -> bool:
    """A `SpillgateError` never says so: it may quote a caller."""
    return not isinstance(error, SpillgateError) and any(map(_DEAD_CONTEXT.search, _texts(error)))


def _texts(error: BaseException | None) -> Iterator[str]:
    while error:
        yield f"{type(error).__name__}: {error}"
        error = error.__cause__
