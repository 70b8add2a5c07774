# Duffing's oscillator, with two points of rest.
name: two_wells
_target_: gil_lightning.data.flows.duffing
damping: 0.5
dt: 0.18
steps: 50
box: [[-2, 2], [-2, 2]]
scale: per_axis
horizon: 1
