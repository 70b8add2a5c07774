"""The built-in ODEs. Each is `function(state, **options)` and returns d state / dt."""

import math

import numpy as np


def point(state: np.ndarray, alpha: float) -> list[float]:
    x, y = state.tolist()
    return [alpha * x, -y]


def van_der_pol(state: np.ndarray, mu: float, u: float = 0.0) -> list[float]:
    x, y = state.tolist()
    return [y, mu * (1 - x * x) * y - x + u]


def duffing(state: np.ndarray, damping: float) -> list[float]:
    """Two wells, at x = -1 and x = 1."""
    x, y = state.tolist()
    return [y, x - x**3 - damping * y]


def forced_duffing(state: np.ndarray, u: float, damping: float) -> list[float]:
    x, y = state.tolist()
    return [y, x - x**3 - damping * y + u]


def pendulum(state: np.ndarray, damping: float, u: float = 0.0) -> list[float]:
    angle, speed = state.tolist()
    return [speed, -math.sin(angle) - damping * speed + u]


def lorenz(state: np.ndarray, sigma: float, rho: float, beta: float) -> list[float]:
    x, y, z = state.tolist()
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def oscillator(state: np.ndarray, damping: float, cubic: float = 0.0, u: float = 0.0) -> list[float]:
    """A damped spring, which `cubic` makes harden."""
    x, y = state.tolist()
    return [y, -x - cubic * x**3 - damping * y + u]


def competition(state: np.ndarray, a: float, b: float) -> list[float]:
    """Lotka and Volterra's two species."""
    x, y = state.tolist()
    return [x * (1 - x - a * y), y * (1 - y - b * x)]


def toggle_switch(state: np.ndarray, alpha: float) -> list[float]:
    """Two genes that repress each other (Gardner, Cantor and Collins, 2000)."""
    x, y = state.tolist()
    return [alpha / (1 + y * y) - x, alpha / (1 + x * x) - y]


def epidemic(state: np.ndarray, beta: float, births: float) -> list[float]:
    """The susceptible and the infected of the SIR model with births."""
    s, i = state.tolist()
    return [births * (1 - s) - beta * s * i, i * (beta * s - 1 - births)]


def hopf(state: np.ndarray, mu: float) -> list[float]:
    """The normal form of a Hopf bifurcation."""
    x, y = state.tolist()
    growth = mu * (1 - x * x - y * y)
    return [growth * x - y, growth * y + x]


def fitzhugh_nagumo(state: np.ndarray, a: float, b: float, epsilon: float, current: float) -> list[float]:
    v, w = state.tolist()
    return [v - v**3 / 3 - w + current, epsilon * (v + a - b * w)]


def selkov(state: np.ndarray, a: float, b: float) -> list[float]:
    """Glycolysis."""
    x, y = state.tolist()
    return [-x + a * y + x * x * y, b - a * y - x * x * y]


def predator_prey(state: np.ndarray, capacity: float, death: float) -> list[float]:
    """Rosenzweig and MacArthur's model."""
    x, y = state.tolist()
    eaten = x * y / (1 + x)
    return [x * (1 - x / capacity) - eaten, eaten - death * y]


def repressilator(state: np.ndarray, alpha: float, hill: float) -> list[float]:
    """Three genes that repress one another in a ring (Elowitz and Leibler, 2000)."""
    x, y, z = state.tolist()
    return [alpha / (1 + z**hill) - x, alpha / (1 + x**hill) - y, alpha / (1 + y**hill) - z]


def rossler(state: np.ndarray, a: float, b: float, c: float) -> list[float]:
    x, y, z = state.tolist()
    return [-y - z, x + a * y, b + z * (x - c)]


def chua(state: np.ndarray, alpha: float, beta: float, inner: float, outer: float) -> list[float]:
    """`inner` and `outer` are the slopes of the diode's characteristic."""
    x, y, z = state.tolist()
    diode = outer * x + (inner - outer) * (abs(x + 1) - abs(x - 1)) / 2
    return [alpha * (y - x - diode), x - y + z, -beta * y]


def halvorsen(state: np.ndarray, a: float) -> list[float]:
    x, y, z = state.tolist()
    return [-a * x - 4 * (y + z) - y * y, -a * y - 4 * (z + x) - z * z, -a * z - 4 * (x + y) - x * x]


def thomas(state: np.ndarray, b: float) -> list[float]:
    x, y, z = state.tolist()
    return [math.sin(y) - b * x, math.sin(z) - b * y, math.sin(x) - b * z]


def rucklidge(state: np.ndarray, kappa: float, a: float) -> list[float]:
    x, y, z = state.tolist()
    return [-kappa * x + a * y - y * z, x, y * y - z]


def shimizu_morioka(state: np.ndarray, a: float, b: float) -> list[float]:
    x, y, z = state.tolist()
    return [y, x * (1 - z) - a * y, x * x - b * z]


def sprott_m(state: np.ndarray, a: float) -> list[float]:
    """Case M of Sprott's simple chaotic flows (1994)."""
    x, y, z = state.tolist()
    return [-z, -x * x - y, a * (1 + x) + y]


def tanks(state: np.ndarray, u: float, inflow: float) -> list[float]:
    """The levels of two tanks. The upper one is pumped full, and drains into the lower."""
    upper, lower = (math.sqrt(max(level, 0)) for level in state.tolist())
    return [inflow + u - upper, upper - lower]


def reactor(state: np.ndarray, u: float, rate: float) -> list[float]:
    """Van de Vusse's reactions in a stirred tank, whose dilution is 1 + u."""
    a, b = state.tolist()
    return [(1 + u) * (1 - a) - rate * a - a * a, rate * a - (2 + u) * b]
