# Baseline: sparse polynomial regression of the velocity.
kind: sindy
name: sindy
degree: 3
threshold: 0.01 # drop terms that give less than this share of the velocity
harmonics: 0 # adds sin(k x) and cos(k x), for k up to this
window: 9 # points under each test function of the weak form; 1 fits derivatives point by point
space: # what tune may change
  threshold: [0.001, 0.003, 0.01, 0.03, 0.1]
  degree: [1, 2, 3, 5]
  harmonics: [0, 1]
  window: [1, 9, 25]
