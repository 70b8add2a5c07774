# Baseline: sparse polynomial regression of the velocity.
kind: sindy
name: sindy
degree: 3
threshold: 0.01 # drop terms that give less than this share of the velocity
