# @package _global_
# The random-mask comparison that the paper omits.
#   python -m gil_lightning -m experiment=masks
study: masks
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer p_mask=0,0.1,0.3 n_seq=1,3,5,10
