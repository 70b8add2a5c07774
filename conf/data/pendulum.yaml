# dx/dt = y, dy/dt = -sin x - damping y. Fast starts swing over the top.
name: pendulum
_target_: gil_lightning.data.flows.pendulum
damping: 0.5
dt: 0.1
steps: 200
box: [[-3, 3], [-3, 3]] # starts are uniform in it
