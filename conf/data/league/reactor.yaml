# A stirred tank reactor under a varying feed.
name: reactor
_target_: gil_lightning.data.flows.reactor
rate: 1.5
inputs: [u]
drive_size: 0.5
drive_period: 2.5
dt: 0.1
steps: 50
box: [[0.1, 0.8], [0.1, 0.5]]
scale: per_axis
horizon: 1
