"""Catches torch's operators: lets through those that only move numbers, and records the arithmetic."""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.overrides import TorchFunctionMode

from gil_lightning.engines.fused.front.proxies import (
    MOST,
    Untraceable,
    as_proxies,
    floats,
    has_proxies,
    numbers,
)
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.operators import OperatorMode

Rule = Callable[..., Any]  # takes the tracer, then the operator's arguments
RULES: dict[str, Rule] = {}
ALWAYS: set[str] = set()  # rules that hold for constants too

MOVES = {
    *("cat", "concat", "stack", "clone", "copy_", "flip", "roll", "repeat", "tile", "tril", "triu", "im2col"),
    *(
        "constant_pad_nd",
        "reflection_pad1d",
        "replication_pad1d",
        "diag_embed",
        "block_diag",
        "fill_",
        "zero_",
    ),
    *("_unsafe_view", "unsafe_split", "unsafe_chunk", "unsafe_split_with_sizes", "select_scatter"),
    *("slice_scatter", "zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"),
    *("unsqueeze_", "squeeze_", "transpose_", "t_"),
}
BY_INDEX = {"index", "index_select", "gather", "embedding", "index_put", "index_put_", "index_copy"}
UNFILLED = {"empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided"}
READS_OUT = {"item", "is_nonzero", "_local_scalar_dense", "equal", "allclose", "nonzero", "masked_select"}
LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parents[1]))


class NoRule(Untraceable):
    """An operator, or a form of one, that has no rule."""


def rule(*names: str, always: bool = False) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        ALWAYS.update(names if always else ())
        return function

    return register


def _tensors(args: Any) -> Iterator[Tensor]:
    for arg in args:
        if isinstance(arg, Tensor):
            yield arg
        elif isinstance(arg, list | tuple):
            yield from _tensors(arg)


@cache
def _facts(func: Any) -> tuple[str, bool, bool]:
    """Its name, whether it only moves numbers, and whether it draws random ones."""
    name = func.overloadpacket.__name__
    moves = name not in RULES and (name in MOVES or func.is_view) and func is not torch.ops.aten.view.dtype
    return name, moves, torch.Tag.nondeterministic_seeded in func.tags


class Tracer(OperatorMode):
    """The dispatch mode that records a trace. Rules run inside it, so they may be written in PyTorch."""

    def __init__(self, trace: Trace, substitutes: dict[int, Tensor]) -> None:
        super().__init__()
        self.trace = trace
        self.substitutes = substitutes  # by id, for the original's tensors, which a closure may reach
        self.masks = count(1)
        self.is_differentiating = False  # inside one of autograd's backward formulas
        self.scores: list[Any] = []
        self.detached: list[tuple[Tensor, bytes]] = []  # in torch, writing to one would change its source
        self._root: FrameType | None = None
        trace.place = self._place

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Under inference mode, operators such as `gru` arrive whole. Fast paths step aside for any mode."""
        self._root = sys._getframe(2)
        with torch.inference_mode(), torch.enable_grad(), _FunctionGuard(), self:
            yield

    def _place(self) -> tuple[Hashable, str]:
        frame, stack, line = sys._getframe(1), [], None
        while frame and frame is not self._root:
            if not frame.f_code.co_filename.startswith(LIBRARIES):
                stack.append((frame.f_code, frame.f_lasti))
                line = line or f" ({Path(frame.f_code.co_filename).name}, line {frame.f_lineno})"
            frame = frame.f_back  # type: ignore[assignment]
        return tuple(stack), line or ""

    def record(
        self, op: str, operands: list[Any], width: int = 1, detail: Any = None, steps: Any = None
    ) -> Tensor:
        result = self.trace.record(op, operands, width, detail, steps)
        if torch.is_grad_enabled() or self.is_differentiating:
            return result
        return as_proxies(
            numbers(self.trace.record("stop", [floats(result)[..., None]]))[..., 0].view(np.int32)
        )

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name, moves, draws = _facts(func)
        if any(x.requires_grad or id(x) in self.substitutes for x in _tensors(args)):
            args = self._swapped(args)
        if moves:
            return func(*args, **kwargs)
        if name in UNFILLED:
            return func(*args, **kwargs).zero_()
        given = [x for x in _tensors([*args, *kwargs.values()]) if has_proxies(x)]
        if not (given or draws or name in ALWAYS):
            return func(*args, **kwargs)
        try:
            return self._apply(func, name, args, kwargs)
        except Untraceable as error:
            line = self._place()[1]
            text = f"uses {name}" if isinstance(error, NoRule) else str(error)
            text += "" if text.endswith(")") else line
            on_scores = any(numbers(x).min() >= MOST for x in given) and not func._schema.is_mutable
            if on_scores and isinstance(result := func(*args, **kwargs), Tensor):
                return self.trace.poison(result.shape, f"uses attention's scores in {name}")
            raise (NoRule if isinstance(error, NoRule) else Untraceable)(text) from None

    def _swapped(self, args: Any) -> Any:
        if isinstance(args, list | tuple):
            return [self._swapped(arg) for arg in args]
        if id(args) in self.substitutes:
            return self.substitutes[id(args)]
        return args.detach() if isinstance(args, Tensor) and args.requires_grad else args

    def _apply(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name in READS_OUT:
            raise Untraceable("branches on its data, or reads a number out of a tensor")
        if name in BY_INDEX:
            places = args[2] if name in ("index_select", "gather", "index_copy") else args[1]
            if any(map(has_proxies, _tensors([places]))) or (name.startswith("index_put") and any(args[3:])):
                raise Untraceable("indexes by its data")
            return func(*args, **kwargs)
        if "out" in kwargs:
            raise NoRule
        in_place = name.endswith("_") and name[:-1] in RULES
        with self:
            if name in RULES or in_place:
                result = RULES[name[:-1] if in_place else name](self, *args, **kwargs)
                return args[0].copy_(result) if in_place else result
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
            if func not in decomposition_table or _facts(func)[2]:
                raise NoRule
            try:
                return decomposition_table[func](*args, **kwargs)
            except (RuntimeError, TypeError, AssertionError, RecursionError):
                raise NoRule from None


class _FunctionGuard(TorchFunctionMode):
    """Refuses the ways out of tracing that are no operators, such as numpy() and backward()."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__invert__" and has_proxies(args[0]):  # it would refuse a float for a truth value
            return torch.bitwise_not(args[0])
        if name in ("numpy", "tolist", "__array__") and has_proxies(args[0]):
            raise Untraceable(f"leaves PyTorch through {name}()")
        if name in ("register_hook", "backward", "grad", "requires_grad_") and func.__class__ is not property:
            raise Untraceable(f"works on gradients itself, with {name}()")
        return func(*args, **(kwargs or {}))
