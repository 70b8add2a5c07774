"""Catches torch's operators: lets through those that only move numbers, and records the arithmetic."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, count
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.distributions import Distribution
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from gil_lightning.engines.fused.front.fallback import called
from gil_lightning.engines.fused.front.guards import Guards, Trial
from gil_lightning.engines.fused.front.picks import Picks
from gil_lightning.engines.fused.front.proxies import (
    CARRIERS,
    MOST,
    Untraceable,
    among,
    as_indices,
    as_proxies,
    floats,
    has_proxies,
    numbers,
    untraced,
)
from gil_lightning.engines.fused.front.trace import Trace
from gil_lightning.engines.operators import OperatorMode, without_onednn

Rule = Callable[..., Any]  # of the tracer and the operator's arguments. NotImplemented leaves it to torch
RULES: dict[str, Rule] = {}
COMPLEX_RULES: dict[str, Rule] = {}  # for calls with a complex argument
ALWAYS: set[str] = set()  # rules that hold for constants too

MOVES = {
    *("cat", "concat", "stack", "clone", "copy_", "flip", "roll", "repeat", "tile", "im2col"),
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
    *(
        "_has_same_storage_numel",
        "_new_zeros_with_same_feature_meta",
        "slice_backward",
        "select_backward",
        "unsqueeze_",
        "squeeze_",
        "transpose_",
        "t_",
    ),
}
BY_INDEX = {  # these only move numbers too, unless that argument, the index, depends on the data
    **dict.fromkeys(("index", "embedding", "index_put", "index_put_"), 1),
    **dict.fromkeys(("index_select", "gather", "index_copy"), 2),
}
KEEP_INTEGERS = {"add", "sub", "rsub", "mul", "neg", "abs", "clamp", "clamp_min", "clamp_max", "remainder"}
KEEP_INTEGERS |= {"floor_divide", "maximum", "minimum", "sum", "gather", "detach"}
DIFFERENTIATES = {"grad", "requires_grad_", "_make_dual"}
UNFILLED = {"empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided"}
READS_OUT = {"item", "is_nonzero", "_local_scalar_dense", "equal", "allclose", "masked_select"}
LIBRARIES = (str(Path(torch.__file__).parent), str(Path(__file__).parents[2]))


class NoRule(Untraceable):
    """An operator, or a form of one, that has no rule."""


class Needs(BaseException):
    """Asks for a new trace, with "autograd" or "noise". It is no Exception, which the model might catch."""


def in_torch(functions: Mapping[str, Callable[..., Any]]) -> dict[str, Rule]:
    """Rules from functions that are written in PyTorch, and so need no tracer."""
    return {name: lambda _, *args, f=f, **kwargs: f(*args, **kwargs) for name, f in functions.items()}


def as_view_of(source: Tensor, x: Tensor) -> Tensor:
    """`x`, fit to be returned in place of a view of `source`: both are inference tensors, or neither is."""
    with untraced(), torch.inference_mode(source.is_inference()):
        return x.clone()


def call_site(root: FrameType | None) -> tuple[Hashable, str]:
    """The model's part of the call stack below `root`, and its innermost line in words."""
    frame, stack, line = sys._getframe(1), [], None
    while frame and frame is not root:
        if not frame.f_code.co_filename.startswith(LIBRARIES):
            stack.append((frame.f_code, frame.f_lasti))
            line = line or f" ({Path(frame.f_code.co_filename).name}, line {frame.f_lineno})"
        frame = frame.f_back  # type: ignore[assignment]
    return tuple(stack), line or ""


def rule(*names: str, always: bool = False) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        ALWAYS.update(names if always else ())
        return function

    return register


@cache
def _facts(func: Any) -> tuple[str, bool, bool]:
    """An operator's name, whether it only moves numbers, and whether it draws random ones."""
    name = func.overloadpacket.__name__
    moves = name not in RULES and (name in MOVES or func.is_view) and func is not torch.ops.aten.view.dtype
    return name, moves, torch.Tag.nondeterministic_seeded in func.tags


class Tracer(OperatorMode):
    """The dispatch mode that records a trace. Rules run inside it, so they may be written in PyTorch."""

    noise: Any = None  # the source of its uniform numbers

    def __init__(self, trace: Trace, substitutes: dict[int, Tensor], autograd: bool, trial: Trial) -> None:
        super().__init__()
        self.trace, self.autograd, self.guards = trace, autograd, Guards(trace, trial)
        self.picks = Picks(self.guards)
        self.substitutes = substitutes  # by id, for the original's tensors, which a closure may reach
        self.masks = count(1)
        self.is_differentiating = False  # inside one of autograd's backward formulas
        self.operator = ""  # the one that the model called, while its rule runs
        self.is_detaching = False
        self.scores: list[tuple[range, Any]] = []  # the numbers of their proxies, and what they stand for
        self.spectra: dict[int, Any] = {}  # of sequences, by the number of the proxy that marks them
        self.detached: list[tuple[Tensor, bytes]] = []  # in torch, writing to one would change its source

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Traces what runs inside, under inference mode, where operators such as `gru` arrive whole.

        With `autograd` they arrive in pieces, and so do the backward passes that the model itself asks for.
        """
        self._root, self.trace.place = sys._getframe(2), self._place
        with ExitStack() as stack:
            stack.callback(Distribution.set_default_validate_args, Distribution._validate_args)
            Distribution.set_default_validate_args(False)  # which would branch on the data
            contexts: Any = (without_onednn(), sdpa_kernel(SDPBackend.MATH)) if self.autograd else ()
            for context in (torch.inference_mode(not self.autograd), torch.enable_grad(), *contexts):
                stack.enter_context(context)
            with _FunctionGuard(self), self:
                yield

    def _place(self) -> tuple[Hashable, str]:
        stack, line = call_site(self._root)
        return stack, f", in {self.operator}{line}" if self.operator else line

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
        name, moves, draws = _facts(func)
        kwargs, by_pick = kwargs or {}, self.picks.written_by(name, args) is not None
        if len(args) > 1 and not (moves or name in BY_INDEX):  # so that a pick always has every row
            args = self.guards.with_empty_mask(name, args)
        if any((x.requires_grad and not self.autograd) or id(x) in self.substitutes for x in among(args)):
            args = self._swapped(args)
        if name == "detach" and self.autograd and not (self.operator or self.is_detaching):
            return func(*args)  # autograd's own, of a tensor that it saves
        if moves or (name in BY_INDEX and not by_pick and self._only_moves(name, args)):
            return self._moved(func, name, args, kwargs)
        if str(kwargs.get("device")) == "meta" or any(x.is_meta for x in among(args)):
            return func(*args, **kwargs)  # forward-mode autograd asks for shapes so
        if name in UNFILLED:
            return func(*args, **kwargs).zero_()
        given = [x for x in among([*args, *kwargs.values()]) if has_proxies(x)]
        if not (given or draws or by_pick or name in ALWAYS):
            return func(*args, **kwargs)
        outer, self.operator = self.operator, self.operator or name
        try:
            if (result := self.guards.known(name, args)) is None:
                result = self._apply(func, name, args, dict(kwargs))
            if not outer:
                self.guards.note(name, args, result)
            return result
        except Untraceable as error:
            can_call = not (outer or by_pick or name in READS_OUT)
            if can_call and (result := called(self, func, args, kwargs)) is not None:
                return result
            text = f"uses {name}" if isinstance(error, NoRule) else str(error)
            if not text.endswith(")"):
                text += call_site(self._root)[1] if f" {name}" in text else self._place()[1]
            on_scores = any(numbers(x).min() >= MOST for x in given) and not func._schema.is_mutable
            if on_scores and isinstance(result := func(*args, **kwargs), Tensor):
                return self.trace.poison(result.shape, "mixes or reorders attention's scores")
            raise (NoRule if isinstance(error, NoRule) else Untraceable)(text) from None
        finally:
            self.operator = outer

    def _only_moves(self, name: str, args: Any) -> bool:
        adds = name.startswith("index_put") and any(args[3:]) and any(map(has_proxies, (args[0], args[2])))
        return not (adds or any(map(has_proxies, among([args[BY_INDEX[name]]]))))

    def _moved(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        """torch's own result. What it would compute in passing, a conversion or a conjugate, is traced."""
        if name == "copy_" and args[0].dtype != args[1].dtype and has_proxies(args[1]):
            if args[0].dtype not in CARRIERS:
                raise Untraceable(f"writes its data into a tensor of {args[0].dtype}")
            with self:
                args = args[0], args[1].to(args[0].dtype)
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.is_conj() and has_proxies(plain := result.conj()):
            with self:
                return as_view_of(args[0], torch.complex(plain.real, -plain.imag))
        return result

    def _swapped(self, args: Any) -> Any:
        if isinstance(args, list | tuple):
            return [self._swapped(arg) for arg in args]
        if id(args) in self.substitutes:
            return self.substitutes[id(args)]
        return args.detach() if isinstance(args, Tensor) and args.requires_grad else args

    def _apply(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name in READS_OUT:
            raise Untraceable("branches on its data, or reads a number out of a tensor")
        if isinstance(out := kwargs.pop("out", None), Tensor):
            with self:
                return out.copy_(func.overloadpacket(*args, **kwargs))
        is_complex = any(x.is_complex() for x in among(args)) or any(type(x) is complex for x in args)
        rules = COMPLEX_RULES if is_complex else RULES
        in_place = name not in rules and name.endswith("_") and name[:-1] in rules
        with self:
            if name in rules or in_place:
                result = rules[name[:-1] if in_place else name](self, *args, **kwargs)
                if in_place:
                    return args[0].copy_(result)
                if result is not NotImplemented:
                    return as_indices(result) if name in KEEP_INTEGERS and _are_integers(args) else result
            if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                return result
            if func not in decomposition_table or _facts(func)[2]:
                raise NoRule
            try:
                return decomposition_table[func](*args, **kwargs)
            except (RuntimeError, TypeError, AssertionError, RecursionError):
                raise NoRule from None


def _are_integers(args: Any) -> bool:
    return all(x.dtype == torch.int64 for x in among(args)) and not any(type(x) is float for x in args)


def _one_for_each_axis(index: Any) -> tuple[Any, ...]:
    """A traced mask is a float, which torch would take to index one axis, however many it has."""
    return torch.where(index) if has_proxies(index) and index.is_floating_point() else (index,)


class _FunctionGuard(TorchFunctionMode):
    """Watches what is no operator: ways out of tracing, such as numpy(), and the model's use of autograd."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, tracer = getattr(func, "__name__", ""), self.tracer
        if name in ("__get__", "__set__"):
            name = getattr(func.__self__, "__name__", "") + "_" * (name == "__set__")
        if name == "__invert__" and has_proxies(args[0]):  # it would refuse a float for a truth value
            return torch.bitwise_not(args[0])
        if name in ("__getitem__", "__setitem__") and isinstance(args[1], tuple) and len(args[1]) > 1:
            args = args[0], tuple(chain(*map(_one_for_each_axis, args[1]))), *args[2:]
        if name in ("numpy", "tolist", "__array__") and has_proxies(args[0]):
            raise Untraceable(f"leaves PyTorch through {name}()")
        if name in ("register_hook", "backward"):
            raise Untraceable(f"works on gradients itself, with {name}()")
        if name in DIFFERENTIATES and not tracer.autograd:
            raise Needs("autograd")
        tracer.is_detaching = name in ("detach", "data", "gumbel_softmax")
        try:
            return tracer.picks.call(func, name, args, kwargs or {})
        finally:
            tracer.is_detaching = False
