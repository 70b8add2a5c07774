# @package _global_
# DTW against N.
#   python -m gil_lightning -m experiment=figure1
study: paper
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer n_seq=1,2,...,10,25,50
