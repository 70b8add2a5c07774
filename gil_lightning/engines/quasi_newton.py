"""BFGS, handed one loss and gradient at a time so that every engine can drive it.

Up to `DENSE` weights it keeps the whole inverse Hessian, H = FIRST_SCALE I + M + Sᵀ T S. The rows of S are
the latest steps, and T is tridiagonal. They are added to the matrix M only once that is quicker to read,
since reading is what takes the time. Past `DENSE` it is L-BFGS, whose memory is linear in the weights.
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

from gil_lightning.engines.aligned import LINE, zeros
from gil_lightning.utils.compile_cache import cached_by_source

DENSE = 2500  # weights
LISTED, FOLDED = 0.7, 8  # steps that S holds: at first for each weight, and then in all
PAIRS, PAIRS_FLOATS = 100, 2 * 10**7  # L-BFGS keeps so many steps, or as many as fit in so many floats
FIRST_SCALE = 0.01  # of H, before any curvature is known
ARMIJO, CURVATURE, TRIES = 1e-4, 0.9, 20
ROUNDING = 1e-4  # of the value. Within it, a step is judged by its slope (Hager and Zhang, 2005)

# The rows of `vectors`: the accepted weights, those to evaluate next, each one's decay, and the gradient and
# the search direction at the accepted weights.
WEIGHTS, TRIAL, DECAY, GRADIENT, DIRECTION = range(5)
# The entries of `scalars`. VALUE is what is minimised; SLOPE to TRIED belong to the line search.
FLOOR, VALUE, LOSS, USED, UPDATES, STUCK, SLOPE, LENGTH, LOW, HIGH, TRIED = range(11)


class QuasiNewton(NamedTuple):
    """All of the method's state, as arrays, so that a checkpoint resumes it to the bit."""

    scalars: np.ndarray
    vectors: np.ndarray
    band: np.ndarray  # T's diagonal, and the entries beside it
    matrix: np.ndarray  # M's lower triangle, each row padded to whole cache lines; empty under L-BFGS
    rows: np.ndarray  # S with rows of length 1, or L-BFGS's latest s and then y; and two to work in

    @staticmethod
    def at(weights: np.ndarray, decay: np.ndarray, floor: float, dense: int = DENSE) -> "QuasiNewton":
        """Minimises log(loss + floor) + sum(decay * weights²) / 2. Without a floor it takes no logarithm."""
        size = len(weights)
        scalars, vectors = np.zeros(TRIED + 1), np.zeros((DIRECTION + 1, size))
        scalars[[FLOOR, VALUE, LOSS]] = floor, np.inf, np.inf
        vectors[[WEIGHTS, TRIAL, DECAY]] = weights, weights, decay
        width = -(-size // LINE) * LINE
        if size > dense:
            floats, kept = 0, 2 * max(3, min(PAIRS, PAIRS_FLOATS // (2 * size)))
        else:
            floats, kept = width * (width + LINE) // 2, math.ceil(LISTED * size / FOLDED) * FOLDED
        return QuasiNewton(scalars, vectors, np.zeros((2, kept)), zeros(floats), zeros(kept + 2, width))

    def tell(self, loss: float, gradient: np.ndarray) -> None:
        """Takes the loss and its gradient, which it overwrites, at `trial`, and sets the next `trial`."""
        _tell(tuple(self), loss, gradient)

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
def _norm(a: Any) -> float:
    return math.sqrt(_dot(a, a))


@_native
def _add(total: Any, factor: float, a: Any) -> None:
    for i in range(len(a)):
        total[i] += factor * a[i]


@_native
def _set(row: Any, factor: float, a: Any) -> None:
    """Sets the row to `factor * a`, without the tiny numbers whose products would be denormal, and slow."""
    for i in range(len(a)):
        value = factor * a[i]
        row[i] = value if abs(value) > 1e-12 else 0.0


@_native
def _row(matrix: Any, i: int) -> Any:
    width = i // LINE * LINE + LINE
    first = width * (width - LINE) // 2 + i % LINE * width
    return matrix[first : first + width]


@_native
def _times_matrix(product: Any, matrix: Any, g: Any) -> None:
    for i in range(0, len(g), 4):
        a, b, c, d = _row(matrix, i), _row(matrix, i + 1), _row(matrix, i + 2), _row(matrix, i + 3)
        ga, gb, gc, gd = g[i], g[i + 1], g[i + 2], g[i + 3]
        ag, bg, cg, dg = -a[i] * ga, -b[i + 1] * gb, -c[i + 2] * gc, -d[i + 3] * gd  # or they count twice
        for j in range(len(a)):
            ag, bg, cg, dg = ag + a[j] * g[j], bg + b[j] * g[j], cg + c[j] * g[j], dg + d[j] * g[j]
            product[j] += ga * a[j] + gb * b[j] + gc * c[j] + gd * d[j]
        for k, total in enumerate((ag, bg, cg, dg)):
            product[i + k] += total


@_native
def _times_band(band: Any, x: Any, k: int) -> float:
    """Entry k of T x."""
    before, after = band[1, k - 1] * x[k - 1] if k else 0, band[1, k] * x[k + 1] if k + 1 < len(x) else 0
    return before + band[0, k] * x[k] + after


@_native
def _times_steps(product: Any, steps: Any, count: int, band: Any, g: Any) -> None:
    """Adds Sᵀ T S g, for the first `count` steps. Each is added while it is still in the cache."""
    dots = np.zeros(count + 1)
    for turn in range(count + 3):
        new, old = min(turn, count - 1), max(turn - 3, 0)
        factor, total = np.float32(_times_band(band, dots, old) if turn >= 3 else 0), np.float32(0)
        for j in range(len(g)):
            total += steps[new, j] * g[j]
            product[j] += factor * steps[old, j]
        dots[new] = total


@_native
def _add_to_matrix(matrix: Any, steps: Any, band: Any) -> None:
    """Adds Sᵀ T S, `FOLDED` steps in each pass."""
    mixed = np.empty((FOLDED, steps.shape[1]), np.float32)
    for first in range(0, len(steps), FOLDED):
        own = steps[first : first + FOLDED]
        for k in range(first, first + FOLDED):
            for i in range(steps.shape[1]):
                mixed[k - first, i] = _times_band(band, steps[:, i], k)
        for i in range(steps.shape[1]):
            row, m = _row(matrix, i), mixed[:, i]
            factors = m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7]
            for j in range(len(row)):
                value = row[j]
                for k in range(FOLDED):
                    value += factors[k] * own[k, j]
                row[j] = value
            for j in range(i + 1, len(row)):
                row[j] = 0


@_native
def _dense_direction(state: Any, s: Any, y: Any, g: Any) -> None:
    """Sets the direction to -H g, for H after the BFGS update H += s uᵀ + u sᵀ.

    u is a sum of multiples of s and of the new direction. So the update is two entries of T.
    """
    scalars, vectors, band, matrix, rows = state
    direction, steps, unit, product = vectors[DIRECTION], rows[:-2], rows[-2], rows[-1]
    updates, listed, length, norm = int(scalars[UPDATES]), len(steps) - 1, _norm(s), _norm(g)
    k = updates if updates <= listed else (updates - listed - 1) % (FOLDED - 1) + 1
    _set(steps[k], 1 / length, s)
    band[0, k], band[1, k] = 0, 0
    if updates == listed:
        for i in range(len(matrix)):
            matrix[i] = 0
    if updates == listed or (updates > listed and k == FOLDED - 1):
        _add_to_matrix(matrix, steps[: k + 1], band)
        _set(steps[0], 1 / length, s)
        k, band[0, 0], band[1, 0] = 0, 0, 0
    _set(unit, 1 / norm, g)
    _set(product, FIRST_SCALE, unit)
    _times_steps(product, steps, k + 1, band, unit)
    if updates >= listed:
        _times_matrix(product, matrix, unit)
    _set(direction, 0, s)
    _add(direction, norm, product[: len(s)])  # now H g, and H y = H g + along * s
    along = 1 / scalars[LENGTH] if updates else FIRST_SCALE * _norm(vectors[GRADIENT]) / length
    sy, sg = _dot(s, y), _dot(s, g)
    of_s = ((1 + _dot(y, direction) / sy) / 2 - along / 2) / sy  # u = of_s * s - H g / sy
    turn, keep = 2 * of_s * sg - _dot(direction, g) / sy, 1 - sg / sy
    for i in range(len(s)):
        direction[i] = -keep * direction[i] - turn * s[i]
    band[0, k] = 2 * (of_s + turn / (keep * sy)) * length**2
    band[1, k] = length * _norm(direction) / (keep * sy)


@_native
def _limited_direction(state: Any, s: Any, y: Any, g: Any) -> None:
    """Sets the direction to -H g by the two-loop recursion. Each pair is scaled so that s·y = 1."""
    scalars, vectors, _, _, rows = state
    updates, kept, root, norm = int(scalars[UPDATES]), len(rows) // 2 - 1, math.sqrt(_dot(s, y)), _norm(g)
    steps, changes, q = rows[:kept], rows[kept:-2], rows[-1]
    _set(steps[updates % kept], 1 / root, s)
    _set(changes[updates % kept], 1 / root, y)
    _set(q, 1 / norm, g)
    alphas = np.empty(min(updates + 1, kept), np.float32)
    for age in range(len(alphas)):
        alphas[age] = _dot(q, steps[(updates - age) % kept])
        _add(q, -alphas[age], changes[(updates - age) % kept])
    _set(q, root * root / _dot(y, y), q)
    for age in range(len(alphas) - 1, -1, -1):
        k = (updates - age) % kept
        _add(q, alphas[age] - _dot(q, changes[k]), steps[k])
    _set(vectors[DIRECTION], 0, s)
    _add(vectors[DIRECTION], -norm, q[: len(s)])


@_native
def _begin_line(scalars: Any, vectors: Any, afresh: bool) -> None:
    """Begins a line search. `afresh` forgets the curvature, and goes a short way down the gradient."""
    gradient, direction = vectors[GRADIENT], vectors[DIRECTION]
    if afresh or not _dot(gradient, direction) < 0:
        norm = _norm(gradient)
        for i in range(len(gradient)):
            direction[i] = -0.1 / norm * gradient[i]
        scalars[UPDATES], scalars[STUCK] = 0, not 0 < norm < math.inf
    scalars[SLOPE] = _dot(gradient, direction)
    scalars[LENGTH], scalars[LOW], scalars[HIGH], scalars[TRIED] = 1, 0, math.inf, 0


@_native
def _tell(state: Any, loss: float, gradient: Any) -> None:
    scalars, vectors, _, matrix, _ = state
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
            _dense_direction(state, s, y, gradient)
        else:
            _limited_direction(state, s, y, gradient)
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
    scalars, vectors = state[:2]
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
        _tell(state, total[0] * scale, gradient)
        losses[taken] = scalars[LOSS]
    return len(losses)
