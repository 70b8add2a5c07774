# Halvorsen's three-fold attractor.
name: halvorsen
_target_: gil_lightning.data.flows.halvorsen
a: 1.4
dt: 0.06
steps: 50
box: [[-6, -4], [-1, 1], [-1, 1]]
transient: 15
scale: per_axis
horizon: 1
