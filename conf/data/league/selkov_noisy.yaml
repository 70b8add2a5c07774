# league/selkov, with noise of 5% of a coordinate's deviation.
name: selkov_noisy
_target_: gil_lightning.data.flows.selkov
a: 0.08
b: 0.6
dt: 0.4
steps: 50
box: [[0.2, 1.5], [0.5, 2]]
scale: per_axis
horizon: 1
noise: 0.026
