# league/van_der_pol, from its first coordinate alone.
name: van_der_pol_x
_target_: gil_lightning.data.flows.van_der_pol
mu: 1
dt: 0.27
steps: 50
box: [[-3, 3], [-3, 3]]
scale: per_axis
horizon: 1
observe: [0]
