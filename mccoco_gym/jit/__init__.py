"""Compiled code, which is written in three forms:

- `@compiled` functions: small helpers.
- `@record` NamedTuples: arrays and numbers, with ordinary methods that compiled code may call.
- `@Kernel` functions: the entries from Python, compiled for each combination of argument types.

This package's own code runs without Numba's reference counting, which makes rounds 3 to 7 times faster. It
therefore cannot allocate arrays, and its scratch space is a field of a record. A user's code may allocate,
and has its types, shapes and indices checked, as has everything that it calls.
"""

from mccoco_gym.jit.internals import call, expect_input, expect_output, hash32, member, view
from mccoco_gym.jit.kernels import Kernel, pointer
from mccoco_gym.jit.records import Scalar, compiled, fused, outlined, record, reordered, scalar, stack

__all__ = [
    *("Kernel", "Scalar", "call", "compiled", "expect_input", "expect_output", "fused", "hash32", "member"),
    *("outlined", "pointer", "record", "reordered", "scalar", "stack", "view"),
]
