# Shimizu and Morioka's butterfly.
name: shimizu_morioka
_target_: gil_lightning.data.flows.shimizu_morioka
a: 0.75
b: 0.45
dt: 0.34
steps: 50
box: [[-1, 1], [-0.5, 0.5], [0.3, 1.5]]
transient: 85
scale: per_axis
horizon: 1
