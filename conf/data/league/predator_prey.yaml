# A cycle of two populations.
name: predator_prey
_target_: gil_lightning.data.flows.predator_prey
capacity: 3.5
death: 0.5
dt: 0.7
steps: 50
box: [[0.5, 3], [0.8, 2.5]]
scale: per_axis
horizon: 1
