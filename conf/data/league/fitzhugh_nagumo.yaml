# A neuron that fires regularly.
name: fitzhugh_nagumo
_target_: gil_lightning.data.flows.fitzhugh_nagumo
a: 0.7
b: 0.8
epsilon: 0.2
current: 0.8
dt: 0.84
steps: 50
box: [[-2, 2], [-0.5, 1.5]]
scale: per_axis
horizon: 1
