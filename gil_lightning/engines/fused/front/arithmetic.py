"""Rules for elementwise operators and reductions. A truth value is a float, 1 or 0."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.front import attention
from gil_lightning.engines.fused.front.proxies import (
    CARRIERS,
    Untraceable,
    as_indices,
    floats,
    has_proxies,
    untraced,
)
from gil_lightning.engines.fused.front.tracer import (
    COMPLEX_RULES,
    RULES,
    NoRule,
    Tracer,
    as_view_of,
    in_torch,
    rule,
)


def formula(tracer: Tracer, op: str, *operands: Any) -> Tensor:
    if axes := attention.paired_axes(tracer, operands):
        return attention.changed(tracer, op, operands, axes)
    with untraced():
        return tracer.record(op, [floats(x)[..., None] for x in operands])[..., 0]


def _simple(op: str, *names: str, swapped: bool = False) -> None:
    rule(*names)(lambda tracer, *args: formula(tracer, op, *(args[::-1] if swapped else args)))


for _op in (
    "exp",
    "log",
    "log1p",
    "expm1",
    "tanh",
    "sigmoid",
    "sqrt",
    "sin",
    "cos",
    "atan",
    "erf",
    "erfinv",
    "abs",
    "floor",
):
    _simple(_op, _op)
for _op in ("mul", "lt", "le", "eq", "maximum", "minimum", "relu"):
    _simple(_op, _op)
_simple("lt", "gt", swapped=True)
_simple("le", "ge", swapped=True)
_simple("mul", "bitwise_and", "__and__")
_simple("maximum", "bitwise_or", "__or__")


@rule("detach")
def _detach(tracer: Tracer, x: Tensor) -> Tensor:
    twin = as_view_of(x, formula(tracer, "stop", x))
    tracer.detached.append((twin, floats(twin).tobytes()))
    return twin


@rule("add")
def _add(tracer: Tracer, x: Any, y: Any, alpha: float = 1) -> Tensor:
    return formula(tracer, "add", x, y if alpha == 1 else y * alpha)


@rule("sub")
def _sub(tracer: Tracer, x: Any, y: Any, alpha: float = 1) -> Tensor:
    return formula(tracer, "sub", x, y if alpha == 1 else y * alpha)


@rule("div")
def _div(tracer: Tracer, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode:
        quotient = formula(tracer, "div", x, y)
        if rounding_mode == "floor" and has_proxies(y):  # -1 / inf rounds down to -1
            quotient = torch.where(quotient == 0, torch.where(x * y < 0, -1.0, 0.0), quotient)
        return quotient.floor() if rounding_mode == "floor" else quotient.trunc()
    return (
        formula(tracer, "div", x, y) if has_proxies(y) else formula(tracer, "mul", x, 1 / torch.as_tensor(y))
    )


@rule("where")
def _where(tracer: Tracer, test: Tensor, *choices: Any) -> Tensor:
    if not choices:
        return test.nonzero().unbind(1)  # type: ignore[return-value]
    return formula(tracer, "where", test, *choices)


def _tensor_power(x: Tensor, power: Tensor) -> Tensor:
    size = torch.where(power == 0, 1.0, torch.where(x.abs() == 1, 1.0, (power * x.abs().log()).exp()))
    signed = torch.where(power - (power / 2).floor() * 2 == 1, -size, size)
    negative = torch.where(power.floor() == power, signed, torch.where(x == -math.inf, size, math.nan))
    return torch.where(x < 0, negative, size)


@rule("pow")
def _pow(tracer: Tracer, x: Any, power: Any) -> Tensor:
    if isinstance(power, Tensor) and (power.ndim or has_proxies(power)):
        return _tensor_power(torch.as_tensor(x).float(), power.float())
    power = float(power)
    if power == 0:
        return torch.ones_like(x)
    if abs(power) == 0.5 or (power.is_integer() and abs(power) <= 8):
        result = x.sqrt() if abs(power) == 0.5 else reduce(torch.mul, [x] * int(abs(power)))
        return result * 1 if power == 1 else result if power > 0 else 1 / result
    if power.is_integer():
        return (x * x) ** (power // 2) * x ** (power % 2)
    return formula(tracer, "pow", torch.where(x == -math.inf, math.inf, x) if power < 0 else x, power)


@rule("to", "_to_copy", "type_as")
def _to(tracer: Tracer, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The rule for a change of type. Doubles are computed as floats."""
    given = [a.dtype if isinstance(a, Tensor) else a for a in (*args, *kwargs.values())]
    dtype = next((a for a in given if isinstance(a, torch.dtype)), x.dtype)
    if dtype in (torch.int32, torch.int64) and has_proxies(x):
        return as_indices(x if x.dtype == torch.int64 else x.trunc())
    if dtype in CARRIERS or not has_proxies(x):
        with untraced():
            return (torch.from_numpy(floats(x)) if x.dtype == torch.int64 else x).to(dtype, copy=True)
    if dtype != torch.bool:
        raise Untraceable(f"converts to {dtype}")
    return x != 0


COMPLEX_RULES |= dict.fromkeys(("to", "_to_copy", "type_as"), _to)


def _triangle(name: str) -> None:
    @rule(name)
    def keep(tracer: Tracer, x: Tensor, diagonal: int = 0) -> Tensor:
        kept = getattr(torch.ones(x.shape[-2:], dtype=torch.bool), name)(diagonal)
        if not x.is_complex() and attention.paired_axes(tracer, (kept, x)):
            return torch.where(kept, x, 0.0)
        with untraced():
            return getattr(x, name)(diagonal)

    COMPLEX_RULES[name] = keep


_triangle("tril")
_triangle("triu")


@rule("softplus")
def _softplus(tracer: Tracer, x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    smooth = formula(tracer, "softplus", x * beta) / beta
    return smooth if threshold >= 20 else torch.where(x * beta > threshold, x, smooth)


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else torch.where(x < min, min, x)
    return x if max is None else torch.where(x > max, max, x)


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * (x * (x * x * 0.044715 + 1) * math.sqrt(8 / math.pi)).sigmoid()
    return x * ((x * 0.5**0.5).erf() * 0.5 + 0.5)


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return torch.where(x > 0, x * scale, (x.clamp(max=0) * input_scale).expm1() * (alpha * scale))


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    side = torch.where(y < 0, -math.pi, math.pi)
    steep = y.abs() > x.abs()
    ratio = torch.where(steep, x, y) / torch.where(steep, y, x)
    angle = torch.where(x.abs() == y.abs(), x.sign() * y.sign(), ratio).atan()
    return torch.where(steep, side / 2 - angle, torch.where(x < 0, angle + side, angle))


def _remainder(x: Any, y: Any) -> Tensor:
    whole = torch.div(x, y, rounding_mode="floor")
    return x - torch.where(whole == 0, 0.0, whole * y)


def _round(x: Tensor) -> Tensor:
    up = (x + 0.5).floor()
    return torch.where(up - x == 0.5, (up * 0.5).floor() * 2, up)


def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    top = torch.maximum(x, y)
    return top + softplus(torch.where(x == y, 0.0, torch.minimum(x, y) - top))


softplus = torch.nn.functional.softplus
IN_TORCH: dict[str, Callable[..., Tensor]] = {
    "neg": lambda x: x * -1,
    "rsub": lambda x, y, alpha=1: torch.sub(torch.as_tensor(y), x, alpha=alpha),
    "reciprocal": lambda x: torch.ones(()) / x,
    "rsqrt": lambda x: x.sqrt().reciprocal(),
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "sgn": torch.sign,
    "ceil": lambda x: -(-x).floor(),
    "trunc": lambda x: x.abs().floor() * x.sign(),
    "round": _round,
    "remainder": _remainder,
    "ne": lambda x, y: 1 - (x == y),
    "logical_not": lambda x: x == 0,
    "bitwise_not": lambda x: 1 - x,
    "logical_and": lambda x, y: (x != 0) * (y != 0),
    "logical_or": lambda x, y: torch.maximum(x != 0, y != 0),
    "isnan": lambda x: x != x,
    "masked_fill": lambda x, mask, value: torch.where(mask, value, x),
    "clamp": _clamp,
    "clip": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, max: _clamp(x, max=max),
    "hardtanh": lambda x, low=-1, high=1: torch.where(x <= low, low, torch.where(x >= high, high, x)),
    "lerp": lambda x, y, share: x + share * (y - x),
    "addcmul": lambda x, y, z, value=1: x + y * z * value,
    "addcdiv": lambda x, y, z, value=1: x + y / z * value,
    "exp2": lambda x: (x * math.log(2)).exp(),
    "log2": lambda x: x.log() / math.log(2),
    "log10": lambda x: x.log() / math.log(10),
    "tan": lambda x: x.sin() / x.cos(),
    "sinh": lambda x: (x.expm1() - (-x).expm1()) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    "asinh": lambda x: torch.where(x < 0, -1.0, 1.0) * (torch.where(x < 0, -x, x) + (x * x + 1).sqrt()).log(),
    "asin": lambda x: (x / ((1 - x) * (1 + x)).sqrt()).atan(),
    "acos": lambda x: 2 * ((1 - x) / (1 + x)).sqrt().atan(),
    "acosh": lambda x: (x + (x - 1).sqrt() * (x + 1).sqrt()).log(),
    "atanh": lambda x: (x.log1p() - (-x).log1p()) / 2,
    "erfc": lambda x: 1 - x.erf(),
    "frac": lambda x: x - x.trunc(),
    "fmod": lambda x, y: x.sign() * _remainder(x.abs(), abs(y)),
    "floor_divide": lambda x, y: torch.div(x, y, rounding_mode="floor"),
    "logaddexp": _logaddexp,
    "atan2": _atan2,
    "hypot": lambda x, y: (x * x + y * y).sqrt(),
    "silu": lambda x: x * x.sigmoid(),
    "mish": lambda x: x * softplus(x).tanh(),
    "gelu": _gelu,
    "elu": _elu,
    "celu": lambda x, alpha=1: _elu(x, alpha, 1, 1 / alpha),
    "leaky_relu": lambda x, slope=0.01: torch.where(x > 0, x, x * slope),
    "_prelu_kernel": lambda x, slope: x * torch.where(x > 0, 1.0, slope),
    "threshold": lambda x, limit, value: torch.where(x <= limit, value, x),
    "log_sigmoid": lambda x: -softplus(-x),
    "hardsigmoid": lambda x: (x / 6 + 0.5).clamp(0, 1),
    "hardswish": lambda x: x * (x / 6 + 0.5).clamp(0, 1),
    "glu": lambda x, dim=-1: x.chunk(2, dim)[0] * x.chunk(2, dim)[1].sigmoid(),
}


def reduced_axes(x: Tensor, dim: Any) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim or range(x.ndim)
    return sorted(d % x.ndim for d in dims) if x.ndim else []


def _reduce(tracer: Tracer, op: str, x: Tensor, dim: Any, keepdim: bool) -> Tensor:
    axes = reduced_axes(x, dim)
    if attention.are_scores(x):
        result = attention.reduced(tracer, op, x, axes)
        return result if keepdim else result.squeeze(axes)
    with untraced():
        rows = np.moveaxis(floats(x), axes, range(-len(axes), 0))
        rows = rows.reshape(*rows.shape[: x.ndim - len(axes)], -1)
        result = tracer.record(op, [rows])[..., 0]
        return result.reshape([1 if a in axes else n for a, n in enumerate(x.shape)]) if keepdim else result


@rule("sum")
def _sum(tracer: Tracer, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return _reduce(tracer, "total", x, dim, keepdim)


@rule("amax")
def _amax(tracer: Tracer, x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _reduce(tracer, "largest", x, dim, keepdim)


def _extreme(pair: Any, over: Any, place: Any) -> Callable[..., Any]:
    def either(tracer: Tracer, x: Tensor, other: Any = None, keepdim: bool = False) -> Any:
        if isinstance(other, Tensor):
            return pair(x, other)
        if other is None:
            return over(x, [])
        if attention.are_scores(x):
            values = over(x, other, keepdim)
            return values, as_indices(tracer.trace.poison(values.shape, "uses the place of a largest score"))
        first = place(x, other, True)  # of equal ones, it gets the whole gradient
        is_first = (first.movedim(other, -1) == torch.arange(x.shape[other])).movedim(-1, other)
        values = torch.where(is_first, x, 0.0).sum(other, keepdim)
        return values, first if keepdim else first.squeeze(other)

    return either


rule("max")(_extreme(torch.maximum, torch.amax, torch.argmax))
rule("min")(_extreme(torch.minimum, torch.amin, torch.argmin))


def _count(x: Tensor, dim: Any) -> int:
    return math.prod(x.shape[axis] for axis in reduced_axes(x, dim))


def _variance(
    x: Tensor, *args: Any, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> Tensor:
    """torch.var, also in its older forms (x, unbiased) and (x, dim, unbiased, keepdim)."""
    args = (None, *args) if args and isinstance(args[0], bool) else args
    named: list[Any] = [dim, 1 if correction is None else correction, keepdim]
    dim, correction, keepdim = [*args, *named[len(args) :]]
    return (x - x.mean(dim, True)).square().sum(dim, keepdim) / (_count(x, dim) - correction)


def _norm(x: Tensor, ord: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    if ord in (2, None):
        return (x * x).sum(dim, keepdim).sqrt()
    if ord == math.inf:
        return x.abs().amax(reduced_axes(x, dim), keepdim)
    if ord <= 0:
        raise NoRule
    return x.abs().pow(ord).sum(dim, keepdim) ** (1 / ord)


def _logsumexp(x: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    top = x.detach().amax(dim, True)
    top = torch.where(top.abs() == math.inf, 0.0, top)
    result = (x - top).exp().sum(dim, True).log() + top
    return result if keepdim else result.squeeze(dim)


@rule("softmax", "_softmax", "_safe_softmax")
def _softmax(tracer: Tracer, x: Tensor, dim: int, *_: Any, **__: Any) -> Tensor:
    if attention.are_scores(x) and (soft := attention.softmax(tracer, x, dim)) is not None:
        return soft
    powers = (x - x.detach().amax(dim, True)).exp()
    return powers * powers.sum(dim, True).reciprocal()


@rule("any")
def _any(tracer: Tracer, x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    if dim is None and not keepdim and tracer.trace.spans_batch(x):
        return tracer.guards.any(x)
    return (x != 0).amax(() if dim is None else dim, keepdim)


IN_TORCH |= {
    "mean": lambda x, dim=None, keepdim=False, dtype=None: x.sum(dim, keepdim) / _count(x, dim),
    "prod": lambda x, dim, keepdim=False, dtype=None: reduce(
        torch.mul, x.split(1, dim) if keepdim else x.unbind(dim)
    ),
    "amin": lambda x, dim=(), keepdim=False: -(-x).amax(dim, keepdim),
    "var": _variance,
    "std": lambda *args, **kwargs: _variance(*args, **kwargs).sqrt(),
    "linalg_vector_norm": _norm,
    "norm": _norm,
    "logsumexp": _logsumexp,
    "log_softmax": lambda x, dim, dtype=None: x - _logsumexp(x, dim, True),
    "all": lambda x, dim=(), keepdim=False: (x != 0).amin(dim, keepdim),
}
RULES |= in_torch(IN_TORCH)
