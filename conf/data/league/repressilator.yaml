# A clock of three genes.
name: repressilator
_target_: gil_lightning.data.flows.repressilator
alpha: 5
hill: 3
dt: 0.15
steps: 50
box: [[0.5, 4], [0.5, 4], [0.5, 4]]
scale: per_axis
horizon: 1
