# league/sprott_m, from its first coordinate alone.
name: sprott_m_x
_target_: gil_lightning.data.flows.sprott_m
a: 1.7
dt: 0.2
steps: 50
box: [[-0.2, 0.2], [-1, -0.6], [-0.2, 0.2]]
transient: 50
scale: per_axis
horizon: 1
observe: [0]
