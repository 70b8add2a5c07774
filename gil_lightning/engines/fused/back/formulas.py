"""Elementwise functions of vectors, each good to a few units in float32's last place, or to 2e-7."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from gil_lightning.engines.fused.back.code import FLOATS, INTS, Vec
from gil_lightning.engines.fused.back.machine import AVX512
from gil_lightning.models.draws import FIRST_MULTIPLIER, GOLDEN, SECOND_MULTIPLIER

LOG2_E = 1 / math.log(2)
EXP2 = (1.8775767e-3, 8.9893397e-3, 5.5826318e-2, 2.4015361e-1, 6.9315308e-1, 1.0)  # minimax on [0, 1]
ERF = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0)  # Abramowitz and Stegun, 7.1.26
# Giles, "Approximating the erfinv function", 2011.
ERFINV_MIDDLE = [2.81022636e-8, 3.43273939e-7, -3.5233877e-6, -4.39150654e-6, 2.1858087e-4]
ERFINV_MIDDLE += [-1.25372503e-3, -4.17768164e-3, 0.246640727, 1.50140941]
ERFINV_TAILS = [-2.00214257e-4, 1.00950558e-4, 1.34934322e-3, -3.67342844e-3, 5.73950773e-3]
ERFINV_TAILS += [-7.6224613e-3, 9.43887047e-3, 1.00167406, 2.83297682]
PI = (3.140625, 9.67502593994140625e-4, 1.509957990978376432e-7)  # in parts, whose multiples are exact


def dot(xs: list[Vec], ys: list[Vec], start: Vec | None = None) -> Vec:
    for x, y in zip(xs, ys, strict=True):
        start = x * y if start is None else x.fma(y, start)
    assert start is not None
    return start


def _polynomial(x: Vec, terms: Sequence[float]) -> Vec:
    """The polynomial with those coefficients, the highest power's first."""
    result = x.code.vec(terms[0])
    for term in terms[1:]:
        result = result.fma(x, term)
    return result


def _to_float(x: Vec, ints: str) -> Vec:
    return Vec(x.code, x.code.pure(f"sitofp {INTS} {ints} to {FLOATS}"))


def to_ints(x: Vec) -> str:
    return x.code.pure(f"fptosi {FLOATS} {x} to {INTS}")


def exp2(x: Vec) -> Vec:
    code = x.code
    if AVX512:  # one instruction takes x - floor(x), and one scales by 2**floor(x)
        own, rest = f"{FLOATS} {x}", (f"{FLOATS} {x}", "i16 -1", "i32 4")
        fraction = Vec(code, code.call(FLOATS, "llvm.x86.avx512.mask.reduce.ps.512", own, "i32 9", *rest))
        power = f"{FLOATS} {_polynomial(fraction, EXP2)}"
        return Vec(code, code.call(FLOATS, "llvm.x86.avx512.mask.scalef.ps.512", power, own, *rest))
    x = (x < -127).choose(-127, x)  # these two give 0 and infinity
    x = (x > 128).choose(128, x)
    whole = x.call("floor")
    exponent = (whole + (2**23 + 127)).bits  # now in the lowest bits
    return _polynomial(x - whole, EXP2) * code.from_bits(code.ints("shl", exponent, 23))


def exp(x: Vec) -> Vec:
    return exp2(x * LOG2_E)


def expm1(x: Vec) -> Vec:
    series = x * _polynomial(x, [1 / math.factorial(n) for n in range(7, 0, -1)])
    return (x.call("fabs") < 0.35).choose(series, exp(x) - 1)


def log(x: Vec) -> Vec:
    code = x.code
    exponent = code.ints("ashr", code.ints("sub", x.bits, 0x3F3504F3), 23)  # leaves a factor within √2 of 1
    factor = code.from_bits(code.ints("sub", x.bits, code.ints("shl", exponent, 23)))
    s = (factor - 1) / (factor + 1)
    result = _to_float(x, exponent).fma(math.log(2), s * _polynomial(s * s, [2 / n for n in (9, 7, 5, 3, 1)]))
    result = (x < math.inf).choose(result, x)
    return (x <= 0).choose(x.equals(0).choose(-math.inf, math.nan), result)


def log1p(x: Vec) -> Vec:
    rounded = x + 1
    return rounded.equals(1).choose(x, log(rounded) * (x < 1).choose(x / (rounded - 1), 1))


def _sine(x: Vec, shift: float) -> Vec:
    """sin(x + shift π)."""
    turns = x.fma(1 / math.pi, shift + 0.5).call("floor")
    for part in PI:
        x = (turns - shift).fma(-part, x)
    x = (x.call("fabs") > 1.6).choose(x * 0, x)  # an angle so large that float32 has lost it
    value = x * _polynomial(x * x, [(-1) ** (n // 2) / math.factorial(n) for n in range(13, 0, -2)])
    return ((turns * 0.5).call("floor") * 2).equals(turns).choose(value, -value)


def atan(x: Vec) -> Vec:
    x = (x > 1e9).choose(1e9, (x < -1e9).choose(-1e9, x))
    for _ in range(3):  # each halves the angle
        x = x / (x.fma(x, 1).call("sqrt") + 1)
    return x * _polynomial(x * x, [8 * (-1) ** (n // 2) / n for n in (9, 7, 5, 3, 1)])


def erf(x: Vec) -> Vec:
    tail = _polynomial(1 / x.call("fabs").fma(0.3275911, 1), ERF) * exp2(x * x * -LOG2_E)
    return (1 - tail).call("copysign", x)


def erfinv(x: Vec) -> Vec:
    w = -log((1 - x) * (x + 1))
    factor = (w < 5).choose(
        _polynomial(w - 2.5, ERFINV_MIDDLE), _polynomial(w.call("sqrt") - 3, ERFINV_TAILS)
    )
    return x * (w < math.inf).choose(factor, w)


def tanh(x: Vec) -> Vec:
    return 1 - 2 / (exp2(x * (2 * LOG2_E)) + 1)


def absorb(key: Vec, value: str) -> Vec:
    """The hash of models/draws.py. A key is the bits of a vector, and `value` is integers."""
    code = key.code
    x = code.ints("add", code.ints("xor", key.bits, value), GOLDEN)
    for shift, multiplier in ((16, FIRST_MULTIPLIER), (15, SECOND_MULTIPLIER)):
        x = code.ints("mul", code.ints("xor", x, code.ints("lshr", x, shift)), multiplier)
    return code.from_bits(code.ints("xor", x, code.ints("lshr", x, 16)))


def fraction(key: Vec) -> Vec:
    return _to_float(key, key.code.ints("lshr", key.bits, 8)) * 2.0**-24


COMPARISONS: dict[str, Any] = {"lt": operator.lt, "le": operator.le, "eq": Vec.equals}
FORMULAS: dict[str, Callable[..., Vec]] = {
    **dict.fromkeys(("copy", "stop", "put", "add_to"), lambda x: x),
    **{
        function.__name__: function
        for function in (exp, expm1, log, log1p, atan, erf, erfinv, tanh, fraction)
    },
    "tangent": lambda x, slope: x.code.vec(0),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "sigmoid": lambda x: 1 / (exp2(x * -LOG2_E) + 1),
    "softplus": lambda x: (x < 0).choose(0, x) + log1p(exp2(x.call("fabs") * -LOG2_E)),
    "relu": lambda x: (x < 0).choose(0, x),
    "sqrt": lambda x: x.call("sqrt"),
    "abs": lambda x: x.call("fabs"),
    "floor": lambda x: x.call("floor"),
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 0.5),
    "pow": lambda x, power: exp(log(x) * power),
    "maximum": lambda x, y: y.differs(y).choose(y, (x < y).choose(y, x)),
    "minimum": lambda x, y: y.differs(y).choose(y, (y < x).choose(y, x)),
    "absorb": lambda key, value: absorb(key, to_ints(value)),
}
