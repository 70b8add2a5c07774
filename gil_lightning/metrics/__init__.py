"""Scores, as pure functions of arrays. docs/scores.md defines them."""
