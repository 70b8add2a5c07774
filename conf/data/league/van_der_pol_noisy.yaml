# league/van_der_pol, with noise of 5% of a coordinate's deviation.
name: van_der_pol_noisy
_target_: gil_lightning.data.flows.van_der_pol
mu: 1
dt: 0.27
steps: 50
box: [[-3, 3], [-3, 3]]
scale: per_axis
horizon: 1
noise: 0.07
