# @package _global_
# The paper's two models on its attractors, tuned alike and searched for the points that they need.
#   python -m gil_lightning -m experiment=tuned
study: tuned
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer n_points=auto tune=16 seed=0,...,8
