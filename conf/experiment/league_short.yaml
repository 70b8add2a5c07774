# @package _global_
# The league on the few data that best predict its ranking. python -m benchmarks.league writes this file.
#   python -m gil_lightning experiment=league_short model=gru
defaults:
  - league
  - _self_
hydra:
  sweeper:
    grids:
      - data=league/two_wells,league/competition,league/predator_prey,league/sprott_m,league/reactor,league/pendulum_noisy,league/hardening_spring_noisy,league/selkov_x
