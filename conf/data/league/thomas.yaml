# Thomas's cyclically symmetric attractor.
name: thomas
_target_: gil_lightning.data.flows.thomas
b: 0.18
dt: 0.6
steps: 50
box: [[-3, 3], [-3, 3], [-3, 3]]
transient: 150
scale: per_axis
horizon: 1
