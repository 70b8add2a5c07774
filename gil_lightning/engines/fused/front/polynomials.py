"""Rules for the orthogonal polynomials of `torch.special`. As in torch, no gradient passes through them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import has_proxies
from gil_lightning.engines.fused.front.tracer import RULES, NoRule, in_torch

HIGHEST = 64  # degree
# From x, k and the polynomials of degrees k and k - 1: that of degree k + 1.
RECURRENCES: dict[str, Callable[..., Tensor]] = {
    "chebyshev_polynomial_t": lambda x, k, p, q: 2 * x * p - q if k else x,
    "chebyshev_polynomial_u": lambda x, k, p, q: 2 * x * p - q,
    "hermite_polynomial_h": lambda x, k, p, q: 2 * (x * p - k * q),
    "hermite_polynomial_he": lambda x, k, p, q: x * p - k * q,
    "laguerre_polynomial_l": lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
    "legendre_polynomial_p": lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1),
}


def _polynomial(following: Callable[..., Tensor], x: Tensor, degree: Any) -> Tensor:
    degrees = torch.as_tensor(degree)
    if has_proxies(degrees) or degrees.max() > HIGHEST:
        raise NoRule
    x, degrees = x.detach(), degrees.long()
    known = [torch.zeros_like(x), torch.ones_like(x)]  # from degree -1 on
    for k in range(int(degrees.max())):
        known.append(following(x, k, known[-1], known[-2]))
    shape = torch.broadcast_shapes(x.shape, degrees.shape)
    places = (degrees + 1).clamp(min=0).expand(shape)[..., None]
    return torch.stack(known, -1).expand(*shape, -1).gather(-1, places)[..., 0]


RULES |= in_torch({f"special_{name}": partial(_polynomial, each) for name, each in RECURRENCES.items()})
