# Baseline: an echo state network with a ridge readout.
kind: esn
name: esn
units: 200
radius: 0.9 # spectral radius of the reservoir
input_scale: 0.5
ridge: 1.0e-4
