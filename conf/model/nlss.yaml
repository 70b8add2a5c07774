# A nonlinear state-space model, whose state the true points of the context correct.
kind: nlss
name: nlss
hidden: 12
latent: 1 # its state has a number for each column, and so many more
saturates: none # or high, low or both: the ends of the training range at which a sensor clips
space: # what tune may change
  latent: [0, 1, 2, 4]
