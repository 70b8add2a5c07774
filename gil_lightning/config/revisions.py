"""The revision of each built-in model, objective, recipe, equation and kind of data.

A run's identity holds the revisions of its parts. Whoever changes what a part computes raises its revision
here, so that earlier runs are not reused as its results. tests/test_revisions.py fails until then.
"""

FIRST = 1  # of every part that is not listed

# By "model.KIND", "objective.KIND", "recipe.NAME", "equation.FUNCTION" or "data.KIND".
REVISIONS = {
    "data.dysts": 2,
    "data.recording": 2,
}


def revision_of(part: str) -> int:
    return REVISIONS.get(part, FIRST)
