# The second study: y = |Ax + w|. It goes with model=two_layer.
kind: regression
name: regression
n_train: 1000 # Q
n_test: 100
inputs: 30
outputs: 30
signal: 0.5 # E|x|^2
noise: 0.5 # E|w|^2
