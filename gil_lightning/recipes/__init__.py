"""`recipe=fit`: how the weights are found when a data need is stated. docs/fitting.md describes it."""
