# A self-sustained oscillator under a random force.
name: driven_van_der_pol
_target_: gil_lightning.data.flows.van_der_pol
mu: 1
inputs: [u]
drive_size: 1
drive_period: 6.5
dt: 0.27
steps: 50
box: [[-2, 2], [-2, 2]]
scale: per_axis
horizon: 1
