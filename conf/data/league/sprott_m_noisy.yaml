# league/sprott_m, with noise of 5% of a coordinate's deviation.
name: sprott_m_noisy
_target_: gil_lightning.data.flows.sprott_m
a: 1.7
dt: 0.2
steps: 50
box: [[-0.2, 0.2], [-1, -0.6], [-0.2, 0.2]]
transient: 50
scale: per_axis
horizon: 1
noise: 0.07
