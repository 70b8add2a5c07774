# league/hardening_spring, with noise of 5% of a coordinate's deviation.
name: hardening_spring_noisy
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
noise: 0.033
