# Chaotic, in three coordinates.
name: lorenz
_target_: gil_lightning.data.flows.lorenz
sigma: 10
rho: 28
beta: 2.6666666666666665
dt: 0.05
steps: 200
box: [[-15, 15], [-20, 20], [5, 40]] # starts are uniform in it
scale: shared # its coordinates would saturate a tanh
rank_by: distribution # paths must part, so DTW says little
horizon: 30 # over a shorter run, even the true equations would miss the distribution's goal
