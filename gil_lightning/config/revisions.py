"""The revision of each built-in model, objective, recipe, equation and kind of data.

A run's identity holds the revisions of its parts. Whoever changes what a part computes raises its revision
here, so that earlier runs are not reused as its results. tests/test_revisions.py fails until then.
"""

FIRST = 1  # of every part that is not listed

# By "model.KIND", "objective.KIND", "recipe.NAME", "equation.FUNCTION" or "data.KIND".
REVISIONS = {
    "data.dysts": 2,
    "data.recording": 2,
    "model.arx": 2,
    "model.nvar": 2,
    "model.sindy": 3,
    "recipe.fit": 2,
}
# Models whose revisions have changed only how they are fitted: the oldest whose weights still mean the same.
LOADS_FROM = {"model.arx": 1, "model.nvar": 1, "model.sindy": 1}


def revision_of(part: str) -> int:
    return REVISIONS.get(part, FIRST)


def loads(part: str, revision: int) -> bool:
    """Whether today's model computes with the weights of that revision as it did."""
    return LOADS_FROM.get(part, revision_of(part)) <= revision <= revision_of(part)
