"""Noticing inputs that are logged a row late: with the point that they led to, not the one they acted on."""

import numpy as np

from gil_lightning.data.recordings.table import Remarks
from gil_lightning.utils.errors import UserError

MAX_ROWS = 20_000  # that are looked at
HELPS = 2  # times less squared error


def _unexplained(target: np.ndarray, *given: np.ndarray) -> np.ndarray:
    """For each column of `target`, the variance that a linear fit leaves."""
    known = np.hstack(given)
    known, target = known - known.mean(axis=0), target - target.mean(axis=0)
    return (target - known @ np.linalg.lstsq(known, target)[0]).var(axis=0)


def check_inputs_lead(source: str, paths: list[np.ndarray], dim: int, remarks: Remarks) -> None:
    """Refuses where only the input of the row that a step ends on explains it, and notes where that helps."""
    threes = [np.stack([p[:-2], p[1:-1], p[2:]])[:, :MAX_ROWS] for p in paths[:1000]]
    rows = np.concatenate(threes, axis=1)[:, :MAX_ROWS]
    if rows.shape[1] < 10 * rows.shape[2]:
        return
    earlier, now, later = rows / np.where((spread := rows[1].std(axis=0)) > 0, spread, 1)
    step, late = (later - now)[:, :dim], later[:, dim:]
    without, knowing = _unexplained(step, earlier, now), _unexplained(step, earlier, now, late)
    feedback = (_unexplained(late, later[:, :dim]) <= 0.02 * late.var(axis=0)).all()
    early = _unexplained(step, earlier[:, :dim], now[:, :dim], late)
    explained = (without > 0.2 * step.var(axis=0)) & (np.maximum(knowing, early) < 0.05 * without)
    if not feedback and (explained & (step.var(axis=0) > 1e-12)).any():
        raise UserError(
            f"{source}: each row seems to hold the input that led to its point, and a model is given a row's "
            "input to predict the next row. Set data.shift_inputs=true to move the inputs up by one row, or "
            "data.shift_inputs=false if they are in their place."
        )
    if not feedback and (gain := (without / (knowing + 1e-12)).max()) >= HELPS:
        remarks.note(
            f"An input seems to act within its own row: knowing it cuts a linear fit's squared error "
            f"{gain:,.1f} times. data.shift_inputs=true gives it to the model. That is wrong if a controller "
            "computed the input from that row's point."
        )
