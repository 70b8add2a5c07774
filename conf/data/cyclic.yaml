# van der Pol: dx/dt = y, dy/dt = mu (1 - x^2) y - x
name: cyclic
_target_: gil_lightning.data.flows.van_der_pol
mu: 0.1
dt: 0.1
steps: 200
box: [[-3, 3], [-3, 3]] # starts are uniform in it
