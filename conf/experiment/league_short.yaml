# @package _global_
# The league on the few data that best predict its ranking. python -m benchmarks.league writes this file.
#   python -m gil_lightning experiment=league_short model=gru
defaults:
  - league
  - _self_
hydra:
  sweeper:
    grids:
      - data=league/competition,league/toggle_switch,league/fitzhugh_nagumo,league/predator_prey,league/rucklidge,league/reactor,league/pendulum_noisy,league/lorenz_x
