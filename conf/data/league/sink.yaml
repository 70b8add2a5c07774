# The paper's point attractor.
name: sink
_target_: gil_lightning.data.flows.point
alpha: -1
dt: 0.1
steps: 50
box: [[-3, 3], [-3, 3]]
scale: per_axis
horizon: 1
