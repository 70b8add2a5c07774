"""Attention, whether called whole or written out from q @ k.T.

Scores pair two steps, so they belong to neither. They get proxies of their own, and what is done to them is
only noted, until they meet the values. A causal softmax has a kernel of its own, and pairs.py takes the rest.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.front import pairs
from gil_lightning.engines.fused.front.pairs import WIDEST, Term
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

HIDDEN = -1e4  # what is added to a score to hide it, or less


@dataclass(frozen=True)
class Scores:
    """q @ k.T * scale + bias, perhaps after a softmax and dropout."""

    q: np.ndarray  # [heads, T, size]
    k: np.ndarray
    scale: float = 1.0
    bias: Any = np.float32(0)
    soft: bool = False
    rate: float = 0.0  # of dropout
    mask: int = 0  # which call of dropout it was: each has a mask of its own


def are_scores(x: Any) -> bool:
    if not (isinstance(x, Tensor) and x.is_floating_point() and x.numel()):
        return False
    return 0 <= int(numbers(floats(x).flat[0])) - MOST < PAIRS


def new(tracer: Tracer, noted: Scores | Term, shape: Any) -> Tensor:
    """Notes what some scores stand for, and returns their proxies, [..., T, T]."""
    first = tracer.scores[-1][0].stop if tracer.scores else MOST
    if (end := first + int(np.prod(shape))) > MOST + PAIRS:
        raise Untraceable("writes out too many attention scores: call scaled_dot_product_attention")
    tracer.scores.append((range(first, end), noted))
    return as_proxies(np.arange(first, end, dtype=np.int32).reshape(shape))


def _axes(tracer: Tracer, x: Tensor) -> tuple[int, int]:
    """The axes of the scores' later step and of their earlier one, counted from the end."""
    found, steps = numbers(x).astype(np.int64), tracer.trace.steps
    strides = {
        int(found.take(1, axis).flat[0] - found.flat[0]): axis - x.ndim
        for axis in range(x.ndim)
        if x.shape[axis] == steps
    }
    if not {steps, 1} <= set(strides):
        raise NoRule
    return strides[steps], strides[1]


def _noted(tracer: Tracer, x: Tensor) -> tuple[range, Scores | Term]:
    first = int(numbers(floats(x).flat[0]))
    return next(entry for entry in tracer.scores if first in entry[0])


def _opened(tracer: Tracer, x: Tensor) -> tuple[Scores | Term, np.ndarray | None]:
    """What scores [..., T, T] stand for, and which of its heads they hold, or None for all in order."""
    steps = tracer.trace.steps
    if x.shape[-2:] != (steps, steps):
        raise NoRule
    found = numbers(x).reshape(-1, steps * steps).astype(np.int64)
    span, noted = _noted(tracer, x)
    heads, within = np.divmod(found[:, 0] - span.start, steps * steps)
    if within.any() or (np.diff(found) != 1).any() or found.min() < span.start or found.max() >= span.stop:
        raise NoRule
    return noted, None if np.array_equal(heads, np.arange(len(span) // steps**2)) else heads


def _scores(tracer: Tracer, x: Tensor) -> Scores:
    noted, heads = _opened(tracer, x)
    if heads is not None or not isinstance(noted, Scores):
        raise NoRule
    return noted


def _term(tracer: Tracer, x: Any, shape: Any) -> Term:
    """Any operand, broadcast to [..., T, T], as a term."""
    if not are_scores(x):
        return pairs.term_of(np.broadcast_to(floats(x), shape).reshape(-1, *shape[-2:]))
    noted, heads = _opened(tracer, x.expand(shape))
    if isinstance(noted, Scores):
        noted = _as_term(tracer, noted)
    return noted if heads is None else noted.for_heads(heads, {})


def _as_term(tracer: Tracer, scores: Scores) -> Term:
    shape = len(scores.q), tracer.trace.steps, tracer.trace.steps
    term = pairs.combined("mul", [pairs.dot(scores.q, scores.k), pairs.number(scores.scale)])
    term = pairs.combined("add", [term, _term(tracer, scores.bias, shape)])
    if scores.rate:
        raise NoRule
    return _term(tracer, new(tracer, term, shape).softmax(-1), shape) if scores.soft else term


def time_axis(tracer: Tracer, x: Any) -> int | None:
    """The axis along which an ordinary tensor runs through the steps, counted from the end."""
    if not has_proxies(x):
        return None
    step, steps = tracer.trace.proxies.open(x).step, np.arange(tracer.trace.steps)
    axes = [axis for axis in range(-x.ndim, 0) if x.shape[axis] == len(steps)]
    return next((axis for axis in axes if (np.moveaxis(step, axis, -1) == steps).all()), None)


def paired_axes(tracer: Tracer, operands: Any) -> tuple[int, int] | None:
    """The axes of the later and the earlier step, if an elementwise formula of these pairs two steps."""
    tensors, steps = [x for x in operands if isinstance(x, Tensor)], tracer.trace.steps
    if scores := [x for x in tensors if are_scores(x)]:
        return _axes(tracer, scores[0])
    sides = [{axis for axis in range(-x.ndim, 0) if x.shape[axis] == steps} for x in tensors]
    if steps < 3 or len(both := set().union(*sides)) < 2:
        return None
    timed = sorted({axis for x in tensors if (axis := time_axis(tracer, x)) is not None})
    if len(timed) == 2:
        return timed[0], timed[1]
    if timed and len(both) == 2:  # perhaps keys or queries, which a matrix of lags weighs
        axes, kind = (min(both), max(both)), "key" if timed[0] == max(both) else "query"
        moved = [x.movedim(axes, (-2, -1)) for x in torch.broadcast_tensors(*tensors)]
        with suppress(NoRule):
            if {kind, "lag"} <= {(t.args or [t])[0].op for t in (_term(tracer, x, x.shape) for x in moved)}:
                return axes
    return None


def changed(tracer: Tracer, op: str, operands: Any, axes: tuple[int, int]) -> Tensor:
    """The scores after an elementwise formula."""
    shape = torch.broadcast_shapes(*(x.shape for x in operands if isinstance(x, Tensor)))
    if axes != (-2, -1):
        moved = [x.expand(shape).movedim(axes, (-2, -1)) if isinstance(x, Tensor) else x for x in operands]
        return changed(tracer, op, moved, (-2, -1)).movedim((-2, -1), axes).contiguous()
    with suppress(NoRule):
        return new(tracer, _scaled_or_masked(tracer, op, operands, shape), shape)
    return new(tracer, pairs.combined(op, [_term(tracer, x, shape) for x in operands]), shape)


def _scaled_or_masked(tracer: Tracer, op: str, operands: Any, shape: Any) -> Scores:
    x, *others = sorted(operands, key=lambda each: not are_scores(each))
    if not are_scores(x) or x.shape != shape or any(map(has_proxies, others)):
        raise NoRule
    if (scores := _scores(tracer, x)).soft:
        raise NoRule
    given = [np.broadcast_to(floats(other), shape).reshape(-1, *shape[-2:]) for other in others]
    if op == "mul" and floats(others[0]).size == 1 and (factor := float(given[0].flat[0])) > 0:
        return replace(scores, scale=scores.scale * factor, bias=scores.bias * factor)
    if op == "add" or (op == "sub" and x is operands[0]):
        return replace(scores, bias=scores.bias + given[0] * (1 if op == "add" else -1))
    if op == "where" and x is not operands[0] and (given[1] <= HIDDEN).all():
        return replace(scores, bias=np.where((given[0] != 0) == (x is operands[1]), scores.bias, given[1]))
    raise NoRule


def softmax(tracer: Tracer, x: Tensor, dim: int) -> Tensor | None:
    """The scores after a softmax, or None if they are not in the form that its kernel takes."""
    with suppress(NoRule):
        if not (scores := _scores(tracer, x)).soft and dim % x.ndim == x.ndim - 1:
            return new(tracer, replace(scores, soft=True), x.shape)
    return None


def dropped(tracer: Tracer, x: Tensor, rate: float) -> Tensor:
    with suppress(NoRule):
        scores = _scores(tracer, x)
        if scores.soft and not scores.rate and _window(scores.bias, tracer.trace.steps) is not None:
            return new(tracer, replace(scores, rate=rate, mask=next(tracer.masks)), x.shape)
    return new(tracer, pairs.dropped(tracer, _term(tracer, x, x.shape), rate), x.shape)


def reduced(tracer: Tracer, op: str, x: Tensor, axes: list[int]) -> Tensor:
    """The total or the largest over the earlier steps or over features. The axis is kept."""
    later, earlier = _axes(tracer, x)
    if axes != [earlier + x.ndim]:
        is_soft = getattr(
            _noted(tracer, x)[1], "soft", False
        )  # a mean over heads is seldom used, and is slow
        if len(axes) > 1 or axes == [later + x.ndim] or is_soft:
            raise NoRule
        return reduce(torch.add if op == "total" else torch.maximum, x.split(1, axes[0]))
    moved = x.movedim((later, earlier), (-2, -1))
    term, ones = _term(tracer, moved, moved.shape), np.ones((moved[..., 0, 0].numel(), x.shape[later], 1))
    y = (
        pairs.reduced(tracer, op, term, ones)
        .reshape(*moved.shape[:-1], 1)
        .movedim((-2, -1), (later, earlier))
    )
    if op == "total":
        return y.contiguous()
    y = y.detach().contiguous()
    if term.op == "stop":
        return y
    ties = x == y
    return y + changed(tracer, "tangent", [x, ties], (later, earlier)).sum(earlier, True) / ties.sum(
        earlier, True
    )


def segment_sums(tracer: Tracer, x: Tensor, dim: int) -> Tensor:
    """`cumsum` over the later step of scores that hold a query's value below the diagonal, as in Mamba-2."""
    axes = _axes(tracer, x)
    if dim % x.ndim != axes[0] + x.ndim:
        raise NoRule
    moved = x.movedim(axes, (-2, -1))
    values = torch.from_numpy(pairs.below_diagonal(_term(tracer, moved, moved.shape))).view(moved.shape[:-1])
    sums = values.cumsum(-1)
    lost = (values - sums.diff(prepend=torch.zeros_like(sums[..., :1]))).cumsum(-1).detach()  # to rounding
    rough, fine = (each[..., :, None] - each[..., None, :] for each in (sums, lost))
    return (rough + fine).movedim((-2, -1), axes).contiguous()


def _window(bias: np.ndarray, steps: int) -> int | None:
    """How many steps a query sees, itself included, or 0 for all up to itself. None for any other bias."""
    bias = np.broadcast_to(bias, (*bias.shape[:-2], steps, steps))
    seen = bias > HIDDEN
    if (seen & ~np.tri(steps, dtype=bool)).any():
        raise Untraceable("has attention that is not causal")
    window = int(seen.reshape(-1, steps)[-1].sum())
    is_band = (seen == np.tri(steps, dtype=bool) & ~np.tri(steps, k=-window, dtype=bool)).all()
    return window % steps if window and is_band and not bias[seen].any() else None


def _attend(tracer: Tracer, scores: Scores, v: Tensor, window: int | None) -> Tensor:
    """The values [heads, T, ·] weighed by softmax scores, whose `_window` is given."""
    if window is None:
        return pairs.reduced(tracer, "total", _as_term(tracer, scores), floats(v))
    if max(scores.q.shape[-1], v.shape[-1]) > WIDEST:
        raise Untraceable(f"has attention heads of more than {WIDEST} units")
    detail = window, scores.scale, scores.rate, scores.mask
    with untraced():
        y = tracer.record("attend", [scores.q, scores.k, v], v.shape[-1], detail, np.arange(v.shape[1]))
    return y / (1 - scores.rate) if scores.rate else y


def weighed(tracer: Tracer, weights: Tensor, v: Tensor) -> Tensor:
    """weights [heads, T, T] @ v [heads, T, ·]."""
    with suppress(NoRule):
        if are_scores(weights) and (scores := _scores(tracer, weights)).soft:
            return _attend(tracer, scores, v, _window(scores.bias, tracer.trace.steps))
    term, owners = _term(tracer, weights, weights.shape), tracer.trace.proxies.open(v).trajectory
    if (owners == owners[..., :1]).all() or are_scores(weights):
        return pairs.reduced(tracer, "total", term, floats(v))
    term = term.for_heads(np.arange(len(v)).repeat(v.shape[2]), {})  # einsum put the batch among the features
    y = pairs.reduced(tracer, "total", term, floats(v.mT.flatten(0, 1))[..., None])
    return y.view(len(v), -1, v.shape[1]).mT.contiguous()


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
    if enable_gqa:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scale, steps = q.shape[-1] ** -0.5 if scale is None else scale, tracer.trace.steps
    if (
        (q.shape[-2], k.shape[-2]) != (steps, steps)
        or has_proxies(attn_mask)
        or (dropout_p and attn_mask is not None)
    ):
        mask = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril() if is_causal else attn_mask
        x = q @ k.mT * scale
        x = x if mask is None else x + mask if mask.is_floating_point() else torch.where(mask, x, -np.inf)
        return torch.dropout(x.softmax(-1), dropout_p, True) @ v
    batch = torch.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
    q, k, v = (x.expand(*batch, -1, -1).reshape(-1, *x.shape[-2:]) for x in (q, k, v))
    scores = Scores(floats(q), floats(k), scale, soft=True, rate=dropout_p)
    scores = replace(scores, mask=next(tracer.masks)) if dropout_p else scores
    if attn_mask is not None:
        bias = floats(attn_mask) if attn_mask.is_floating_point() else (1 - floats(attn_mask)) * HIDDEN
        if bias.ndim > 2:
            bias = np.broadcast_to(bias, (*batch, steps, steps)).reshape(-1, steps, steps)
        scores = replace(scores, bias=bias)
    return _attend(tracer, scores, v, 0 if is_causal else _window(scores.bias, steps)).reshape(
        *batch, steps, -1
    )
