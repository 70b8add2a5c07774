name: brusselator
_target_: brusselator.brusselator # FILE.FUNCTION
box: [[0.5, 3], [0.5, 4]] # starts are uniform in it; a pair a coordinate
dt: 0.1
steps: 150
scale: shared # into [-1, 1] for the model
a: 1 # the rest goes to the function, and can be swept: data.b=2.5,3
b: 2.5
