# The second study's network, trained by plain SGD. It goes with data=regression.
kind: two_layer
name: two_layer
hidden: 100
batch: 32
rate: 0.5
steps: 20000
