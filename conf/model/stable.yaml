# A flow that provably reaches the demonstrations' common end, from any start.
kind: stable
name: stable
hidden: 12
layers: 6 # of the invertible network
space: # what tune may change
  layers: [2, 6, 12]
