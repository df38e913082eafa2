"""Compilation of functions that only kernels call, and a cache hint for them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from optmatch_ml.arrays import KERNEL_OPTIONS, Array

PREFETCH_DISTANCE = 12
"""How many rows ahead a kernel requests the state that it will need."""
CACHE_LINE_BYTES = 64
MAX_PREFETCH_BYTES = 192


def compile_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each kernel that calls it. It must not allocate arrays.

    It has no Python wrapper and no reference counting, which saves compile time and run time.
    Numba keys a kernel's cache on the kernel's own file: after editing a helper or a constant in
    another file, delete this package's `__pycache__`.
    """
    return register_jitable(_nrt=False, forceinline=True, **KERNEL_OPTIONS)(function)


def _type_prefetch(typing_context: Any, address: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer_type, flag_type = ir.IntType(8).as_pointer(), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer_type, *[flag_type] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer_type], function_type)
        flags = map(flag_type, (0, 3, 1))  # for reading, into every cache level, as data
        builder.call(function, [builder.inttoptr(arguments[0], pointer_type), *flags])

    return types.void(types.intp), generate_code


_prefetch_address: Any = intrinsic(_type_prefetch)


@compile_helper
def prefetch_entry(table: Array, indices: Array, position: int) -> None:
    """Start to load the entry of `table` that `indices` names `PREFETCH_DISTANCE` rows later.

    The state of many players exceeds the cache, and waiting for it costs more than the arithmetic.
    """
    index = indices[min(position + PREFETCH_DISTANCE, len(indices) - 1)]
    address = np.intp(table.ctypes.data) + index * table.strides[0]
    for offset in range(0, min(table.strides[0], MAX_PREFETCH_BYTES), CACHE_LINE_BYTES):
        _prefetch_address(address + offset)
    _prefetch_address(address + min(table.strides[0], MAX_PREFETCH_BYTES) - 1)
