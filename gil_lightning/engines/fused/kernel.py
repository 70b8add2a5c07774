"""Kernels: small compiled functions, specialised on their sizes and cached on disk.

A kernel is `run(p, group)`. `p` holds its pointers, and `group` describes the trajectories in hand.
It may capture integers only: Numba never finds a closure over a compiled function in its cache.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import cfunc, types

from gil_lightning.compile_cache import cached_by_source
from gil_lightning.engines.fused.simd import (
    FLUSH_DENORMALS,
    POINTER,
    inline,
    instruction,
    swap_float_mode,
)

# A group's fields. SIZE counts its blocks or rows; each member then has an offset into the data and a length.
SEED, EPOCH, FIRST, COUNT, STEPS, PAD, SIZE, MEMBERS = range(8)
# What the lanes of a vector run over.
BY_STEP, BY_FEATURE, BY_TRAJECTORY = range(3)
Group = Any
Pointers = Any
Run = Callable[[Pointers, Group], None]

POINTERS_A_CALL = 12
CALL = 1 + POINTERS_A_CALL  # a call is the kernel's address, then its pointers
INTEGERS = types.CPointer(types.int64)
SOURCES = (*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[2] / "models" / "draws.py")


def compiled(function: Callable[..., None], signature: Any) -> Any:
    with cached_by_source(SOURCES) as can_cache:
        return cfunc(signature, cache=can_cache, error_model="numpy")(function)


def kernel(specialise: Callable[..., Run]) -> Callable[..., Any]:
    @cache
    def get(*sizes: int) -> Any:
        run = specialise(*sizes)
        # Its own name gives it its own symbol and cache files, so that processes cannot mix them up.
        run.__qualname__ = "_".join([specialise.__name__, *(str(int(size)) for size in sizes)])
        return compiled(run, types.void(types.CPointer(POINTER), INTEGERS))

    return get


@instruction(INTEGERS, INTEGERS, types.intp)
def _row(b: Any, table: Any, offset: Any) -> Any:
    return b.gep(table, [offset])


@instruction(types.void, INTEGERS, INTEGERS)
def _invoke(b: Any, call: Any, group: Any) -> None:
    function = ir.FunctionType(ir.VoidType(), [call.type, group.type])
    b.call(b.inttoptr(b.load(call), function.as_pointer()), [b.gep(call, [ir.IntType(32)(1)]), group])


@inline
def _play(calls: Any, group: Group) -> None:
    """Makes each call of a table that ends with address zero."""
    offset = 0
    while calls[offset]:
        _invoke(_row(calls, offset), group)
        offset += CALL


def _train(
    before: Any, each: Any, after: Any, groups: Any, count: int, width: int, first: int, end: int, losses: Any
) -> None:
    mode = swap_float_mode(FLUSH_DENORMALS)
    for epoch in range(first, end):
        losses[0] = 0.0
        _play(before, groups)
        for index in range(count):
            groups[index * width + EPOCH] = epoch
            _play(each, _row(groups, index * width))
        _play(after, groups)
        losses[1 + epoch - first] = losses[0]
    swap_float_mode(mode)


@cache
def training_loop() -> Any:
    """Whole epochs in one call. The loss kernel adds to `losses[0]`; the epochs' totals follow it."""
    return compiled(_train, types.void(*[INTEGERS] * 4, *[types.int64] * 4, POINTER))
