# Baseline: linear least squares on the last points and inputs.
kind: arx
name: arx
lags: 8 # points that it sees, the present one included
ridge: 1.0e-10
space: # what tune may change
  lags: [1, 2, 3, 4, 6, 8, 12, 16]
