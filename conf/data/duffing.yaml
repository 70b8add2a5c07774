# Two wells: dx/dt = y, dy/dt = x - x^3 - damping y
name: duffing
_target_: gil_lightning.data.flows.duffing
damping: 0.5
dt: 0.1
steps: 200
box: [[-2, 2], [-2, 2]] # starts are uniform in it
