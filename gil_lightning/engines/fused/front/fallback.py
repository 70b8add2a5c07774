"""Records an operator that has no rule as a call of PyTorch, if it reads nothing but weights."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gil_lightning.engines.fused.callbacks import Call, Operand
from gil_lightning.engines.fused.front.proxies import MOST, PAIRS, as_indices, floats, numbers, untraced
from gil_lightning.engines.operator_trace import listed, swapped

NOT_FUNCTIONS = (torch.Tag.nondeterministic_seeded, torch.Tag.data_dependent_output)


def called(tracer: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    """The operator's traced result, or None if it reads the data or its result's shape is unknown."""
    parts, operands, results = list[np.ndarray](), list[Operand](), list[Operand]()

    def add(known: list[Operand], x: Tensor) -> Operand:
        known.append(Operand(known[-1].end if known else 0, tuple(x.shape), x.dtype))
        return known[-1]

    def packed(x: Tensor) -> Operand:
        parts.append(floats(x).ravel())
        return add(operands, x)

    if operator._schema.is_mutable or any(tag in operator.tags for tag in NOT_FUNCTIONS):
        return None
    args, kwargs = swapped([args, kwargs], Tensor, packed)
    if tracer.trace.matrix(given := np.concatenate(parts)) is None or ((numbers(given) - MOST) < PAIRS).any():
        return None
    with untraced():
        shapes = swapped(
            [args, kwargs], Operand, lambda x: torch.empty(x.shape, dtype=x.dtype, device="meta")
        )
        try:
            for x in listed(operator(*shapes[0], **shapes[1])):
                add(results, x)
        except RuntimeError:
            return None
        y = tracer.record(
            "call", [given[None]], results[-1].end, Call(operator, args, kwargs, operands, results)
        )
        found = [_unpacked(result, floats(y)[0]) for result in results]
    return tuple(found) if len(operator._schema.returns) > 1 else found[0]


def _unpacked(result: Operand, y: np.ndarray) -> Tensor:
    """One result, out of the packed proxies. Truth values stay floats, as everywhere in a trace."""
    if result.dtype.is_floating_point or result.dtype.is_complex:
        return result.unpacked(y)
    x = replace(result, dtype=torch.float32).unpacked(y)
    return x if result.dtype == torch.bool else as_indices(x)
