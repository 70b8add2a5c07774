"""Any elementwise function of a step and each earlier one, such as attention without a softmax.

Such a tensor is only noted, as an expression, until it is reduced over the earlier steps. Entries that
pair a step with a later one are taken to add nothing, as in any causal model. The check confirms that.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from gil_lightning.engines.fused.front.proxies import MOST, PAIRS, Untraceable, floats, numbers, untraced
from gil_lightning.engines.fused.front.tracer import NoRule, Tracer
from gil_lightning.engines.fused.graph import UNITS

WIDEST = 64  # features of a query, key or value, whose sums are unrolled


@dataclass(frozen=True, eq=False)
class Term:
    """A formula of its `args`, a "dot" of two, a "number", or `values` [heads, T, ·].

    Of those, a pair of steps (t, s) reads a "query" at t, a "key" at s, and a "lag" at t - s.
    """

    op: str
    args: tuple["Term", ...] = ()
    values: Any = None

    def for_heads(self, heads: np.ndarray, done: dict["Term", "Term"]) -> "Term":
        """The same expression, for those heads."""
        if self not in done:
            values = self.values[heads] if isinstance(self.values, np.ndarray) else self.values
            done[self] = replace(self, args=tuple(x.for_heads(heads, done) for x in self.args), values=values)
        return done[self]


class Formula(NamedTuple):
    """What a `pairs` node computes: the `reduction` over s of the last instruction times the last operand."""

    reduction: str  # "total" or "largest"
    kinds: tuple[str, ...]  # of each operand: "query", "key" or "lag"
    instructions: tuple[
        tuple[Any, ...], ...
    ]  # ("read", operand), ("dot", two), ("number", x), (op, earlier ones)


def dot(q: np.ndarray, k: np.ndarray) -> Term:
    return Term("dot", (Term("query", values=q), Term("key", values=k)))


def number(value: float) -> Term:
    return Term("number", values=float(value))


def term_of(x: np.ndarray) -> Term:
    """An ordinary tensor [heads, T, T] as a term. Only its lower triangle counts."""
    steps, is_constant = x.shape[-1], numbers(x[:, -1]).min() >= MOST + PAIRS
    t, s = np.tril_indices(steps)
    lower = x[:, t, s]
    if is_constant and (lower == lower[0, 0]).all():
        return number(lower[0, 0])
    for op, values, at in (("query", x[:, :, 0], t), ("key", x[:, -1], s), ("lag", x[:, :, 0], t - s)):
        if (values[:, at] == lower).all() or (is_constant and np.allclose(values[:, at], lower, 1e-5, 1e-7)):
            term = Term(op, values=values[..., None].copy())
            return Term("stop", (term,)) if numbers(values).min() >= MOST + PAIRS else term
    own = np.diagonal(x, 0, 1, 2)[..., None]
    if is_constant and own.all() and not np.allclose(own, 1):  # such as a decay whose rows are normalised
        return Term("mul", (term_of(np.broadcast_to(own, x.shape)), term_of(x / own)))
    raise NoRule


def below_diagonal(term: Term) -> np.ndarray:
    """The values of a term that is a query's, and zero on the diagonal. Raises NoRule for any other."""
    match term:
        case Term("where", (Term("stop", (mask,)), Term("query") as query, Term("number", values=0.0))):
            kept = mask.values != 0
        case Term("where", (Term("stop", (mask,)), Term("number", values=0.0), Term("query") as query)):
            kept = mask.values == 0
        case _:
            raise NoRule
    if mask.op != "lag" or kept[:, 0].any() or not kept[:, 1:].all():
        raise NoRule
    return query.values


def dropped(tracer: Tracer, term: Term, rate: float) -> Term:
    """After dropout. Each query draws a number, and a hash of that and the key's step decides."""
    leaves, trace = [term], tracer.trace
    while leaves[0].op not in ("query", "key") or trace.proxies.open(leaves[0].values).trajectory.max() < 0:
        leaves = [*leaves[0].args, *leaves[1:]]
    anchor, steps = leaves[0].values[..., :1], np.arange(trace.steps)
    with untraced():
        draw = floats(trace.record("uniform", [anchor], steps=steps))
    least, step = (
        np.broadcast_to(floats(x), anchor.shape) for x in (trace.number("rate", rate), steps[:, None])
    )
    mixed = Term("absorb", (Term("query", values=draw), Term("key", values=step)))
    kept = Term("le", (Term("query", values=least), Term("fraction", (mixed,))))
    return Term("mul", (term, Term("mul", (kept, number(1 / (1 - rate))))))


def combined(op: str, args: list[Term]) -> Term:
    """An elementwise formula, less what would change nothing."""
    if op == "where" and args[0].op == "number":
        return args[1 if args[0].values else 2]
    if op in UNITS and args[1].op == "number" and args[1].values == UNITS[op]:
        return args[0]
    return Term(op, tuple(args))


def reduced(tracer: Tracer, reduction: str, term: Term, values: np.ndarray) -> Tensor:
    """[heads, T, ·]: over all s up to t, the sum or the largest of term(t, s) * values[s]."""
    operands: dict[Any, np.ndarray] = {}
    instructions: dict[tuple[Any, ...], int] = {}
    done: dict[Term, int] = {}

    def operand(leaf: Term) -> int:
        operands.setdefault(key := (leaf.op, leaf.values.shape, leaf.values.tobytes()), leaf.values)
        return list(operands).index(key)

    def instruction(term: Term) -> int:
        if term not in done:
            if term.args:
                line = term.op, *map(operand if term.op == "dot" else instruction, term.args)
            else:
                line = ("number", term.values) if term.op == "number" else ("read", operand(term))  # type: ignore[assignment]
            done[term] = instructions.setdefault(line, len(instructions))
        return done[term]

    instruction(term)
    arrays = [*operands.values(), values]
    if max(x.shape[-1] for x in arrays) > WIDEST:
        raise Untraceable(f"has attention heads of more than {WIDEST} units")
    formula = Formula(reduction, (*(key[0] for key in operands), "key"), tuple(instructions))
    with untraced():
        arrays = list(map(floats, arrays))
        return tracer.record("pairs", arrays, values.shape[-1], formula, np.arange(tracer.trace.steps))
