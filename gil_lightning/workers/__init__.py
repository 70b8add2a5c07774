"""Training many runs: planning them, grouping them into jobs, and the pool of processes. Imports no Hydra."""
