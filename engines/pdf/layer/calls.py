"""Calls to pdfium by the thousand: handles are plain numbers, and answers land in arrays.

A page has thousands of characters and objects. A Python object for each answer would cost
several times the call.
"""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from pypdfium2 import raw

from spillgate.result import Array


def address(handle: Any) -> int:
    return ctypes.cast(getattr(handle, "raw", handle), ctypes.c_void_p).value or 0


@cache
def bare(name: str) -> Callable[..., Any]:
    """One of pdfium's functions, with numbers in the place of pointers."""
    function = getattr(raw, name)
    takes = [ctypes.c_void_p if _is_pointer(kind) else kind for kind in function.argtypes]
    gives = ctypes.c_size_t if _is_pointer(function.restype) else function.restype
    return ctypes.PYFUNCTYPE(gives, *takes)(address(function))


def ask(name: str, *arguments: int | Sequence[int]) -> Array:
    """What a function returns for each item of the arguments that are sequences."""
    return np.fromiter(map(bare(name), *_columns(arguments)), np.int64)


def read(
    name: str, *arguments: int | Sequence[int], kind: Any = np.float32, fields: int = 1
) -> Array:
    """What a function writes through its last arguments, a row for each call; 0 where it fails.

    Each of those arguments points at one value, or at a structure with so many `fields`.
    """
    count = next(len(column) for column in arguments if not isinstance(column, int))
    pointers = len(getattr(raw, name).argtypes) - len(arguments)
    rows = np.zeros((count, pointers * fields), kind)
    start, step = rows.ctypes.data, rows.itemsize * rows.shape[1]
    offsets = range(0, step, step // pointers)
    ask(name, *arguments, *(range(start + at, start + count * step, step) for at in offsets))
    return np.nan_to_num(rows, posinf=0, neginf=0).astype(float)


def string(function: Callable[..., int], *arguments: Any, encoding: str = "utf-16-le") -> str:
    """From a function whose last arguments are a buffer and its length in bytes."""
    buffer = ctypes.create_string_buffer(size := function(*arguments, None, 0))
    pointer = ctypes.cast(buffer, function.argtypes[-2])  # type: ignore[attr-defined]
    function(*arguments, pointer, size)
    return buffer.raw.decode(encoding, "ignore").rstrip("\0")


def _columns(arguments: Iterable[int | Sequence[int]]) -> list[Iterable[int]]:
    return [repeat(column) if isinstance(column, int) else column for column in arguments]


def _is_pointer(kind: Any) -> bool:
    return hasattr(kind, "contents")
