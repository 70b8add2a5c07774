"""Rules for complex tensors, in their real and imaginary parts. torch moves them, as pairs of floats."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.fused.front.arithmetic import IN_TORCH
from gil_lightning.engines.fused.front.proxies import floats
from gil_lightning.engines.fused.front.tracer import COMPLEX_RULES, RULES, as_view_of, in_torch

AS_FOR_REALS = (
    "square",
    "rsqrt",
    "prod",
    "lerp",
    "addcmul",
    "addcdiv",
    "exp2",
    "log2",
    "log10",
    "tan",
    "sinh",
    "cosh",
)


def _is_complex(z: Any) -> bool:
    return z.is_complex() if isinstance(z, Tensor) else isinstance(z, complex)


def _parts(z: Any) -> tuple[Any, Any]:
    return (z.real, z.imag) if _is_complex(z) else (z, 0.0)


def _joined(real: Any, imaginary: Any) -> Tensor:
    parts = (torch.as_tensor(part).float() for part in (real, imaginary))
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(*parts), -1))


def _bilinear(product: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(z: Any, w: Any) -> Tensor:
        (a, b), (c, d) = _parts(z), _parts(w)
        if _is_complex(z) and not floats(d).any():
            return _joined(product(a, c), product(b, c))
        if not floats(b).any():
            return _joined(product(a, c), product(a, d))
        return _joined(product(a, c) - product(b, d), product(a, d) + product(b, c))

    return apply


def _linear(name: str) -> Callable[..., Tensor]:
    return lambda z, *args, **kwargs: _joined(*(getattr(torch, name)(x, *args, **kwargs) for x in _parts(z)))


def _add(z: Any, w: Any, alpha: Any = 1) -> Tensor:
    (a, b), (c, d) = _parts(z), _parts(w if alpha in (1, -1) else w * alpha)
    return _joined(a - c, b - d) if alpha == -1 else _joined(a + c, b + d)


def _power(z: Any, power: Any) -> Tensor:
    if isinstance(power, int | float) and power in range(1, 9):
        return reduce(torch.mul, [z] * int(power)).clone()
    return (_joined(*_parts(z)).log() * power).exp()


RULES |= in_torch({"complex": _joined, "polar": lambda r, a: _joined(r * a.cos(), r * a.sin())})
COMPLEX_RULES |= in_torch(
    {
        **{name: _linear(name) for name in ("neg", "sum", "mean", "cumsum")},
        "detach": lambda z: as_view_of(z, _linear("detach")(z)),
        **dict.fromkeys(("matmul", "mm", "bmm", "mv", "dot"), _bilinear(torch.matmul)),
        "mul": _bilinear(lambda x, y: x * y),
        "linear": lambda x, weight, bias=None: x @ weight.mT if bias is None else x @ weight.mT + bias,
        "addmm": lambda start, x, y, beta=1, alpha=1: start * beta + x @ y * alpha,
        "add": _add,
        "sub": lambda z, w, alpha=1: _add(z, w, -alpha),
        "rsub": lambda z, w, alpha=1: _add(w, z, -alpha),
        "div": lambda z, w: z * (1 / w),
        "reciprocal": lambda z: z.conj() / (z.real * z.real + z.imag * z.imag),
        "pow": _power,
        "abs": lambda z: torch.view_as_real(z).norm(dim=-1),
        "angle": lambda z: torch.atan2(z.imag, z.real),
        "sgn": lambda z: z / z.abs().clamp(min=1e-30),
        "conj_physical": lambda z: z.conj(),
        "exp": lambda z: torch.polar(z.real.exp(), z.imag),
        "expm1": lambda z: z.exp() - 1,
        "log": lambda z: _joined(z.abs().log(), z.angle()),
        "sqrt": lambda z: torch.polar(z.abs().sqrt(), z.angle() / 2),
        "sin": lambda z: _joined(z.real.sin() * z.imag.cosh(), z.real.cos() * z.imag.sinh()),
        "cos": lambda z: _joined(z.real.cos() * z.imag.cosh(), -z.real.sin() * z.imag.sinh()),
        "sigmoid": lambda z: 1 / (1 + (-z).exp()),
        "tanh": lambda z: 2 * (2 * z).sigmoid() - 1,
        "log1p": lambda z: _joined((z.real * (z.real + 2) + z.imag * z.imag).log1p() / 2, (z + 1).angle()),
        "var": lambda z, *args, **kwargs: sum(torch.ops.aten.var(x, *args, **kwargs) for x in _parts(z)),
        "std": lambda z, *args, **kwargs: torch.ops.aten.var(z, *args, **kwargs).sqrt(),
        **{name: IN_TORCH[name] for name in AS_FOR_REALS},
        "cumprod": lambda z, dim, dtype=None: torch.polar(z.abs().cumprod(dim), z.angle().cumsum(dim)),
        "where": lambda test, z, w: _joined(*map(torch.where, (test, test), _parts(z), _parts(w))),
        "linalg_vector_norm": lambda z, *args, **kwargs: torch.linalg.vector_norm(z.abs(), *args, **kwargs),
    }
)
