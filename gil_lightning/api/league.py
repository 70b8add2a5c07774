"""`league`: the stored league as a table."""

import pandas as pd

from gil_lightning.standings.stored import League


def league() -> pd.DataFrame:
    """The league's answers: a row for each data and built-in model, with the columns of `examples_needed`.

    `state` is `met` where the interval is closed, and else says why it is not. `attrs` holds the settings of
    the search, the seeds and the CPU time. Nothing is trained, and torch is not imported.
    """
    stored = League.read()
    table = pd.DataFrame([cell.row(cell.run.model.name) for cell in stored.cells])
    table.attrs.update(stored.head)
    return table
