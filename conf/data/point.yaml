# dx/dt = alpha x, dy/dt = -y
name: point
_target_: gil_lightning.data.flows.point
alpha: -1
dt: 0.1
steps: 100
box: [[-3, 3], [-3, 3]] # starts are uniform in it
