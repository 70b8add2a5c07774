# @package _global_
# The paper's 120 runs and its drawing: Figures 1 to 5, Tables 1 and 2.
#   python -m gil_lightning -m experiment=paper
study: paper
hydra:
  sweeper:
    grids:
      - data=point,cyclic model=rnn,transformer p_drop=0,0.01,0.1,0.3 n_seq=1,2,...,10,25,50
    recording_grids:
      - model=rnn,transformer
    stand_in: figure_eight
