# A neural ODE, followed by Runge-Kutta 4.
kind: node
name: node
hidden: 20
layers: 2
latent: auto # unseen coordinates, which give it a memory: 0, or 2 where the state is hidden
duration: 0.1 # of one step, in the network's own time
space: # what tune may change
  latent: [0, 2]
