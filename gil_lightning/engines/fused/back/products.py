"""The two products that a linear layer is made of, in tiles that fit the processor's registers."""

from functools import cache, partial, reduce
from itertools import product
from operator import add
from typing import Any

from gil_lightning.engines.fused.back.code import Variable, Vec
from gil_lightning.engines.fused.back.machine import AVX512, LANES
from gil_lightning.engines.fused.back.routine import Routine
from gil_lightning.engines.fused.graph import Node, strides

SUMS = 20 if AVX512 else 10  # held in registers at once
IN_FLIGHT = 8  # sums that hide the latency of a multiply-add
UNROLLED = 2 if AVX512 else 1  # on AVX2 each weight takes a register, and a second round spills the sums


def linear(code: Routine, nodes: list[Node]) -> None:
    [node] = nodes
    if code.memory.schedule.pairs_weights(node):
        return _linear_in_pairs(code, node)
    (rows, depth), width = node.args[0].places.shape, len(node.args[1].places)
    x, weight, start = code.here(node.args[0]), code.here(node.args[1].T), code.here(node.args[2])
    y, span = code.here(node.whole.shaped(rows, width)), code.span(weight.steps[1], start.steps[1])
    chains = max(1, min(IN_FLIGHT // width, depth // 4))  # a thin layer's sums are split
    with code.loop(0, rows) as r:
        for tile in code.tiles(width, SUMS, span):
            sums = [
                [Variable(code, 0 if c else start.get(r, j, count=n)) for j, n in tile] for c in range(chains)
            ]
            for stretch in code.tiles(depth, 4 * chains if chains > 1 else max(UNROLLED, SUMS // len(tile))):
                for i, (k, _) in enumerate(stretch):
                    factor = x.get(r, k)
                    for total, (j, n) in zip(sums[i % chains], tile, strict=True):
                        total.value = weight.get(k, j, count=n).fma(factor, total.value)
            for (j, n), parts in zip(tile, zip(*sums, strict=True), strict=True):
                y.set(r, j, value=reduce(add, [each.value for each in parts]), count=n)


def _paired(x: Vec, y: Vec) -> list[Vec]:
    """The even lanes of two vectors in turn, and the odd ones. Pairing those again gives the two back."""
    evens = [lane + side for lane in range(0, LANES, 2) for side in (0, LANES)]
    return [Vec(x.code, x.code.shuffle(x, y, [lane + odd for lane in evens])) for odd in (0, 1)]


def _linear_in_pairs(code: Routine, node: Node) -> None:
    """The same sums with half the loads: a vector holds two outputs, of the even lanes or of the odd."""
    (rows, depth), width = node.args[0].places.shape, len(node.args[1].places)
    x, weight, start = code.here(node.args[0]), code.here(node.args[1].T), code.here(node.args[2])
    y = code.here(node.whole.shaped(rows, width))
    with code.loop(0, rows) as r:
        for tile in code.tiles(width, SUMS // 2, 2):
            starts = (_paired(start.get(r, j), start.get(r, j + (n - 1))) for j, n in tile)
            sums = [[Variable(code, each) for each in pair] for pair in starts]
            for stretch in code.tiles(depth, UNROLLED):
                for k, _ in stretch:
                    factors = _paired(each := x.get(r, k), each)
                    for totals, (j, n) in zip(sums, tile, strict=True):
                        pair = code.repeated(weight.pointer, weight.index((k, j)), n)
                        for total, factor in zip(totals, factors, strict=True):
                            total.value = pair.fma(factor, total.value)
            for (even, odd), (j, n) in zip(sums, tile, strict=True):
                for i, output in enumerate(_paired(even.value, odd.value)[:n]):
                    y.set(r, j + i, value=output)


def turn(code: Routine, nodes: list[Node]) -> None:
    """Copies a matrix of single floats."""
    [node] = nodes
    rows, width = node.args[0].places.shape
    source, target = code.here(node.args[0]), code.here(node.whole.shaped(rows, width))
    with code.loop(0, rows) as r:
        for tile in code.tiles(width, 10):
            for j, _ in tile:
                target.set(r, j, value=source.get(r, j))


def outer(code: Routine, nodes: list[Node]) -> None:
    """Adds left[r, j] * right[r, k] to target[j, k], over the rows r of a chunk's blocks, the last first."""
    [node] = nodes
    target, (left, right) = node.target, node.args
    if (strides(target.places) or [])[0] == 1 or target.places.shape[1] == 1:
        target, left, right = target.T, right, left
    (height, width), total = target.places.shape, code.here(target)
    lefts, rights = code.anywhere(left), code.anywhere(right)
    span = code.span(total.steps[1], rights(0).steps[1])
    wide = min(-(-width // span), max(5, SUMS // height))
    first: Any = code.given("block")
    for columns in code.tiles(width, wide, span):
        for rows in code.tiles(height, SUMS // len(columns)):
            sums = [[Variable(code, total.get(j, k, count=n)) for k, n in columns] for j, _ in rows]
            with (
                code.loop(code.given("last") if node.stepwise else 0, first - 1, -1) as block,
                code.loop(0, len(left.places)) as r,
            ):
                a, b = lefts(block), rights(block)
                downs, acrosses = cache(partial(a.get, r)), cache(partial(b.get, r))
                pairs = product(range(len(rows)), range(len(columns)))
                for i, c in sorted(
                    pairs, key=lambda pair: pair[len(rows) < len(columns)]
                ):  # few in registers
                    factor = acrosses(columns[c][0], count=columns[c][1])
                    sums[i][c].value = downs(rows[i][0]).fma(factor, sums[i][c].value)
            for row, (j, _) in zip(sums, rows, strict=True):
                for each, (k, n) in zip(row, columns, strict=True):
                    total.set(j, k, value=each.value, count=n)
