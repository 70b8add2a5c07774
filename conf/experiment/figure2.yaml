# @package _global_
# Generated paths over true ones.
#   python -m gil_lightning -m experiment=figure2
study: paper
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer n_seq=1,3,9,50
