# @package _global_
# True trajectories, which any run of an attractor stores.
#   python -m gil_lightning -m experiment=figure3
study: paper
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn n_seq=1
