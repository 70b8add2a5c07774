"""BFGS and L-BFGS against the textbook's formulas, and on problems whose answer is known."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from gil_lightning.engines import quasi_newton
from gil_lightning.engines.quasi_newton import DIRECTION, GRADIENT, UPDATES, QuasiNewton
from gil_lightning.engines.quasi_newton_state import restored

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(40, 17)), RNG.normal(size=40)


def squares(w):
    return np.mean((A @ w - B) ** 2), 2 * A.T @ (A @ w - B) / len(B)


def run(method, function, count):
    for _ in range(count):
        if not method.is_stuck:
            method.tell(*function(method.trial.copy()))
    return method


def valley(w):
    return rosen(w), rosen_der(w)


def follow(method, pairs, count):
    """Takes steps until `pairs` holds so many, and compares each direction with the plain formula's."""
    while len(pairs) < count:
        before = method.weights.copy(), method.vectors[GRADIENT].copy(), method.scalars[UPDATES]
        if run(method, valley, 1).scalars[UPDATES] == before[2]:
            continue
        pairs.append((method.weights - before[0], method.vectors[GRADIENT] - before[1]))
        s, y = pairs[-1]
        inverse = np.eye(19) * (quasi_newton.FIRST_SCALE if len(method.matrix) else s @ y / (y @ y))
        for s, y in pairs:
            left = np.eye(19) - np.outer(s, y) / (s @ y)
            inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
        want = -inverse @ method.vectors[GRADIENT]
        assert np.linalg.norm(method.vectors[DIRECTION] - want) < 1e-4 * np.linalg.norm(want)
    return pairs


@pytest.mark.parametrize("dense", [19, 0], ids=["whole", "limited"])
def test_each_direction_is_that_of_the_plain_formula(dense):
    # The first 15 steps join the matrix together, and later ones by sevens.
    assert len(follow(QuasiNewton.at(np.zeros(19), np.zeros(19), 0, dense), [], 45)) == 45


@pytest.mark.parametrize(("dense", "kept"), [(19, 0), (19, 4), (19, 5), (19, 9), (0, 100)])
def test_a_state_stored_as_pairs_goes_on_with_its_curvature(dense, kept):
    method = QuasiNewton.at(np.zeros(19), np.zeros(19), 0, dense)
    pairs, inverse = follow(method, [], 5), np.eye(19) * quasi_newton.FIRST_SCALE
    stored, waiting, lower = np.zeros((2, kept, 19), np.float32), np.zeros((2, 19)), np.zeros(0)
    for k, (s, y) in enumerate(pairs):
        if not dense:
            stored[:, k] = np.array([s, y]) / np.sqrt(s @ y)
            continue
        inverse += np.outer(*waiting) + np.outer(*waiting).T
        stored[:, k : k + 1] = waiting[:, None]
        waiting = np.array([s, ((1 + y @ inverse @ y / (s @ y)) / 2 * s - inverse @ y) / (s @ y)])
        lower = inverse[np.tril_indices(19)] * (k >= kept)
    method = restored([method.scalars, np.vstack([method.vectors, waiting]), lower, stored])
    assert len(follow(method, pairs, 30)) == 30


@pytest.mark.parametrize("dense", [5, 0])
def test_it_finds_the_bottom_of_rosenbrocks_valley(dense):
    method = QuasiNewton.at(np.zeros(5), np.zeros(5), 1e-6, dense)
    assert run(method, lambda w: (rosen(w), rosen_der(w)), 400).weights == pytest.approx(1, abs=1e-4)


def test_the_decay_is_a_ridge_that_grows_with_the_loss():
    method = run(QuasiNewton.at(np.zeros(17), np.full(17, 0.5), 1e-6), squares, 200)
    ridge = 0.5 * method.loss * len(B) / 2
    assert method.weights == pytest.approx(np.linalg.solve(A.T @ A + ridge * np.eye(17), A.T @ B), abs=1e-4)


def test_it_backs_away_from_where_the_loss_is_not_finite():
    def walled(w):
        return squares(w) if np.abs(w).max() < 0.02 else (np.nan, np.full(17, np.nan))

    method = run(QuasiNewton.at(np.zeros(17), np.zeros(17), 1e-6), walled, 100)
    assert method.is_stuck and method.loss <= squares(np.zeros(17))[0] and np.isfinite(method.weights).all()


def test_memory_is_linear_in_many_weights():
    method = QuasiNewton.at(np.zeros(100_000), np.zeros(100_000), 1e-6)
    assert sum(part.nbytes for part in method) < 1000 * 100_000
