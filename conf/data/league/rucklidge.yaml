# Rucklidge's double convection.
name: rucklidge
_target_: gil_lightning.data.flows.rucklidge
kappa: 2
a: 6.7
dt: 0.16
steps: 50
box: [[-3, 3], [-3, 3], [2, 10]]
transient: 40
scale: per_axis
horizon: 1
