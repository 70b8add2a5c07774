# A shallow piecewise-linear RNN. Its paper trains it as objective=rollout does.
kind: plrnn
name: plrnn
hidden: 50
latent: auto # unseen coordinates, which give it a memory: 0, or 2 where the state is hidden
space: # what tune may change
  latent: [0, 2]
