"""Your own equation: a function from the state to its derivative.

python -m gil_lightning -m --config-dir examples data=brusselator n_seq=1,3 model=rnn,transformer
"""

import numpy as np


def brusselator(state: np.ndarray, a: float, b: float) -> list[float]:
    """A chemical oscillator, with a limit cycle where b > 1 + a²."""
    x, y = state
    return [a + x * x * y - (b + 1) * x, b * x - x * x * y]
