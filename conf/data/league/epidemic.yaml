# An infection that becomes endemic.
name: epidemic
_target_: gil_lightning.data.flows.epidemic
beta: 4
births: 0.15
dt: 0.4
steps: 50
box: [[0.2, 0.7], [0.05, 0.3]]
scale: per_axis
horizon: 1
