# A linear path and one tanh layer, on the last points and inputs.
kind: narx
name: narx
lags: 8 # points that it sees, the present one included
hidden: 12
levels: true # false sees only the changes of the coordinates, as suits a position that nothing depends on
space: # what tune may change
  lags: [1, 2, 4, 8, 16]
