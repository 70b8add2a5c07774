# A damped pendulum that does not swing over the top.
name: pendulum
_target_: gil_lightning.data.flows.pendulum
damping: 0.5
dt: 0.25
steps: 50
box: [[-2, 2], [-1, 1]]
scale: per_axis
horizon: 1
