"""The tensors that have a row for each place that a mask picks, as `x[mask]` and `mask.nonzero()` have.

A trace gives them every row, and applies the mask where they are written back. That is sound if the rows come
from all trajectories, since no trace can then combine them, and if nothing depends on how many they are.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C._functorch import get_unwrapped, is_functorch_wrapped_tensor

from gil_lightning.engines.fused.front.guards import MANY, Guard, Guards
from gil_lightning.engines.fused.front.proxies import Untraceable, among, has_proxies, untraced
from gil_lightning.engines.operator_trace import swapped

WRITES = {"index_put", "index_add", "index_copy", "index_fill", "index_reduce", "put", "masked_scatter"}
WRITES |= {"scatter", "scatter_add", "scatter_reduce"}
TAKE_SHAPES = {"view", "reshape", "unflatten", "expand", "broadcast_to", "repeat", "arange", "rand", "randn"}
TAKE_SHAPES |= {prefix + name for prefix in ("", "new_") for name in ("zeros", "ones", "full", "empty")}
GIVE_SIZES = {"shape", "size", "numel", "nelement", "__len__"}
DEPENDS = "depends on how many rows a mask picks"


class Pick(NamedTuple):
    number: int  # a pick among picked rows has a higher one
    mask: Tensor  # flat
    guard: Guard


class _Size(int):
    """What the model is told of a size that grows with the rows. As a shape, it stands for the true one."""

    pick: Pick
    true: int


def _memory(x: Tensor) -> int:
    while is_functorch_wrapped_tensor(x):  # under `torch.func`
        x = get_unwrapped(x)
    return x.untyped_storage()._cdata


def _sources(name: str, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The arguments from which a call's result may have its rows."""
    if name.removesuffix("_") in WRITES or name in ("to", "type_as"):
        return [*args[:1]]
    return [*args[name.startswith("new_") :], *kwargs.values()]


def _rows_axis(x: Tensor, pick: Pick) -> int | None:
    return next((axis for axis, size in enumerate(x.shape) if size and size % len(pick.mask) == 0), None)


def _keeps_all_rows(x: Tensor, axis: int, index: Any) -> bool:
    """Whether `x[index]` would, however many they were."""
    items = index if isinstance(index, tuple) else (index,)
    slices = tuple(slice(None) if isinstance(item, Tensor | list) else item for item in items)
    with untraced():
        return MANY in torch.empty(()).expand(*x.shape[:axis], MANY, *x.shape[axis + 1 :])[slices].shape


class Picks:
    """Those of one trace. They are known by their memory, which views share."""

    def __init__(self, guards: Guards) -> None:
        self.guards, self._made = guards, dict[int, tuple[Pick, Tensor]]()

    def of(self, *args: Any) -> Pick | None:
        """The latest pick that those tensors or sizes come from."""
        if not self._made:
            return None
        found = [self._made[at][0] for at in map(_memory, among(args)) if at in self._made]
        found += [size.pick for size in among(args, _Size)]
        return max(found, key=lambda pick: pick.number, default=None)

    def written_by(self, name: str, args: Any) -> Pick | None:
        """The pick whose indices an operator writes at."""
        if name.removesuffix("_") not in WRITES:
            return None
        return self.of([x for x in among(args[1:]) if x.dtype == torch.int64])

    def add(self, rows: Tensor, mask: Tensor) -> Tensor:
        """Notes that `rows`, which it returns, are what the mask picks."""
        if not self.guards.trace.spans_batch(mask):
            raise Untraceable("picks by a mask that does not span the batch")
        guard, outer, picked = self.guards.new(mask, True), self.of(mask), mask != 0
        if outer:
            picked = picked.reshape(len(outer.mask), -1) * outer.mask[:, None]
        self._made[_memory(rows)] = Pick(len(self._made), picked.flatten(), guard), rows
        return rows

    def call(self, func: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """One of the model's calls. What it makes of picked rows is picked too."""
        if (pick := self.of(_sources(name, args, kwargs))) is None:
            return func(*args, **kwargs)
        own = self.of(args[0]) if args and isinstance(args[0], Tensor) else None
        if own and (axis := _rows_axis(args[0], own)) is not None:
            if name in GIVE_SIZES:
                return self._sizes(own, args[0], axis, name, *args[1:], **kwargs)
            cuts = name in ("__getitem__", "__setitem__") and not _keeps_all_rows(args[0], axis, args[1])
            if cuts or name in ("tolist", "numpy", "__array__"):
                raise Untraceable(DEPENDS)
        if name in TAKE_SHAPES:
            args, kwargs = swapped([args, kwargs], _Size, lambda size: size.true)
        result, given = func(*args, **kwargs), set(map(_memory, among(args)))
        for x in among([result]):
            has_rows = _rows_axis(x, self.of(x) or pick) is not None
            if own and not (has_rows or has_proxies(x)):  # such as a count of them
                raise Untraceable(DEPENDS)
            if has_rows and _memory(x) not in given:
                self._made.setdefault(_memory(x), (pick, x))
        return result

    def _sizes(self, pick: Pick, x: Tensor, axis: int, name: str, dim: int | None = None) -> Any:
        def told(true: int) -> _Size:
            rows = self.guards.rows(pick.guard, DEPENDS)
            size = _Size(true if rows is None else true // len(pick.mask) * rows)
            size.pick, size.true = pick, true
            return size

        if name in ("numel", "nelement"):
            return told(x.numel())
        if (dim := 0 if name == "__len__" else dim) is not None:
            return told(x.size(dim)) if dim % x.ndim == axis else x.size(dim)
        return torch.Size(told(size) if i == axis else size for i, size in enumerate(x.shape))
