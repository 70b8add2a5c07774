"""Rules for sorting, and for indices that depend on the data. Each compares with every possible index."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import Untraceable, as_indices, has_proxies
from gil_lightning.engines.fused.front.tracer import RULES, NoRule, Tracer, in_torch, rule

MOST_CHOICES = 512


def _is_each(index: Tensor, count: int) -> Tensor:
    """[..., count]: whether the index has that value."""
    if not 0 < count <= MOST_CHOICES:
        raise Untraceable(f"indexes by its data, among more than {MOST_CHOICES} values or an unknown number")
    return index[..., None] == torch.arange(count)


def _from_the_start(index: Tensor, count: int) -> Tensor:
    return torch.where(index < 0, index + count, index)


def _sorted(x: Tensor, dim: int, descending: bool, places: range) -> tuple[Tensor, Tensor]:
    """Those places of a stable sort: the values, and their indices."""
    rows, count = x.movedim(dim, -1), x.shape[dim]
    own, other = rows.detach()[..., :, None], rows.detach()[..., None, :]
    beats, ties = (other > own, other >= own) if descending else (other < own, other <= own)
    rank = torch.where(torch.ones(count, count, dtype=torch.bool).tril(-1), ties, beats).sum(-1)
    chosen = rank[..., None, :] == torch.tensor(places)[:, None]
    values, indices = (
        torch.where(chosen, each, 0.0).sum(-1) for each in (rows[..., None, :], torch.arange(count))
    )
    return values.movedim(-1, dim).contiguous(), as_indices(indices.movedim(-1, dim))


def _kth(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    return tuple(each if keepdim else each.squeeze(dim) for each in _sorted(x, dim, False, range(k - 1, k)))


def _sort(x: Tensor, dim: int = -1, descending: bool = False, stable: Any = None) -> tuple[Tensor, Tensor]:
    return _sorted(x, dim, descending, range(x.shape[dim]))


def _argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    if dim is None:
        raise NoRule
    rows, count = x.detach().movedim(dim, -1), x.shape[dim]
    first = torch.where(rows == rows.amax(-1, True), torch.arange(count), count).amin(-1)
    return as_indices(first.unsqueeze(dim) if keepdim else first)


def _bucketize(x: Tensor, edges: Tensor, out_int32: bool = False, right: bool = False) -> Tensor:
    return as_indices((x[..., None] >= edges if right else x[..., None] > edges).sum(-1))


@rule("scatter")
def _scatter(tracer: Tracer, x: Tensor, dim: int, index: Tensor, source: Any, reduce: Any = None) -> Tensor:
    if reduce not in (None, "add"):
        raise NoRule
    if tracer.picks.of(index) and dim % x.ndim == 0:
        others = torch.meshgrid(*map(torch.arange, index.shape), indexing="ij")[1:]
        return x.index_put((index, *others), torch.as_tensor(source, dtype=x.dtype), bool(reduce))
    x, index = x.movedim(dim, -1), index.movedim(dim, -1)
    if x.shape[:-1] != index.shape[:-1] or (tracer.picks.of(index) and not tracer.picks.of(x)):
        raise NoRule
    for k, is_there in enumerate(_is_each(index, x.shape[-1]).unbind(-2)):
        value = source.movedim(dim, -1)[..., k, None] if isinstance(source, Tensor) else source
        x = x + torch.where(is_there, value, 0.0) if reduce else torch.where(is_there, value, x)
    return x.movedim(-1, dim).contiguous()


def _gather(x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    is_there = _is_each(index, x.shape[dim])
    choices = [x.gather(dim, torch.full(index.shape, i)) for i in range(x.shape[dim])]
    return torch.where(is_there, torch.stack(choices, -1), 0.0).sum(-1)


def _spread(mask: Tensor, x: Tensor) -> Tensor:
    """A mask of the first axes of `x`, in a shape to broadcast."""
    return mask.reshape(*mask.shape, *(1,) * (x.ndim - mask.ndim))


@rule("nonzero")
def _nonzero(tracer: Tracer, mask: Tensor) -> Tensor:
    return tracer.picks.add(torch.ones(mask.shape).nonzero(), mask)


@rule("index")
def _index_or_mask(tracer: Tracer, x: Tensor, indices: list[Any]) -> Tensor:
    if len(indices) > 1 or not indices[0].is_floating_point():
        return _index(x, indices)
    [mask] = indices  # the rows that it leaves out hold ones, which are safe to compute with
    rows = x.clone() if x.dtype == torch.int64 else torch.where(_spread(mask, x), x, 1.0)
    return tracer.picks.add(rows.flatten(0, mask.ndim - 1), mask)


def _index(x: Tensor, indices: list[Any]) -> Tensor:
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    traced = [axis for axis in axes if has_proxies(indices[axis])]
    if len(traced) > 1 or any(indices[axis].dtype != torch.int64 for axis in axes):
        raise Untraceable("indexes by its data with a mask, or along several axes")
    [axis], shape = traced, torch.broadcast_shapes(*(indices[axis].shape for axis in axes))
    is_there = _is_each(_from_the_start(indices[axis], x.shape[axis]).expand(shape), x.shape[axis])
    choices = [
        torch.ops.aten.index(x, [*indices[:axis], torch.full(shape, i), *indices[axis + 1 :]])
        for i in range(x.shape[axis])
    ]
    first = axes[0] if axes[-1] - axes[0] < len(axes) else 0  # where the result has the indices' axes
    later = (1,) * (choices[0].ndim - first - len(shape))
    return torch.where(is_there.reshape(*shape, *later, -1), torch.stack(choices, -1), 0.0).sum(-1)


@rule("index_put")
def _index_put(
    tracer: Tracer, x: Tensor, indices: list[Any], value: Tensor, accumulate: bool = False
) -> Tensor:
    if len(indices) == 1 and (mask := indices[0]).is_floating_point():
        value = value.expand(mask.numel(), *x.shape[mask.ndim :]).reshape(x.shape)
        return torch.where(_spread(mask, x), x + value if accumulate else value, x)
    if any(index is not None and index.dtype != torch.int64 for index in indices):
        raise Untraceable("writes by a mask and an index at once")
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    given, front = torch.broadcast_tensors(*(indices[axis] for axis in axes)), list(range(len(axes)))
    x, shape = x.movedim(axes, front), given[0].shape
    first, rest = axes[0] if axes[-1] - axes[0] < len(axes) else 0, x.shape[len(axes) :]
    value = value.expand(*rest[:first], *shape, *rest[first:])
    value = value.movedim(list(range(first)), [len(shape) + axis for axis in range(first)])
    mask = torch.ones(shape.numel())
    if pick := tracer.picks.of(indices):
        if shape[:1] != pick.mask.shape:
            raise NoRule
        mask = _spread(pick.mask, given[0]).expand(shape).flatten()
    x = _written(x, [index.flatten() for index in given], value.reshape(-1, *rest), mask, accumulate)
    return x.movedim(front, axes).contiguous()


def _written(x: Tensor, indices: list[Tensor], value: Tensor, mask: Tensor, accumulate: bool) -> Tensor:
    """`x` with each row of `value` that `mask` picks put at its indices, which are of the first axes."""
    for axis in [axis for axis, index in enumerate(indices) if has_proxies(index)]:
        count = x.shape[axis]  # a row goes to every index, and the mask picks one
        mask = (mask[:, None] * _is_each(_from_the_start(indices[axis], count), count)).flatten()
        each = torch.arange(len(value)).repeat_interleave(count)
        indices, value = [index[each] for index in indices], value[each]
        indices[axis] = torch.arange(len(value)) % count
    places = np.ravel_multi_index([index.numpy() for index in indices], x.shape[: len(indices)], "wrap")
    rows, waiting = x.flatten(0, len(indices) - 1).clone(), np.arange(len(places))
    while len(waiting):  # each round writes to a place once
        first = np.unique(places[waiting], return_index=True)[1]
        now, there = torch.tensor(waiting[first]), torch.tensor(places[waiting[first]])
        new = rows[there] + value[now] if accumulate else value[now]
        rows[there], waiting = (
            torch.where(_spread(mask[now], new), new, rows[there]),
            np.delete(waiting, first),
        )
    return rows.view(x.shape)


def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    return (
        x.movedim(dim, 0)
        .index_put([index], source.movedim(dim, 0) * alpha, True)
        .movedim(0, dim)
        .contiguous()
    )


@rule("bincount")
def _bincount(tracer: Tracer, index: Tensor, weights: Any = None, minlength: int = 0) -> Tensor:
    """Experts' loads are often counted for a loss or a log that the predictions do not read."""
    if not minlength:
        raise NoRule
    return tracer.trace.poison([minlength], "counts over its data")


def _embedding(table: Tensor, index: Tensor, padding: int = -1, *options: Any) -> Tensor:
    if padding >= 0 or any(options):
        raise NoRule
    return _is_each(index, len(table)) @ table


RULES["scatter_add"] = partial(_scatter, reduce="add")
RULES |= in_torch(
    {
        "sort": _sort,
        "topk": lambda x, k, dim=-1, largest=True, sorted=True: _sorted(x, dim, largest, range(k)),
        "kthvalue": _kth,
        "median": lambda x, dim, keepdim=False: _kth(x, (x.shape[dim] + 1) // 2, dim, keepdim),
        "argmax": _argmax,
        "argmin": lambda x, *args: _argmax(-x, *args),
        "bucketize": _bucketize,
        "searchsorted": lambda edges, x, side=None, right=False, out_int32=False: _bucketize(
            x, edges if edges.ndim == 1 else edges[..., None, :], right=right or side == "right"
        ),
        "one_hot": lambda index, count=-1: _is_each(index, count),
        "gather": _gather,
        "index_add": _index_add,
        "index_select": lambda x, dim, index: _index(x, [*[None] * (dim % x.ndim), index]),
        "embedding": _embedding,
    }
)
