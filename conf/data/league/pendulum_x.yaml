# league/pendulum, from its first coordinate alone.
name: pendulum_x
_target_: gil_lightning.data.flows.pendulum
damping: 0.5
dt: 0.25
steps: 50
box: [[-2, 2], [-1, 1]]
scale: per_axis
horizon: 1
observe: [0]
