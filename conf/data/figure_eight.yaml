# A synthetic drawing, with a hand's wobble.
kind: eight
name: figure_eight
steps: 560
laps: 3
wobble: 0.04
scale: shared
