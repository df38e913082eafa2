"""Compilation of functions that only kernels call."""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable


def compile_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each kernel that calls it. It must not allocate arrays.

    It has no Python wrapper and no reference counting, which saves compile time and run time.
    Numba keys a kernel's cache on the kernel's own file: after editing a helper or a constant in
    another file, delete this package's `__pycache__`.
    """
    return register_jitable(error_model="numpy", _nrt=False)(function)
