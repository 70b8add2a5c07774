# @package _global_
# The drawing: yours with data.path=FILE, otherwise a synthetic one.
#   python -m gil_lightning -m experiment=figure5
study: paper
hydra:
  sweeper:
    recording_grids:
      - model=rnn,transformer
    stand_in: figure_eight
