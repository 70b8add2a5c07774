# @package _global_
# The second study, with the stated noise and without.
#   python -m gil_lightning -m experiment=regression
study: regression
hydra:
  sweeper:
    grids:
      - data=regression model=two_layer data.n_train=50,100,200,500,1000 data.noise=0.5,0 seed=0,1,2
