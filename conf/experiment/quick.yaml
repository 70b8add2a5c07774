# @package _global_
# A first look, at full length.
#   python -m gil_lightning -m experiment=quick
study: quick
hydra:
  sweeper:
    grids:
      - data=point model=rnn,transformer n_seq=1,2,3,5,10
