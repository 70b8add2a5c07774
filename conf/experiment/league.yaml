# @package _global_
# Thirteen models tuned alike and searched for N, on 20 systems, and on your recordings with data.path=FILE.
#   python -m gil_lightning -m experiment=league
study: league
tune: 6
max_n: 32
validations: 1
hydra:
  sweeper:
    each:
      - model=rnn,gru,lstm,transformer,mlp,node,plrnn,ssm,esn,gp,nvar,sindy,nearest n_seq=auto seed=0,...,4
    grids:
      - data=point,cyclic,duffing,pendulum,forced_duffing
      - data=lorenz n_eval=8
      - data=cyclic data.noise=0.05
      - data=cyclic data.observe=[0] context=10
      # Every seventh, by name, of the autonomous flows in three bounded coordinates: a forecast of two periods.
      - >-
        data=dysts data.steps=50 data.horizon=1 data.rank_by=dtw
        data.system=Aizawa,Bouali,ChenLee,ExcitableCell,HastingsPowell,LiuChen,MultiChua,RayleighBenard,ShimizuMorioka,SprottG,SprottM,SprottS
    recording_grids:
      - data.steps=100
