# Rössler's folded band.
name: rossler
_target_: gil_lightning.data.flows.rossler
a: 0.2
b: 0.2
c: 5.7
dt: 0.24
steps: 50
box: [[-8, 8], [-8, 8], [0, 1]]
transient: 60
scale: per_axis
horizon: 1
