# Two genes, with two stable states.
name: toggle_switch
_target_: gil_lightning.data.flows.toggle_switch
alpha: 4
dt: 0.16
steps: 50
box: [[0, 4], [0, 4]]
scale: per_axis
horizon: 1
