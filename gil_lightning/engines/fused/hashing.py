"""The hash of models/draws.py, for one value and for a vector of steps."""

from typing import Any

from llvmlite import ir
from numba import types

from gil_lightning.engines.fused.kernel import EPOCH, FIRST, SEED, Group
from gil_lightning.engines.fused.simd import FLOATS, INTS, LANES, VECTOR, broadcast, inline, instruction
from gil_lightning.models.draws import FIRST_MULTIPLIER, GOLDEN, SECOND_MULTIPLIER


def _absorb(b: Any, key: Any, value: Any) -> Any:
    def constant(number: int) -> Any:
        return ir.Constant(key.type, [number] * LANES if key.type == INTS else number)

    x = b.add(b.xor(key, value), constant(GOLDEN))
    x = b.mul(b.xor(x, b.lshr(x, constant(16))), constant(FIRST_MULTIPLIER))
    x = b.mul(b.xor(x, b.lshr(x, constant(15))), constant(SECOND_MULTIPLIER))
    return b.xor(x, b.lshr(x, constant(16)))


absorb = instruction(types.uint32, types.uint32, types.uint32)(_absorb)


@inline
def site_key(group: Group, member: int, site: int) -> int:
    return absorb(absorb(absorb(absorb(0, group[SEED]), group[EPOCH]), group[FIRST] + member), site)


@instruction(VECTOR, types.uint32, types.int32)
def step_keys(b: Any, key: Any, first: Any) -> Any:
    """The keys of LANES steps from `first` on, as the bits of a vector."""
    steps = b.add(broadcast(b, first), ir.Constant(INTS, list(range(LANES))))
    return b.bitcast(_absorb(b, broadcast(b, key), steps), FLOATS)


@instruction(VECTOR, VECTOR, types.uint32)
def uniform(b: Any, keys: Any, unit: Any) -> Any:
    bits = _absorb(b, b.bitcast(keys, INTS), broadcast(b, unit))
    top = b.sitofp(b.lshr(bits, ir.Constant(INTS, [8] * LANES)), FLOATS)
    return b.fmul(top, ir.Constant(FLOATS, [2.0**-24] * LANES))
