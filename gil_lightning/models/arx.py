"""A baseline: linear autoregression with exogenous inputs (Ljung, System Identification, 1999)."""

from typing import Any

from gil_lightning.models.delayed import BLOCK, Delayed
from gil_lightning.models.nvar import Polynomial, count_terms
from gil_lightning.utils.registry import ARX


class Arx(Delayed):
    """The next point is a constant plus a linear function of the last `lags` points and inputs."""

    setting = "lags"
    can_hold_target = True

    def __init__(self, dim: int, lags: int = ARX["lags"], ridge: float = ARX["ridge"]) -> None:
        count_terms(dim, lags, 1, f"model.lags={lags} gives arx")
        super().__init__(Polynomial(dim * k, 1, ridge) for k in range(1, lags + 1))

    @staticmethod
    def bytes_needed(columns: int, points: int, steps: int, starts: int, /, **settings: Any) -> float:
        terms = count_terms(columns, settings["lags"], 1, f"model.lags={settings['lags']} gives arx")
        return 32 * terms * (terms + BLOCK + starts + points)
