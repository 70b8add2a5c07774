# The paper's cyclic attractor.
name: weak_van_der_pol
_target_: gil_lightning.data.flows.van_der_pol
mu: 0.1
dt: 0.25
steps: 50
box: [[-3, 3], [-3, 3]]
scale: per_axis
horizon: 1
