"""Matching a pandas object's columns by name."""

import sys
from collections.abc import Sequence
from typing import Any

from gil_lightning.utils.errors import UserError


def by_name(values: Any, names: Sequence[str], argument: str) -> Any:
    """The columns `names` of a DataFrame or of each in a list, or those entries of a Series, as an array.

    Anything without names is returned as it is. `argument` is what an error calls the values.
    """
    pandas = sys.modules.get("pandas")  # without it, there is no DataFrame
    if pandas is None or not names:
        return values
    if isinstance(values, list | tuple):
        is_table = (isinstance(item, pandas.DataFrame | pandas.Series) for item in values)
        return [by_name(item, names, argument) for item in values] if any(is_table) else values
    if not isinstance(values, pandas.DataFrame | pandas.Series):
        return values
    labels = values.axes[-1]
    given = [str(label) for label in labels]
    if not any(isinstance(label, str) for label in labels):  # numbered columns, or one column over time
        return values.to_numpy()
    if any(given.count(name) != 1 for name in names):
        raise UserError(
            f"{argument} has the columns {', '.join(given)}, and needs {', '.join(names)}, each once. "
            "Rename them, or give an array in that order."
        )
    return values.take([given.index(name) for name in names], axis=values.ndim - 1).to_numpy()
