# A circular limit cycle.
name: hopf
_target_: gil_lightning.data.flows.hopf
mu: 0.5
dt: 0.25
steps: 50
box: [[-1.5, 1.5], [-1.5, 1.5]]
scale: per_axis
horizon: 1
