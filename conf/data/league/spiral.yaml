# A damped linear spring.
name: spiral
_target_: gil_lightning.data.flows.oscillator
damping: 0.5
dt: 0.25
steps: 50
box: [[-2, 2], [-2, 2]]
scale: per_axis
horizon: 1
