"""Array types, and the array operations that several models share."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Arrays = dict[str, Array]

# These two flags allow reciprocals and fused multiply-adds, and keep NaN and the order of sums.
KERNEL_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"arcp", "contract"}}


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` with Numba on its first call, and cache the machine code on disk."""
    import numba

    return cast("Function", numba.njit(cache=True, nogil=True, **KERNEL_OPTIONS)(function))


def grow_array(values: Array, length: int, fill_value: float = 0.0) -> Array:
    """Return `values`, extended with `fill_value` if its first axis is shorter than `length`."""
    if len(values) >= length:
        return values
    extension = np.full((length - len(values), *values.shape[1:]), fill_value, values.dtype)
    return np.concatenate([values, extension])


def compute_offsets(lengths: Array) -> Array:
    """Return the `len(lengths) + 1` boundaries of consecutive segments with these lengths."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `range(start, start + length)` for each pair."""
    offsets = compute_offsets(lengths)
    indices: Array = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return indices


def compute_sigmoid(logit: Array) -> Array:
    """Return the logistic function of `logit`, without overflow."""
    return cast("Array", 0.5 + 0.5 * np.tanh(0.5 * logit))


def split_by_cost(cost: Array, max_cost: int) -> list[slice]:
    """Return consecutive slices of the items, each with a total `cost` near `max_cost`."""
    starts = np.flatnonzero(np.diff(np.cumsum(cost) // max_cost, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(cost)])]


def sample_systematically(weight: Array, count: int, phase: float = 0.5) -> Array:
    """Return `count` sorted indices, at evenly spaced quantiles of the distribution `weight`."""
    cumulative = np.cumsum(weight)
    quantiles: Array = (np.arange(count) + phase) * (cumulative[-1] / count)
    return np.searchsorted(cumulative[:-1], quantiles)
