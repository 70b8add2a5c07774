"""The kernels of a `pairs` node, which reduces a formula of a step and each earlier one.

Nothing is kept for the backward pass, which works the formula out again.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.formulas import COMPARISONS, FORMULAS
from gil_lightning.engines.fused.back.pair_heads import Head, HeadBySteps
from gil_lightning.engines.fused.back.routine import Routine
from gil_lightning.engines.fused.derivative import SLOPES
from gil_lightning.engines.fused.graph import Node
from gil_lightning.engines.fused.schedule import Lanes


@contextmanager
def _heads(code: Routine, node: Node) -> Iterator[Head]:
    with code.loop(0, len(node.args[0].places)) as head:
        yield (HeadBySteps if code.lanes is Lanes.STEPS else Head)(code, node, head)


def _formula(code: Routine, op: str, *operands: Any) -> Vec:
    x, *others = map(code.vec, operands)
    if op in COMPARISONS:
        return COMPARISONS[op](x, *others).choose(1, 0)
    return x.differs(0).choose(*others) if op == "where" else FORMULAS[op](x, *others)


def _lines(node: Node, op: str) -> dict[int, list[int]]:
    """The operands of each such instruction, by its line."""
    return {line: args for line, (own, *args) in enumerate(node.detail.instructions) if own == op}


def _evaluator(head: Head, node: Node) -> Callable[[], list[Vec]]:
    """What gives each instruction's value for the pair at hand."""
    dots = _lines(node, "dot").items()
    products = {line: head.product(head.operands[q](head.block), k) for line, (q, k) in dots}
    queries = {i: head.read(i, 0) for [i] in _lines(node, "read").values() if head.kinds[i] == "query"}

    def evaluate() -> list[Vec]:
        values: list[Vec] = []
        for line, (op, *args) in enumerate(node.detail.instructions):
            if op == "read":
                values.append(queries.get(args[0]) or head.read(args[0], 0))
            elif op in ("number", "dot"):
                values.append(head.code.vec(args[0]) if op == "number" else products[line]())
            else:
                values.append(_formula(head.code, op, *(values[i] for i in args)))
        return values

    return evaluate


def pairs(code: Routine, nodes: list[Node]) -> None:
    [node] = nodes
    with _heads(code, node) as head, head.queries():
        evaluate, result = _evaluator(head, node), head.result(head.block)
        if node.detail.reduction == "largest":
            top = Variable(code, -math.inf)
            with head.keys():
                top.value = FORMULAS["maximum"](top.value, head.masked(evaluate()[-1], -math.inf))
            result.set(head.head, value=top.value)
            return
        first = head.head * head.widths[-1]
        weigh = head.sum_over_keys(len(head.kinds) - 1, lambda d, total: result.set(first + d, value=total))
        with head.keys():
            weigh(head.masked(evaluate()[-1]))


def _gradients(code: Routine, node: Node, values: list[Vec], d_weight: Vec) -> dict[int, Vec]:
    """Reverse-mode differentiation of the instructions. A line that nothing reaches is left out."""
    gradients = {len(values) - 1: d_weight}
    for line, (op, *args) in reversed(list(enumerate(node.detail.instructions))):
        for i, slope in zip(args, SLOPES.get(op, ()), strict=False):
            if slope and line in gradients:
                operands = (values[j] for j in args)
                part: Any = slope(partial(_formula, code), gradients[line], values[line], *operands)
                gradients[i] = gradients[i] + part if i in gradients else part
    return gradients


def _pass_back(head: Head, node: Node) -> None:
    """For the queries at hand."""
    code, result, last = head.code, head.result(head.block), len(head.kinds) - 1

    def add_to_query(operand: int, d: Any, value: Vec) -> None:
        result.set(head.place(operand, d), value=result.get(head.place(operand, d)) + value)

    for i in (i for i, kind in enumerate(head.kinds) if kind == "query"):
        with code.loop(0, head.widths[i]) as d:
            result.set(head.place(i, d), value=code.vec(0))
    evaluate, dy = _evaluator(head, node), code.anywhere(node.args[-1])(head.block)
    d_weight, to_values = head.product(dy, last), head.sum_over_queries(dy, last)
    through_dots = [
        (line, take)
        for line, (q, k) in _lines(node, "dot").items()
        for take in (
            head.sum_over_keys(k, partial(add_to_query, q)),
            head.sum_over_queries(head.operands[q](head.block), k),
        )
    ]
    reads = _lines(node, "read")
    own = {i: Variable(code, 0) for [i] in reads.values() if head.kinds[i] == "query"}
    with head.keys():
        values = evaluate()
        gradients = _gradients(code, node, values, d_weight())
        to_values(head.masked(values[-1]))
        for line, take in through_dots:
            take(head.masked(gradients.get(line, code.vec(0))))
        for line in sorted(reads.keys() & gradients.keys()):
            [i], gradient = reads[line], head.masked(gradients[line])
            if i in own:
                own[i].value += gradient
            else:
                head.add(i, 0, gradient, 1)
    for i, total in own.items():
        add_to_query(i, 0, total.value)


def pairs_back(code: Routine, nodes: list[Node]) -> None:
    """The gradients of the operands, side by side."""
    with _heads(code, nodes[0]) as head:
        with head.queries():
            _pass_back(head, nodes[0])
        head.finish()
