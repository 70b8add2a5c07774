# @package _global_
# A first look: how many points of the cyclic attractor each of the paper's two models needs.
#   python -m gil_lightning -m experiment=quick
study: quick
validations: 1
hydra:
  sweeper:
    grids:
      - data=cyclic model=rnn,transformer n_points=auto seed=0,...,8
