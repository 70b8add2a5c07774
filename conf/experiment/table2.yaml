# @package _global_
# The cyclic attractor.
#   python -m gil_lightning -m experiment=table2
study: paper
hydra:
  sweeper:
    grids:
      - data=cyclic model=rnn,transformer p_drop=0,0.01,0.1,0.3 n_seq=1,2,...,10,25,50
