# Chua's circuit.
name: chua
_target_: gil_lightning.data.flows.chua
alpha: 15.6
beta: 28
inner: -1.1428571428571428
outer: -0.7142857142857143
dt: 0.064
steps: 50
box: [[-1, 1], [-0.1, 0.1], [-0.3, 0.3]]
transient: 16
scale: per_axis
horizon: 1
