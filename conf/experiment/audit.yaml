# @package _global_
# The stated models beside each reading of what the paper leaves open.
#   python -m gil_lightning -m experiment=audit
study: audit
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer model.h0=learned,zero model.position=time,none,trajectory n_seq=1,2,3,5,7,10 seed=0,1,2,3,4
      - data=point,cyclic model=rnn,transformer data.dt=0.05,0.2 n_seq=1,3 seed=0,1,2,3,4
