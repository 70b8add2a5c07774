# A damped pendulum under a random torque.
name: driven_pendulum
_target_: gil_lightning.data.flows.pendulum
damping: 0.5
inputs: [u]
drive_size: 0.4
drive_period: 6
dt: 0.25
steps: 50
box: [[-2, 2], [-1, 1]]
scale: per_axis
horizon: 1
