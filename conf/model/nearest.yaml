# Baseline: move as the closest training point moved.
kind: nearest
name: nearest
