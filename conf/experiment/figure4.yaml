# @package _global_
# DTW against N, for each dropout rate.
#   python -m gil_lightning -m experiment=figure4
study: paper
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer p_drop=0,0.01,0.1,0.3 n_seq=1,2,...,10,25,50
