# Two cascaded tanks under a varying inflow.
name: tanks
_target_: gil_lightning.data.flows.tanks
inflow: 1
inputs: [u]
drive_size: 0.4
drive_period: 10
dt: 0.4
steps: 50
box: [[0.3, 2], [0.3, 2]]
scale: per_axis
horizon: 1
