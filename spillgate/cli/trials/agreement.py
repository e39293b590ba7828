"""Whether two runs of a job gave the same result, as far as rounding allows."""

import math
from typing import Any

import numpy as np

from spillgate.result import Array, Result

GREY_LEVELS = 2  # each of two paths may be one from the exact value, since a fill is truncated
WORST_PIXEL, MEAN_LEVELS = 8, 0.5  # a deep network magnifies rounding in a few places
RELATIVE = 0.01
DARKEST_PICTURE = 64


def difference(one: Result, other: Result) -> str | None:
    if one.tensors.keys() != other.tensors.keys():
        return f"one has the tensors {sorted(one.tensors)}, and the other {sorted(other.tensors)}"
    for name, array in one.tensors.items():
        if found := _of_arrays(array, other.tensors[name]):
            return f"{name} {found}"
    # A page's boxes may move by a pixel, and its text may not change.
    ours, theirs = (result.data.get("text", result.data) for result in (one, other))
    return None if _alike(ours, theirs) else f"{ours!r:.200} against {theirs!r:.200}"


def _of_arrays(one: Array, other: Array) -> str | None:
    if one.shape != other.shape:
        return f"has the shape {one.shape} in one, and {other.shape} in the other"
    gaps, largest = np.abs(one.astype(float) - other), float(np.abs(one).max(initial=0))
    gap = float(gaps.max(initial=0))
    if one.dtype.kind == "f":
        alike = gap <= RELATIVE * largest
    elif one.dtype == np.uint8 and largest >= DARKEST_PICTURE:
        alike = gap <= GREY_LEVELS or (gap <= WORST_PIXEL and bool(gaps.mean() <= MEAN_LEVELS))
    else:  # labels or a mask, of which a few may lie on a threshold
        alike = bool(np.count_nonzero(gaps) <= RELATIVE * gaps.size)
    return None if alike else f"differs by up to {gap:g}"


def _alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=RELATIVE, abs_tol=1e-4)
    return bool(one == other)
