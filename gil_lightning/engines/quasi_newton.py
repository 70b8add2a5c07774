"""BFGS, handed one loss and gradient at a time so that every engine can drive it.

Up to `DENSE` weights it keeps the whole inverse Hessian H: as the list of its updates while that is quicker
to read, and then as a matrix. Past that it is L-BFGS, whose memory is linear in the weights.
The line search meets the weak Wolfe conditions (Nocedal and Wright, 2006, chapters 3, 6 and 7).
The routines are in one file because Numba's cache misses edits to a callee in another.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from gil_lightning.utils.compile_cache import cached_by_source

DENSE, SMALL = 2500, 700  # weights. The matrix of a small model stays in the cache
PAIRS, PAIRS_FLOATS = 100, 2 * 10**7  # L-BFGS keeps so many steps, or as many as fit in so many floats
FIRST_SCALE = 0.01  # of H, before any curvature is known
ARMIJO, CURVATURE, TRIES = 1e-4, 0.9, 20
ROUNDING = 1e-4  # of the value. Within it, a step is judged by its slope (Hager and Zhang, 2005)

# The rows of `vectors`: the accepted weights, those to evaluate next, each one's decay, the gradient and the
# search direction at the accepted weights, and the s and u of an update H += s uᵀ + u sᵀ that is waiting.
WEIGHTS, TRIAL, DECAY, GRADIENT, DIRECTION, STEP, CORRECTION = range(7)
# The entries of `scalars`. VALUE is what is minimised; SLOPE to TRIED belong to the line search.
FLOOR, VALUE, LOSS, USED, UPDATES, STUCK, SLOPE, LENGTH, LOW, HIGH, TRIED = range(11)


class QuasiNewton(NamedTuple):
    """All of the method's state, as arrays, so that a checkpoint resumes it to the bit."""

    scalars: np.ndarray
    vectors: np.ndarray
    matrix: np.ndarray  # the lower triangle of H, row after row; empty under L-BFGS
    pairs: np.ndarray  # [2, kept, weights]: the s and u of H's first updates, or L-BFGS's latest s and y

    @staticmethod
    def at(weights: np.ndarray, decay: np.ndarray, floor: float, dense: int = DENSE) -> "QuasiNewton":
        """Minimises log(loss + floor) + sum(decay * weights²) / 2. Without a floor it takes no logarithm."""
        size = len(weights)
        scalars, vectors = np.zeros(TRIED + 1), np.zeros((CORRECTION + 1, size))
        scalars[[FLOOR, VALUE, LOSS]] = floor, np.inf, np.inf
        vectors[[WEIGHTS, TRIAL, DECAY]] = weights, weights, decay
        kept = max(3, min(PAIRS, PAIRS_FLOATS // (2 * size))) if size > dense else size // 3 * (size > SMALL)
        matrix = np.zeros(0 if size > dense else size * (size + 1) // 2, np.float32)
        return QuasiNewton(scalars, vectors, matrix, np.zeros((2, kept, size), np.float32))

    def tell(self, loss: float, gradient: np.ndarray) -> None:
        """Takes the loss and its gradient, which it overwrites, at `trial`, and sets the next `trial`."""
        _tell(*self, loss, gradient)

    @property
    def weights(self) -> np.ndarray:
        return self.vectors[WEIGHTS]

    @property
    def trial(self) -> np.ndarray:
        return self.vectors[TRIAL]

    @property
    def loss(self) -> float:
        return float(self.scalars[LOSS])

    @property
    def value(self) -> float:
        return float(self.scalars[VALUE])

    @property
    def is_stuck(self) -> bool:
        """Whether not even a step down the gradient lowers the value."""
        return bool(self.scalars[STUCK])


def _native(function: Any) -> Any:
    """Sums may be reordered, to fill vectors. NaN and infinity keep their meaning."""
    with cached_by_source((Path(__file__),)) as can_cache:
        return njit(function, cache=can_cache, error_model="numpy", fastmath={"reassoc", "contract"})


@_native
def _dot(a: Any, b: Any) -> float:
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@_native
def _add(total: Any, factor: float, a: Any) -> None:
    for i in range(len(a)):
        total[i] += factor * a[i]


@_native
def _single(a: Any, factor: float) -> Any:
    """`factor * a` in float32, without the tiny numbers whose products would be denormal, and slow."""
    result = np.empty(len(a), np.float32)
    for i in range(len(a)):
        value = factor * a[i]
        result[i] = value if abs(value) > 1e-12 else 0.0
    return result


@_native
def _times_matrix(matrix: Any, s: Any, u: Any, g: Any) -> Any:
    """Adds s uᵀ + u sᵀ to H, and returns H g, in one pass over H."""
    product = np.empty(len(g), np.float32)
    for i in range(len(g)):
        row = matrix[i * (i + 1) // 2 : (i + 1) * (i + 2) // 2]
        own_s, own_u, own_g, total, product[i] = s[i], u[i], g[i], np.float32(0), 0
        for j in range(len(row)):
            value = row[j] + own_u * s[j] + own_s * u[j]
            row[j] = value
            total += value * g[j]
            product[j] += value * own_g
        product[i] = total
    return product


@_native
def _times_updates(steps: Any, corrections: Any, g: Any, backwards: bool) -> Any:
    """H g, for H as the list of its updates. Every other call goes `backwards`, to begin in the cache."""
    product = _single(g, FIRST_SCALE)
    for turn in range(len(steps)):
        k = len(steps) - 1 - turn if backwards else turn
        s, u, sg, ug = steps[k], corrections[k], np.float32(0), np.float32(0)
        for j in range(len(g)):
            sg += s[j] * g[j]
            ug += u[j] * g[j]
        for j in range(len(g)):
            product[j] += ug * s[j] + sg * u[j]
    return product


@_native
def _fill_matrix(matrix: Any, steps: Any, corrections: Any) -> None:
    """Sets the matrix to H after those updates, eight rows at a time."""
    size = steps.shape[1]
    for i in range(len(matrix)):
        matrix[i] = 0
    for i in range(size):
        matrix[i * (i + 3) // 2] = FIRST_SCALE
    for first in range(0, size, 8):
        for k in range(len(steps)):
            s, u = steps[k], corrections[k]
            for i in range(first, min(first + 8, size)):
                row, own_s, own_u = matrix[i * (i + 1) // 2 : (i + 1) * (i + 2) // 2], s[i], u[i]
                for j in range(len(row)):
                    row[j] += own_u * s[j] + own_s * u[j]


@_native
def _dense_direction(vectors: Any, matrix: Any, pairs: Any, updates: int, s: Any, y: Any, g: Any) -> None:
    """Sets the direction to -H g, for H after the BFGS update, which H takes at its next pass."""
    step, u, direction, sy = vectors[STEP], vectors[CORRECTION], vectors[DIRECTION], _dot(s, y)
    if not updates:
        for i in range(len(s)):
            step[i], u[i], direction[i] = 0, 0, FIRST_SCALE * (y[i] - g[i])
    norm, balance = math.sqrt(_dot(g, g)), math.sqrt(math.sqrt(_dot(u, u) / _dot(step, step)))
    new_s, new_u, unit = _single(step, balance), _single(u, 1 / balance), _single(g, 1 / norm)
    if updates < pairs.shape[1]:
        for i in range(len(s)):
            pairs[0, updates, i], pairs[1, updates, i] = new_s[i], new_u[i]
        product = _times_updates(pairs[0, : updates + 1], pairs[1, : updates + 1], unit, updates % 2 == 1)
    else:
        if updates == pairs.shape[1]:
            _fill_matrix(matrix, pairs[0], pairs[1])
        product = _times_matrix(matrix, new_s, new_u, unit)
    _add(direction, norm, product)  # now H y
    share = (1 + _dot(y, direction) / sy) / 2
    for i in range(len(s)):
        step[i], u[i] = s[i], (share * s[i] - direction[i]) / sy
    sg, ug = _dot(s, g), _dot(u, g)
    for i in range(len(s)):
        direction[i] = -norm * product[i] - ug * s[i] - sg * u[i]


@_native
def _limited_direction(direction: Any, pairs: Any, updates: int, s: Any, y: Any, g: Any) -> None:
    """Sets the direction to -H g by the two-loop recursion. Each pair is scaled so that s·y = 1."""
    steps, changes, kept, root = pairs[0], pairs[1], pairs.shape[1], math.sqrt(_dot(s, y))
    for i in range(len(s)):
        steps[updates % kept, i], changes[updates % kept, i] = s[i] / root, y[i] / root
    norm = math.sqrt(_dot(g, g))
    q, alphas = _single(g, 1 / norm), np.empty(min(updates + 1, kept), np.float32)
    for age in range(len(alphas)):
        alphas[age] = _dot(q, steps[(updates - age) % kept])
        _add(q, -alphas[age], changes[(updates - age) % kept])
    q = _single(q, root * root / _dot(y, y))
    for age in range(len(alphas) - 1, -1, -1):
        k = (updates - age) % kept
        _add(q, alphas[age] - _dot(q, changes[k]), steps[k])
    for i in range(len(s)):
        direction[i] = -norm * q[i]


@_native
def _begin_line(scalars: Any, vectors: Any, afresh: bool) -> None:
    """Begins a line search. `afresh` forgets the curvature, and goes a short way down the gradient."""
    gradient, direction = vectors[GRADIENT], vectors[DIRECTION]
    if afresh or not _dot(gradient, direction) < 0:
        norm = math.sqrt(_dot(gradient, gradient))
        for i in range(len(gradient)):
            direction[i] = -0.1 / norm * gradient[i]
        scalars[UPDATES], scalars[STUCK] = 0, not 0 < norm < math.inf
    scalars[SLOPE] = _dot(gradient, direction)
    scalars[LENGTH], scalars[LOW], scalars[HIGH], scalars[TRIED] = 1, 0, math.inf, 0


@_native
def _tell(scalars: Any, vectors: Any, matrix: Any, pairs: Any, loss: float, gradient: Any) -> None:
    trial, before, direction = vectors[TRIAL], vectors[GRADIENT], vectors[DIRECTION]
    length, floor = scalars[LENGTH], scalars[FLOOR]
    value, factor = (math.log(loss + floor), 1 / (loss + floor)) if floor else (loss, 1.0)
    for i in range(len(trial)):
        value += vectors[DECAY, i] * trial[i] * trial[i] / 2
        gradient[i] = factor * gradient[i] + vectors[DECAY, i] * trial[i]
    slope, rise, is_first = _dot(gradient, direction), value - scalars[VALUE], scalars[USED] == 0
    scalars[USED] += 1
    scalars[TRIED] += 1
    by_slope = rise <= ROUNDING and slope <= -CURVATURE * scalars[SLOPE]
    falls = math.isfinite(slope + value) and (rise <= ARMIJO * length * scalars[SLOPE] or by_slope)
    is_enough = falls and slope >= CURVATURE * scalars[SLOPE]
    if is_enough and not is_first:
        s, y = np.empty(len(trial)), np.empty(len(trial))
        for i in range(len(trial)):
            s[i], y[i] = length * direction[i], gradient[i] - before[i]
        if len(matrix):
            _dense_direction(vectors, matrix, pairs, int(scalars[UPDATES]), s, y, gradient)
        else:
            _limited_direction(direction, pairs, int(scalars[UPDATES]), s, y, gradient)
        scalars[UPDATES] += 1
    if is_enough or is_first:
        for i in range(len(trial)):
            vectors[WEIGHTS, i], before[i] = trial[i], gradient[i]
        scalars[VALUE], scalars[LOSS] = value, loss
        _begin_line(scalars, vectors, is_first)
    elif scalars[TRIED] >= TRIES:
        was_fresh = scalars[UPDATES] == 0
        _begin_line(scalars, vectors, True)
        scalars[STUCK] += was_fresh
    else:
        scalars[LOW if falls else HIGH] = length
        if scalars[HIGH] == math.inf:
            scalars[LENGTH] = 3 * length
        elif scalars[LOW] > 0:
            scalars[LENGTH] = (scalars[LOW] + scalars[HIGH]) / 2
        else:  # to the lowest point of a parabola
            share = -scalars[SLOPE] * length / 2 / (rise - scalars[SLOPE] * length)
            scalars[LENGTH] = length * (0.5 if share > 0.5 else share if share > 0.1 else 0.1)
    for i in range(len(trial)):
        trial[i] = vectors[WEIGHTS, i] + scalars[LENGTH] * direction[i]


@intrinsic
def _call(_: Any, function: Any, table: Any) -> Any:
    """Calls `function(table, 1)`, given both addresses."""

    def emit(context: Any, builder: Any, signature: Any, addresses: Any) -> None:
        word = ir.IntType(64)
        pointer = ir.FunctionType(ir.VoidType(), [word, word]).as_pointer()
        builder.call(builder.inttoptr(addresses[0], pointer), [addresses[1], word(1)])

    return types.void(types.int64, types.int64), emit


@_native
def minimise_compiled(
    state: Any, function: int, table: int, rows: Any, places: Any, total: Any, scale: float, losses: Any
) -> int:
    """Fills `losses` with the accepted loss after each gradient, until it is stuck, and returns how many.

    `function(table, 1)` reads the weights from `rows[0, places]`, and leaves their gradient in
    `rows[1, places]` and the loss over `scale` in `total[0]`.
    """
    scalars, vectors, matrix, pairs = state
    gradient = np.empty(len(places))
    for taken in range(len(losses)):
        if scalars[STUCK]:
            return taken
        for i in range(rows.shape[1]):
            rows[0, i], rows[1, i], rows[2, i] = 0, 0, 0
        for i in range(len(places)):
            rows[0, places[i]] = vectors[TRIAL, i]
        _call(function, table)  # type: ignore[call-arg]  # Numba supplies the first argument
        for i in range(len(places)):
            gradient[i] = rows[1, places[i]]
        _tell(scalars, vectors, matrix, pairs, total[0] * scale, gradient)
        losses[taken] = scalars[LOSS]
    return len(losses)
