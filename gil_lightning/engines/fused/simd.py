"""A float32 vector type for Numba: 16 lanes with AVX-512, otherwise 8 (AVX2, or two NEON registers).

Memory is reached through plain float pointers, and every offset counts floats.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from gil_lightning.compile_cache import NUMBA

X86 = platform.machine().lower() in ("x86_64", "amd64")
AVX512 = "+avx512dq" in (get_host_cpu_features() if NUMBA.CPU_FEATURES is None else NUMBA.CPU_FEATURES)
LANES = 16 if AVX512 else 8
REGISTERS = 128  # how many vectors `registers()` holds

# Names for annotations only: Numba infers the real types.
Vector = Any
Pointer = Any

F32, I32 = ir.FloatType(), ir.IntType(32)
FLOATS, INTS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)
POINTER = types.CPointer(types.float32)

# No fastmath: it would assume that there is no NaN, and so hide divergence.
NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inline: Any = njit(forceinline=True, error_model="numpy", **NO_WRAPPERS)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"f32x{LANES}")


VECTOR = VectorType()


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def broadcast(b: Any, scalar: Any) -> Any:
    first = b.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, I32(0))
    return b.shuffle_vector(first, first, ir.Constant(INTS, None))


def instruction(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` callable from compiled code. A scalar may stand for a vector."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def convert(context: Any, b: Any, value: Any, given: Any, wanted: Any) -> Any:
            if wanted == VECTOR != given:
                return broadcast(b, context.cast(b, value, given, types.float32))
            return context.cast(b, value, given, wanted)

        def codegen(context: Any, b: Any, signature: Any, args: Any) -> Any:
            given = zip(cgutils.unpack_tuple(b, args[0]), signature.args[0], operands, strict=True)
            return emit(b, *(convert(context, b, *operand) for operand in given))

        def typer(_: Any, *args: Any) -> Any:
            return result(types.StarArgTuple.from_types(args)), codegen

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return decorate


def call(b: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), args)


def _slot(b: Any, pointer: Any, offset: Any) -> Any:
    return b.bitcast(b.gep(pointer, [offset]), FLOATS.as_pointer())


@instruction(POINTER, POINTER, types.intp)
def at(b: Any, pointer: Any, offset: Any) -> Any:
    return b.gep(pointer, [offset])


@instruction(VECTOR, POINTER, types.intp)
def load(b: Any, pointer: Any, offset: Any) -> Any:
    return b.load(_slot(b, pointer, offset), align=4, typ=FLOATS)


@instruction(types.void, POINTER, types.intp, VECTOR)
def store(b: Any, pointer: Any, offset: Any, value: Any) -> None:
    b.store(value, _slot(b, pointer, offset), align=4)


@instruction(VECTOR, POINTER, types.intp)
def get(b: Any, pointer: Any, index: Any) -> Any:
    """Like `load`, counting whole vectors."""
    return b.load(b.gep(b.bitcast(pointer, FLOATS.as_pointer()), [index]), align=4, typ=FLOATS)


@instruction(types.void, POINTER, types.intp, VECTOR)
def put(b: Any, pointer: Any, index: Any, value: Any) -> None:
    """Like `store`, counting whole vectors."""
    b.store(value, b.gep(b.bitcast(pointer, FLOATS.as_pointer()), [index]), align=4)


def _registers(_: Any) -> Any:
    """Vectors on the stack. Under constant loop bounds, LLVM keeps those in use in registers."""

    def codegen(context: Any, b: Any, signature: Any, args: Any) -> Any:
        with b.goto_entry_block():
            return b.bitcast(b.alloca(ir.ArrayType(FLOATS, REGISTERS)), F32.as_pointer())

    return POINTER(), codegen


registers: Any = intrinsic(_registers)


@instruction(types.intp, types.intp)
def rolled(b: Any, count: Any) -> Any:
    """Hides a constant loop count from LLVM, which would unroll the loop until it outgrew the code cache."""
    return b.asm(ir.FunctionType(count.type, [count.type]), "", "=r,0", [count], side_effect=False)


def _operator(name: str, *symbols: Any) -> None:
    op = instruction(VECTOR, VECTOR, VECTOR)(lambda b, x, y: getattr(b, name)(x, y))
    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(
            lambda x, y: (lambda x, y: op(x, y)) if VECTOR in (x, y) else None
        )


_operator("fadd", operator.add, operator.iadd)
_operator("fsub", operator.sub, operator.isub)
_operator("fmul", operator.mul, operator.imul)
_operator("fdiv", operator.truediv)


@instruction(VECTOR, VECTOR)
def splat(b: Any, x: Any) -> Any:
    return x


@instruction(VECTOR, VECTOR, VECTOR, VECTOR)
def fma(b: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z."""
    return call(b, f"llvm.fmuladd.v{LANES}f32", FLOATS, x, y, z)


@instruction(VECTOR, VECTOR, VECTOR, VECTOR, VECTOR)
def if_above(b: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where x > y."""
    return b.select(b.fcmp_ordered(">", x, y), then, otherwise)


@instruction(types.boolean, VECTOR, VECTOR)
def any_above(b: Any, x: Any, y: Any) -> Any:
    return call(b, f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), b.fcmp_ordered(">", x, y))


@instruction(VECTOR, VECTOR)
def sqrt(b: Any, x: Any) -> Any:
    return call(b, f"llvm.sqrt.v{LANES}f32", FLOATS, x)


@instruction(VECTOR, VECTOR)
def count_from(b: Any, first: Any) -> Any:
    """first, first + 1, ..."""
    return b.fadd(first, ir.Constant(FLOATS, [float(lane) for lane in range(LANES)]))


def _evens_and_odds(b: Any, x: Any, y: Any, stage: int) -> list[Any]:
    """Two stages pick lanes within fours, and the later ones pick whole fours: one cheap shuffle each."""
    if stage < 2:
        even = [four + lane for four in range(0, LANES, 4) for lane in (0, 2, LANES, LANES + 2)]
    else:
        even = [four + lane for four in range(0, 2 * LANES, 8) for lane in range(4)]
    odd = [lane + (1 if stage < 2 else 4) for lane in even]
    return [b.shuffle_vector(x, y, ir.Constant(INTS, picks)) for picks in (even, odd)]


def _square(b: Any, pointer: Any) -> list[Any]:
    return [b.load(_slot(b, pointer, I32(i * LANES)), align=4, typ=FLOATS) for i in range(LANES)]


@instruction(VECTOR, POINTER)
def sum_each(b: Any, pointer: Any) -> Any:
    """Lane i of the result is the sum of the i-th of LANES vectors."""
    vectors = _square(b, pointer)
    for stage in range(LANES.bit_length() - 1):
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [b.fadd(*_evens_and_odds(b, x, y, stage)) for x, y in pairs]
    return vectors[0]


@instruction(types.void, POINTER, POINTER)
def transpose(b: Any, source: Any, target: Any) -> None:
    """Of LANES vectors."""
    vectors = _square(b, source)
    for stage in range(LANES.bit_length() - 1):
        pairs = [_evens_and_odds(b, x, y, stage) for x, y in zip(vectors[::2], vectors[1::2], strict=True)]
        vectors = [even for even, _ in pairs] + [odd for _, odd in pairs]
    for i, vector in enumerate(vectors):
        b.store(vector, _slot(b, target, I32(i * LANES)), align=4)


# Minimax for 2**f on [0, 1], highest power first; the relative error is about 1e-7.
EXP2 = (1.8775767e-3, 8.9893397e-3, 5.5826318e-2, 2.4015361e-1, 6.9315308e-1, 9.9999994e-1)


@instruction(VECTOR, VECTOR)
def exp2(b: Any, x: Any) -> Any:
    def constant(value: float) -> Any:
        return ir.Constant(FLOATS, [float(value)] * LANES)

    def polynomial(f: Any) -> Any:
        p = constant(EXP2[0])
        for coefficient in EXP2[1:]:
            p = call(b, f"llvm.fmuladd.v{LANES}f32", FLOATS, p, f, constant(coefficient))
        return p

    if AVX512:  # one instruction takes x - floor(x), and one scales by 2**floor(x)
        unmasked = (x, ir.IntType(16)(-1), I32(4))
        fraction = call(b, "llvm.x86.avx512.mask.reduce.ps.512", FLOATS, x, I32(9), *unmasked)
        return call(b, "llvm.x86.avx512.mask.scalef.ps.512", FLOATS, polynomial(fraction), x, *unmasked)
    for relation, limit in ((">", constant(-126)), ("<", constant(126))):
        x = b.select(b.fcmp_ordered(relation, limit, x), limit, x)
    whole = call(b, f"llvm.floor.v{LANES}f32", FLOATS, x)
    exponent = b.bitcast(b.fadd(whole, constant(2**23 + 127)), INTS)  # now in the lowest bits
    power = b.bitcast(b.shl(exponent, ir.Constant(INTS, [23] * LANES)), FLOATS)
    return b.fmul(polynomial(b.fsub(x, whole)), power)


LOG2_E = 1.4426950408889634


@inline
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (exp2(x * -LOG2_E) + 1.0)


@inline
def tanh(x: Vector) -> Vector:
    return 1.0 - 2.0 / (exp2(x * (2 * LOG2_E)) + 1.0)


FLUSH_DENORMALS = 0x9FC0  # x86's default mode, with denormals read and written as zero


@instruction(types.int32, types.int32)
def swap_float_mode(b: Any, mode: Any) -> Any:
    """Sets x86's floating-point mode and returns the old one. Denormals can slow it a hundredfold."""
    if not X86:
        return mode
    old, new = cgutils.alloca_once(b, I32), cgutils.alloca_once_value(b, mode)
    call(b, "llvm.x86.sse.stmxcsr", ir.VoidType(), b.bitcast(old, cgutils.voidptr_t))
    call(b, "llvm.x86.sse.ldmxcsr", ir.VoidType(), b.bitcast(new, cgutils.voidptr_t))
    return b.load(old, typ=I32)
