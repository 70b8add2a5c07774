# league/lorenz, from its first coordinate alone.
name: lorenz_x
_target_: gil_lightning.data.flows.lorenz
sigma: 10
rho: 28
beta: 2.6666666666666665
dt: 0.03
steps: 50
box: [[-15, 15], [-20, 20], [5, 40]]
transient: 7.5
scale: per_axis
horizon: 1
observe: [0]
