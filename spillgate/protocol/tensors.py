"""Between arrays and the wire's tensors: a segment for large ones where possible, else a frame."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from shm import SegmentError, Store
from spillgate.errors import Code, SpillgateError
from spillgate.protocol.wire import ITEM_SIZES, MAX_FRAME_BYTES, DType, Tensor
from spillgate.result import Array

# Below this, making and mapping a file costs more than copying through two sockets.
SEGMENT_BYTES = 64 << 10

Frame = Any  # anything with the buffer protocol

_NAMES = {np.dtype(name): cast(DType, name) for name in ITEM_SIZES}


def sendable(arrays: Mapping[str, Any]) -> dict[str, Array]:
    """`arrays` as numpy arrays of types that the wire has, or an error that says which is not."""
    checked = {}
    for name, value in arrays.items():
        array = np.asarray(value)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder())
        if array.dtype not in _NAMES:
            raise _invalid(name, f"has dtype {array.dtype}; the dtypes are {', '.join(ITEM_SIZES)}")
        if array.nbytes > MAX_FRAME_BYTES:
            raise _invalid(name, f"has {array.nbytes} bytes; the limit is {MAX_FRAME_BYTES}")
        checked[name] = array
    return checked


def pack(
    arrays: Mapping[str, Array], store: Store | None = None, prefix: str | None = None
) -> tuple[dict[str, Tensor], list[Frame]]:
    """Describe `sendable` arrays. Their segments are named `prefix` and a number."""
    tensors: dict[str, Tensor] = {}
    frames: list[Frame] = []
    for index, (name, array) in enumerate(arrays.items()):
        tensor = tensors[name] = Tensor(_NAMES[array.dtype], array.shape)
        if store and prefix and array.nbytes >= SEGMENT_BYTES:
            with suppress(OSError):  # no room, or the owner is gone: a frame still arrives
                store.write(f"{prefix}{index}", array)
                tensor.segment = f"{prefix}{index}"
                continue
        tensor.frame = len(frames)
        frames.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    return tensors, frames


def check(
    tensors: Mapping[str, Tensor], frames: Sequence[Frame], store: Store, prefix: str | None
) -> None:
    """Raise unless every tensor's bytes are there, and its segment's name starts with `prefix`."""
    for name, tensor in tensors.items():
        if tensor.segment is None:
            _frame_of(name, tensor, frames)
        elif prefix is None or not tensor.segment.startswith(prefix):
            raise _invalid(name, f"names the segment {tensor.segment[:80]!r}, not the sender's own")
        else:
            try:
                store.check(tensor.segment, tensor.nbytes)
            except SegmentError as error:
                raise _invalid(name, f"is unreadable: {error}") from None


def unpack(
    tensors: Mapping[str, Tensor],
    frames: Sequence[Frame],
    store: Store | None,
    *,
    writable: bool = False,
) -> dict[str, Array]:
    """The arrays, without copying. A segment that has been unlinked is `FileNotFoundError`."""
    arrays = {}
    for name, tensor in tensors.items():
        flat: Array
        if tensor.segment is None or store is None:
            flat = np.frombuffer(_frame_of(name, tensor, frames), tensor.dtype)
            if not flat.flags.aligned or (writable and not flat.flags.writeable):
                flat = flat.copy()
            flat.flags.writeable = writable
        else:
            flat = store.map(tensor.segment, tensor.nbytes, writable=writable).view(tensor.dtype)
        try:
            arrays[name] = flat.reshape(tensor.shape)
        except ValueError:  # no elements, but sides whose product overflows
            raise _invalid(name, f"has the impossible shape {tensor.shape}") from None
    return arrays


def unlink(tensors: Iterable[Tensor], store: Store | None) -> None:
    for tensor in tensors:
        if store and tensor.segment is not None:
            with suppress(SegmentError):
                store.unlink(tensor.segment)


def _frame_of(name: str, tensor: Tensor, frames: Sequence[Frame]) -> Frame:
    if tensor.frame is None or tensor.frame >= len(frames):
        raise _invalid(name, f"names frame {tensor.frame}, but {len(frames)} were sent")
    frame = frames[tensor.frame]
    if len(frame) != tensor.nbytes:
        raise _invalid(
            name,
            f"has {len(frame)} bytes, but {tensor.dtype} of shape {tensor.shape} "
            f"has {tensor.nbytes}",
        )
    return frame


def _invalid(name: str, fault: str) -> SpillgateError:
    return SpillgateError(Code.INVALID_REQUEST, f"tensor '{name}' {fault}")
