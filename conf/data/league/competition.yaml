# Two species that come to coexist.
name: competition
_target_: gil_lightning.data.flows.competition
a: 0.5
b: 0.7
dt: 0.2
steps: 50
box: [[0.1, 1.5], [0.1, 1.5]]
scale: per_axis
horizon: 1
