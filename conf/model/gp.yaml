# Baseline: a Gaussian process on the change, with a linear plus RBF kernel set by marginal likelihood.
kind: gp
name: gp
delays: auto # points that it sees, the present one included: 1, or 4 where the state is hidden
points: 250 # exact up to this many training points; past it, so many carry the fit to all
space: # what tune may change
  delays: [1, 2, 4]
