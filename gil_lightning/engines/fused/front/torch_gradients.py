"""Gradients taken from PyTorch, by tracing autograd's own backward formula for an operator.

The chain rule through a formula of ours goes wrong where PyTorch has a special case, as for `norm` at zero.
"""

from typing import Any

import torch
from torch import Tensor

from gil_lightning.engines.fused.front import attention
from gil_lightning.engines.fused.front.arithmetic import formula, reduced_axes
from gil_lightning.engines.fused.front.proxies import floats, has_proxies, untraced
from gil_lightning.engines.fused.front.tracer import RULES, Tracer

ELEMENTWISE = (
    *("pow", "atan2", "hypot", "remainder", "tan", "sinh", "cosh", "asinh", "exp2"),
    *("asin", "acos", "acosh", "atanh", "fmod"),
    *("hardsigmoid", "hardswish", "clamp", "clip", "clamp_min", "clamp_max"),
)
REDUCTIONS = ("std", "norm", "linalg_vector_norm")


def _traced_by_autograd(tracer: Tracer, name: str, args: Any, kwargs: Any) -> tuple[Tensor, list[Any]]:
    """The result, and for each traced argument that argument and the derivative of the result's sum by it."""
    places = [i for i, arg in enumerate(args) if has_proxies(arg)]
    with torch.inference_mode(False), torch.enable_grad():
        with untraced():
            leaves = [torch.from_numpy(floats(x).copy()) if isinstance(x, Tensor) else x for x in args]
            for i in places:
                leaves[i].requires_grad = True
        tracer.is_differentiating = True
        try:
            y = getattr(torch.ops.aten, name)(*leaves, **kwargs)
            slopes = torch.autograd.grad(y, [leaves[i] for i in places], torch.ones(y.shape))
        finally:
            tracer.is_differentiating = False
    return y, [(args[i], slope) for i, slope in zip(places, slopes, strict=True)]


def _register(name: str) -> None:
    forward = RULES[name]

    def with_torchs_gradient(tracer: Tracer, *args: Any, **kwargs: Any) -> Tensor:
        is_exact = name == "pow" and not isinstance(args[1], Tensor) and args[1] >= 0  # the chain rule serves
        is_exact |= isinstance(args[0], Tensor) and args[0].dtype == torch.int64 and has_proxies(args[0])
        is_paired = (
            attention.paired_axes(tracer, args) if name in ELEMENTWISE else attention.are_scores(args[0])
        )
        if tracer.is_differentiating or is_exact or is_paired or not torch.is_grad_enabled():
            return forward(tracer, *args, **kwargs)
        if name in ELEMENTWISE:
            shape = torch.broadcast_shapes(*(x.shape for x in args if isinstance(x, Tensor)))
            args = tuple(x.expand(shape) if has_proxies(x) else x for x in args)
        y, pairs = _traced_by_autograd(tracer, name, args, kwargs)
        y = formula(tracer, "stop", floats(y))
        for x, slope in pairs:
            tangent = formula(tracer, "tangent", x, floats(slope))
            if name in REDUCTIONS:
                place = 1 if name == "std" else 2
                dim = args[place] if len(args) > place and not isinstance(args[place], bool) else None
                tangent = tangent.sum(reduced_axes(x, dim)).reshape(y.shape)
            y = y + tangent
        return y

    RULES[name] = with_torchs_gradient


for _name in (*ELEMENTWISE, *REDUCTIONS):
    _register(_name)
