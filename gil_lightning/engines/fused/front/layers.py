"""Rules for matrix products, convolutions, normalisation, dropout and whatever runs along the steps."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, normalize, pad

from gil_lightning.engines.fused.front import attention
from gil_lightning.engines.fused.front.proxies import Untraceable, as_indices, floats, untraced
from gil_lightning.engines.fused.front.tracer import COMPLEX_RULES, NoRule, Tracer, rule


def _by_matrix(tracer: Tracer, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    """x @ weight.T + bias, if those two are the same for all steps and trajectories."""
    with untraced():
        fixed = tuple(tracer.trace.matrix(each) for each in (weight, bias) if each is not None)
        return None if None in fixed else tracer.record("linear", [x], len(weight), fixed)


@rule("linear")
def _linear(tracer: Tracer, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_usual = weight.ndim == 2 and (bias is None or bias.ndim == 1)
    if is_usual and (y := _by_matrix(tracer, x, weight, bias)) is not None:
        return y
    return x @ weight.t() if bias is None else x @ weight.t() + bias


def _spans_steps(tracer: Tracer, rows: Tensor) -> bool:
    steps = tracer.trace.proxies.open(floats(rows)[0]).step.max(-1)
    return len(steps) > 1 and np.array_equal(steps, np.arange(tracer.trace.steps))


def _repeats_rows(x: Tensor) -> bool:
    """As a first state does, which all trajectories share. As a matrix, it would tell them apart."""
    rows = floats(x)[0]
    return len({row.tobytes() for row in rows}) < len(rows)


@rule("bmm")
def _bmm(tracer: Tracer, left: Tensor, right: Tensor) -> Tensor:
    if attention.are_scores(left):
        return attention.weighed(tracer, left, right)
    if attention.are_scores(right):
        return attention.weighed(tracer, right.mT, left.mT).mT.contiguous()
    for weights, values in ((left, right), (right.mT, left.mT)):  # a sum over the steps, with fixed weights
        is_over_steps = weights.shape[1] == weights.shape[2] and _spans_steps(tracer, values)
        if is_over_steps and tracer.trace.proxies.open(weights).step.max() < 0:
            sums = attention.weighed(tracer, weights, values)
            return sums if weights is left else sums.mT.contiguous()
    right = right.mT
    if _spans_steps(tracer, left) and _spans_steps(tracer, right):
        found = attention.Scores(floats(left).copy(), floats(right).copy())
        return attention.new(tracer, found, (*left.shape[:2], right.shape[1]))
    sides = [(left, right), (right, left)]
    for x, weight in sides[::-1] if _repeats_rows(right) and not _repeats_rows(left) else sides:
        if (floats(weight) == floats(weight)[0]).all() and (
            y := _by_matrix(tracer, x, weight[0])
        ) is not None:
            return y if x is left else y.mT.contiguous()
    return (left[:, :, None] * right[:, None]).sum(-1)


@rule("matmul", "mm", "mv", "dot")
def _matmul(tracer: Tracer, left: Tensor, right: Tensor) -> Tensor:
    if right.ndim == 1:
        return (left @ right[:, None])[..., 0]
    if left.ndim == 1:
        return (left[None] @ right)[..., 0, :]
    if right.ndim == 2 and left.ndim > 2 and (y := _by_matrix(tracer, left, right.t())) is not None:
        return y
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left, right = (x.expand(*batch, -1, -1).reshape(-1, *x.shape[-2:]) for x in (left, right))
    return _bmm(tracer, left, right).reshape(*batch, left.shape[1], right.shape[2])


@rule("einsum")
def _einsum(tracer: Tracer, equation: str, operands: list[Tensor], path: Any = None) -> Any:
    """Sums the features of attention's scores first, since torch would fold their steps into a batch."""
    inputs, _, output = equation.replace(" ", "").partition("->")
    names, steps = inputs.split(","), tracer.trace.steps
    paired = next((i for i, x in enumerate(operands) if attention.are_scores(x)), None)
    if paired is None or not output or any("." in own or len(set(own)) < len(own) for own in names):
        return NotImplemented
    axes = names[paired]
    factors = [i for i, own in enumerate(names) if set(own) <= set(axes)]
    others = [i for i in range(len(names)) if i not in factors]
    read = "".join([output, *(names[i] for i in others)])
    summed = [
        a for a, size in zip(axes, operands[paired].shape, strict=True) if a not in read and size != steps
    ]
    if len(factors) == 1 or not summed:
        return NotImplemented
    product = operands[paired]
    for i in (i for i in factors if i != paired):
        x = operands[i].permute([names[i].index(a) for a in axes if a in names[i]])
        product = product * x[tuple(slice(None) if a in names[i] else None for a in axes)]
    left = ",".join(["".join(a for a in axes if a not in summed), *(names[i] for i in others)])
    product = product.sum([axes.index(a) for a in summed])
    return torch.einsum(f"{left}->{output}", product, *(operands[i] for i in others))


@rule("cosine_similarity")
def _cosine_similarity(tracer: Tracer, x: Tensor, y: Tensor, dim: int = 1, eps: float = 1e-8) -> Any:
    """Between two steps, each side is normalised before it is broadcast."""
    if not attention.paired_axes(tracer, (x, y)) or x.ndim != y.ndim or x.shape[dim] != y.shape[dim]:
        return NotImplemented
    return (normalize(x, dim=dim, eps=eps) * normalize(y, dim=dim, eps=eps)).sum(dim)


@rule("addmm", "baddbmm", "addmv")
def _addmm(tracer: Tracer, start: Tensor, x: Tensor, y: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.add(x @ y * alpha, start, alpha=beta) if beta else x @ y * alpha


@rule("bilinear")
def _bilinear(tracer: Tracer, x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return linear((x[..., :, None] * y[..., None, :]).flatten(-2), weight.flatten(1), bias)


def _windows(x: Tensor, width: int, stride: int, dilation: int) -> Tensor:
    """[N, C, T] to [N, T', C, width]."""
    return x.unfold(2, dilation * (width - 1) + 1, stride)[..., ::dilation].transpose(1, 2)


@rule("conv1d")
def _conv1d(
    tracer: Tracer,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = (1,),
    padding: Any = (0,),
    dilation: Any = (1,),
    groups: int = 1,
) -> Tensor:
    if x.ndim == 2:
        return _conv1d(tracer, x[None], weight, bias, stride, padding, dilation, groups)[0]
    reach = dilation[0] * (weight.shape[2] - 1)
    sides = (
        {"same": (reach // 2, reach - reach // 2), "valid": (0, 0)}[padding]
        if isinstance(padding, str)
        else None
    )
    windows = _windows(pad(x, sides or (padding[0],) * 2), weight.shape[2], stride[0], dilation[0])
    if groups == 1:
        return linear(windows.flatten(2), weight.flatten(1), bias).mT.contiguous()
    windows, kernels = (
        windows.flatten(2).unflatten(2, (groups, 1, -1)),
        weight.flatten(1).unflatten(0, (groups, -1)),
    )
    y = (windows * kernels).sum(-1).flatten(2)
    return (y if bias is None else y + bias).mT.contiguous()


COMPLEX_RULES["conv1d"] = _conv1d


@rule("avg_pool1d")
def _avg_pool1d(
    tracer: Tracer, x: Tensor, width: Any, stride: Any = (), padding: Any = (0,), *rest: Any
) -> Tensor:
    if rest:
        raise NoRule
    return pad(x, (padding[0],) * 2).unfold(-1, width[0], (stride or width)[0]).mean(-1)


@rule("layer_norm")
def _layer_norm(
    tracer: Tracer, x: Tensor, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Tensor:
    y = _rms_norm(tracer, x - x.mean(list(range(-len(shape), 0)), True), shape, weight, eps)
    return y if bias is None else y + bias


@rule("rms_norm")
def _rms_norm(tracer: Tracer, x: Tensor, shape: Any, weight: Any = None, eps: float | None = None) -> Tensor:
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    y = x * ((x * x).mean(list(range(-len(shape), 0)), True) + eps).rsqrt()
    return y if weight is None else y * weight


@rule("batch_norm")
def _batch_norm(
    tracer: Tracer,
    x: Tensor,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    _: Any,
    eps: float,
    *__: Any,
) -> Tensor:
    if training:
        raise Untraceable("uses batch_norm, which mixes trajectories")
    y = (x.movedim(1, -1) - mean) / (variance + eps).sqrt()
    y = y if weight is None else y * weight
    return (y if bias is None else y + bias).movedim(-1, 1).contiguous()


@rule("_weight_norm")
def _weight_norm(tracer: Tracer, v: Tensor, length: Tensor, dim: int = 0) -> Tensor:
    return v * (length / (v * v).sum([a for a in range(v.ndim) if a != dim], True).sqrt())


@rule("dropout", always=True)
def _dropout(tracer: Tracer, x: Tensor, p: float, train: bool) -> Tensor:
    if not (p and train and floats(x).any()):
        return x
    if p == 1:
        raise NoRule
    if attention.are_scores(x):
        return attention.dropped(tracer, x, p)
    if tracer.trace.proxies.open(x).step.max() < 0:  # of weights, or a mask that all steps share
        return x * (torch.empty(x.shape).bernoulli_(1 - p) / (1 - p))
    with untraced():
        draw = tracer.trace.record("uniform", [floats(x)[..., None]])[..., 0]
    return x * ((draw >= tracer.trace.number("rate", p)) * tracer.trace.number("setting", 1 / (1 - p)))


def scan(tracer: Tracer, first: Tensor, step: Callable[[Tensor], Tensor]) -> Tensor:
    """The states [N, T, size] after `first` [N, size]. `step` maps all those before to all those after."""
    states, define = tracer.trace.placeholder(first.shape[1])
    define(step(tracer.trace.pinned(torch.cat([first[:, None], states[:, :-1]], 1))))
    return states


def _running(combine: Callable[[Tensor, Tensor], Tensor], first: float) -> Callable[..., Tensor]:
    """The rule for an operator such as cumsum. Along the steps, some starting values may come before them."""

    def run(tracer: Tracer, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
        trace, origins = tracer.trace, tracer.trace.proxies.open(x.movedim(dim, -1))
        if attention.are_scores(x):
            raise NoRule
        if origins.step.max() < 1 or (origins.step.max(-1) == origins.step[..., 0]).all():  # along features
            return torch.stack(list(accumulate(x.unbind(dim), combine)), dim)
        owners, before = origins.trajectory.max(-1).ravel(), x.shape[dim] - trace.steps
        if before < 0 or len(set(np.bincount(owners + 1, minlength=2)[1:])) > 1 or owners.min() < 0:
            raise NoRule
        order = torch.from_numpy(np.argsort(owners, kind="stable"))
        rows = x.movedim(dim, -1).reshape(-1, x.shape[dim])[order].view(trace.count, -1, x.shape[dim]).mT
        starts = list(accumulate(rows[:, :before].unbind(1), combine))
        start = starts[-1] if starts else torch.full((trace.count, rows.shape[2]), first)
        result = scan(tracer, start, lambda state: combine(state, rows[:, before:]))
        result = torch.cat([*(each[:, None] for each in starts), result], 1).mT.reshape(-1, x.shape[dim])
        return result[order.argsort()].view(origins.step.shape).movedim(-1, dim).contiguous()

    return run


def _complex_logaddexp(*pairs: Tensor) -> Tensor:
    """Of tensors whose last axis holds real and imaginary parts in turn."""
    z, w = (torch.complex(x[..., 0::2], x[..., 1::2]) for x in pairs)
    top = torch.maximum(z.real, w.real).detach()
    return torch.view_as_real(((z - top).exp() + (w - top).exp()).log() + top).flatten(-2)


def _running_extreme(name: str, keeps: Callable[[Tensor, Tensor], Tensor], first: float) -> None:
    values = _running(lambda state, x: torch.where(keeps(state, x), state, x), first)

    @rule(name)
    def run(tracer: Tracer, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        return values(tracer, x, dim), as_indices(tracer.trace.poison(x.shape, f"uses the indices of {name}"))


@rule("cumsum")
def _cumsum(tracer: Tracer, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return (attention.segment_sums if attention.are_scores(x) else _running(torch.add, 0.0))(tracer, x, dim)


rule("cumprod")(_running(torch.mul, 1.0))
rule("logcumsumexp")(_running(torch.logaddexp, -np.inf))
COMPLEX_RULES["logcumsumexp"] = lambda tracer, z, dim: torch.view_as_complex(
    _running(_complex_logaddexp, -1e30)(tracer, torch.view_as_real(z), dim % z.ndim)
)
_running_extreme("cummax", torch.gt, -np.inf)
_running_extreme("cummin", torch.lt, np.inf)


def _gru(x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    """From the two linear maps, the update gate and the candidate."""
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = x.chunk(3, -1), h.chunk(3, -1)
    return (x_update + h_update).sigmoid(), (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()


def _cell(
    kind: str, x: Tensor, state: list[Tensor], w_in: Tensor, w_state: Tensor, *biases: Any
) -> list[Tensor]:
    b_in, b_state = (*biases, None, None)[:2]
    from_input, from_state = linear(x, w_in, b_in), linear(state[0], w_state, b_state)
    if kind == "gru":
        update, new = _gru(from_input, from_state)
        return [new + update * (state[0] - new)]
    if kind != "lstm":
        return [(from_input + from_state).tanh() if kind == "rnn_tanh" else (from_input + from_state).relu()]
    write, forget, new, read = map(torch.add, from_input.chunk(4, -1), from_state.chunk(4, -1))
    memory = forget.sigmoid() * state[1] + write.sigmoid() * new.tanh()
    return [read.sigmoid() * memory.tanh(), memory]


def _recurrent(kind: str) -> None:
    @rule(f"{kind}_cell")
    def one_step(tracer: Tracer, x: Tensor, state: Any, *weights: Any) -> Any:
        after = _cell(kind, x, state if kind == "lstm" else [state], *weights)
        return tuple(after) if kind == "lstm" else after[0]

    def layer(tracer: Tracer, x: Tensor, first: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
        trace = tracer.trace
        if x.shape[:2] != (trace.count, trace.steps):
            states = [first := _cell(kind, now, first, *weights) for now in x.unbind(1)]
            return [torch.stack(part, 1) for part in zip(*states, strict=True)]
        placeholders = [trace.placeholder(part.shape[1]) for part in first]
        before = [
            trace.pinned(torch.cat([a[:, None], b[:, :-1]], 1))
            for a, (b, _) in zip(first, placeholders, strict=True)
        ]
        for (_, define), after in zip(
            placeholders, _cell(kind, trace.pinned(x), before, *weights), strict=True
        ):
            define(after)
        return [states for states, _ in placeholders]

    @rule(kind)
    def whole(tracer: Tracer, x: Tensor, state: Any, weights: Any, *settings: Any) -> Any:
        if isinstance(weights, Tensor):
            raise Untraceable("uses a PackedSequence")
        biased, layers, p, train, both_ways, batch_first = settings
        each, state = 4 if biased else 2, state if kind == "lstm" else [state]
        if both_ways or len(weights) != each * layers:
            raise Untraceable(f"uses a bidirectional or projected {kind}")
        x, last = x if batch_first else x.transpose(0, 1), []
        for i in range(layers):
            x = torch.dropout(x, p, train) if i else x
            states = layer(tracer, x, [part[i] for part in state], weights[i * each : (i + 1) * each])
            x = states[0]
            last.append([part[:, -1] for part in states])
        ends = [torch.stack(part) for part in zip(*last, strict=True)]
        return (x.clone() if batch_first else x.transpose(0, 1).contiguous()), *ends


for _kind in ("rnn_tanh", "rnn_relu", "gru", "lstm"):
    _recurrent(_kind)
