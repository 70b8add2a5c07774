# A cubic spring under a random force.
name: hardening_spring
_target_: gil_lightning.data.flows.oscillator
damping: 0.5
cubic: 1
inputs: [u]
drive_size: 1
drive_period: 4.5
dt: 0.18
steps: 50
box: [[-1, 1], [-1, 1]]
scale: per_axis
horizon: 1
