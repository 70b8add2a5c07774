"""Attention, whether called whole or written out as softmax(q @ k.T + mask) @ v.

Scores pair two steps, so they belong to neither. They get proxies of their own, and what is done to them is
only noted, until they meet the values.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import (
    MOST,
    PAIRS,
    Untraceable,
    as_proxies,
    floats,
    has_proxies,
    numbers,
    untraced,
)
from gil_lightning.engines.fused.front.tracer import NoRule, Tracer, rule

WIDEST_HEAD = 64  # a head's sums are unrolled
HIDDEN = -1e4  # what is added to a score to hide it, or less


@dataclass(frozen=True)
class Scores:
    q: np.ndarray  # [..., T, size]
    k: np.ndarray
    scale: float = 1.0
    bias: Any = np.float32(0)
    soft: bool = False
    rate: float = 0.0  # of dropout
    mask: int = 0  # which call of dropout it was: each has a mask of its own
    first: int = MOST

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.q.shape[:-1], self.k.shape[-2])


def are_scores(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point() and x.numel() > 0 and 0 <= _first(x) - MOST < PAIRS


def _first(x: Tensor) -> int:
    return int(numbers(floats(x).flat[0]))


def new(tracer: Tracer, scores: Scores, shape: Any) -> Tensor:
    first = tracer.scores[-1].first + int(np.prod(tracer.scores[-1].shape)) if tracer.scores else MOST
    count = int(np.prod(shape))
    if first + count > MOST + PAIRS:
        raise Untraceable("writes out too many attention scores: call scaled_dot_product_attention")
    tracer.scores.append(replace(scores, first=first))
    return as_proxies(np.arange(first, first + count, dtype=np.int32).reshape(shape))


def opened(tracer: Tracer, x: Tensor) -> Scores:
    """The scores that `x` stands for. They may have been reshaped, but not reordered."""
    found = numbers(x).ravel()
    for scores in tracer.scores:
        is_shaped = x.shape[-2:] == scores.shape[-2:] and len(found) == np.prod(scores.shape)
        if scores.first == found[0] and is_shaped and (np.diff(found) == 1).all():
            return scores
    raise NoRule


def changed(tracer: Tracer, op: str, operands: Any) -> Tensor:
    """The scores after an operation that scales or masks them."""
    x, *others = sorted(operands, key=lambda each: not are_scores(each))
    scores = opened(tracer, x)
    if scores.soft or any(map(has_proxies, others)):
        raise NoRule
    given = [np.broadcast_to(floats(other), x.shape).reshape(scores.shape) for other in others]
    if op == "mul" and floats(others[0]).size == 1 and (factor := float(given[0].flat[0])) > 0:
        scores = replace(scores, scale=scores.scale * factor, bias=scores.bias * factor)
    elif op == "add" or (op == "sub" and x is operands[0]):
        scores = replace(scores, bias=scores.bias + given[0] * (1 if op == "add" else -1))
    elif op == "where" and (given[1] <= HIDDEN).all():
        scores = replace(scores, bias=np.where((given[0] != 0) == (x is operands[1]), scores.bias, given[1]))
    else:
        raise NoRule
    return new(tracer, scores, x.shape)


def softmax(tracer: Tracer, x: Tensor, dim: int) -> Tensor:
    scores = opened(tracer, x)
    if scores.soft or dim % x.ndim != x.ndim - 1:
        raise NoRule
    return new(tracer, replace(scores, soft=True), x.shape)


def dropped(tracer: Tracer, x: Tensor, rate: float) -> Tensor:
    scores = opened(tracer, x)
    if scores.rate or not scores.soft:
        raise NoRule
    return new(tracer, replace(scores, rate=rate, mask=next(tracer.masks)), x.shape)


def _window(bias: np.ndarray, steps: int) -> int:
    """How many steps a query sees, itself included, or 0 for all up to itself."""
    bias = np.broadcast_to(bias, (*bias.shape[:-2], steps, steps))
    seen = bias > HIDDEN
    window = int(seen.reshape(-1, steps)[-1].sum())
    if not window or (seen != np.tri(steps, dtype=bool) & ~np.tri(steps, k=-window, dtype=bool)).any():
        raise Untraceable("has an attention mask that is neither causal nor a causal window")
    if bias[seen].any():
        raise Untraceable("adds a bias to attention's scores")
    return window % steps


def attend(tracer: Tracer, scores: Scores, v: Tensor, causal: bool = False) -> Tensor:
    steps = tracer.trace.steps
    if not scores.soft or scores.shape[-2:] != (steps, steps):
        raise Untraceable("attends over something other than its own steps")
    if max(scores.q.shape[-1], v.shape[-1]) > WIDEST_HEAD:
        raise Untraceable(f"has attention heads of more than {WIDEST_HEAD} units")
    detail = 0 if causal else _window(scores.bias, steps), scores.scale, scores.rate, scores.mask
    with untraced():
        y = tracer.record("attend", [scores.q, scores.k, v], v.shape[-1], detail, np.arange(steps))
    return y / (1 - scores.rate) if scores.rate else y


@rule("scaled_dot_product_attention")
def _whole(
    tracer: Tracer,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if has_proxies(attn_mask):
        raise Untraceable("computes attention's mask from its data or weights")
    if enable_gqa:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = Scores(
        floats(q), floats(k), scale, soft=True, rate=dropout_p, mask=next(tracer.masks) if dropout_p else 0
    )
    if attn_mask is not None:
        mask = floats(attn_mask)
        scores = replace(scores, bias=mask if attn_mask.is_floating_point() else (1 - mask) * HIDDEN)
    return attend(tracer, scores, v, is_causal)
