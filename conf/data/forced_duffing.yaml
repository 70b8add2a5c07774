# Two wells and a force that the model is given: dx/dt = y, dy/dt = x - x^3 - damping y + u
name: forced_duffing
_target_: gil_lightning.data.flows.forced_duffing
damping: 0.5
inputs: [u]
drive: random # or sine, or FILE.FUNCTION
drive_size: 0.3
drive_period: 6
dt: 0.1
steps: 200
box: [[-2, 2], [-2, 2]] # starts are uniform in it
