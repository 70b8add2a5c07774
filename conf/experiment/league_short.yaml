# @package _global_
# The league on the few data that best predict its ranking. python -m benchmarks.league writes this file.
#   python -m gil_lightning experiment=league_short model=gru
defaults:
  - league
  - _self_
hydra:
  sweeper:
    grids:
      - data=league/two_wells,league/hopf,league/rossler,league/thomas,league/tanks,league/selkov_noisy,league/pendulum_x,league/van_der_pol
