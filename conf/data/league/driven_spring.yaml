# A linear spring under a random force.
name: driven_spring
_target_: gil_lightning.data.flows.oscillator
damping: 0.5
inputs: [u]
drive_size: 1
drive_period: 6
dt: 0.25
steps: 50
box: [[-1, 1], [-1, 1]]
scale: per_axis
horizon: 1
