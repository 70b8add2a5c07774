# No memory: the next point is a function of this one.
kind: mlp
name: mlp
hidden: 20
layers: 2
