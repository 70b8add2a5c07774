defaults:
  - _self_
  - data: point
  - model: rnn
  - objective: next_step
  - experiment: null
  - override hydra/sweeper: study
  - override hydra/launcher: workers

n_seq: 1 # training trajectories, or all; auto searches for the fewest that meet the goal
n_points: null # or train on this many points; auto searches for them
goal: 10% # a share of what standing still scores, or a number in the units of data.rank_by
recipe: null # paper or fit; null is fit in a search and with tune, and paper otherwise
loss: mse # mae, huber, gaussian_nll or your own FILE.FUNCTION
p_drop: 0 # dropout, in models that have it
p_mask: 0 # share of input steps masked, in models that can
input_noise: 0 # deviation of the noise on training inputs, in the model's units
predict: next # next position, or the step's change
seed: 0 # auto: nine seeds, and more while the interval is wide
epochs: 25000 # one full batch each
lr: 0.001 # Adam's, as are the next three
beta1: 0.9
beta2: 0.999
eps: 1.0e-8
weight_decay: 0 # decoupled, as in AdamW
clip: null # the largest norm of the gradient
schedule: constant # or cosine, which decays the rate to nothing
context: null # true points that a model is given before it generates alone; null: as many as the data needs
scored_on: test # or validation, to tune by
n_eval: 10 # evaluation starts
engine: auto # auto, fused, torch or packed
accelerator: auto # auto, cpu or gpu
validations: null # times a run is scored; null is 10, fewer under 1,000 epochs, and 1 under recipe=fit
checkpoint_seconds: 20
max_n: 64 # how far n_seq=auto goes
max_points: null # how far n_points=auto goes; null is all of the recordings, or max_n trajectories
resolution: 8 # amounts in each doubling that n_points=auto tells apart
max_seeds: 33 # how far seed=auto goes
tune: 0 # sets of settings that are tried for each model and data
space: # what recipe=paper draws them from, beside a model's own space
  lr: [0.001, 0.003, 0.01, 0.03]
  predict: [next, change]
  input_noise: [0, 0.01, 0.03, 0.1]
  schedule: [constant, cosine]
  objective: [next_step, rollout]
  objective.forcing: [0.1, 0.3]
workers: null # null: one for each usable core
out: multirun # results go to <out>/<study>/
study: default

hydra:
  job:
    chdir: false
  sweep: # only other launchers write here
    dir: ${out}/${study}/jobs/${now:%Y%m%d-%H%M%S-%f}
