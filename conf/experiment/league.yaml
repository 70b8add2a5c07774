# @package _global_
# The points that each built-in model needs on the league's data, and on your recordings with data.path=FILE.
# With model=mine it runs that model alone, and ranks it among the stored results. See docs/league.md.
#   python -m gil_lightning -m experiment=league
study: league
n_points: auto
max_points: 4096
resolution: 2
recipe: fit
hydra:
  sweeper:
    each:
      - >-
        model=rnn,gru,lstm,transformer,universal,mlp,narx,nlss,node,plrnn,ssm,stable,esn,gp,nvar,sindy,arx,nearest
        seed=0,...,8
    grids:
      - data=glob(league/*)
    recording_grids:
      - data.steps=100
