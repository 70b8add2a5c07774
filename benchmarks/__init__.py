"""Speed, as ratios from one run. docs/speed.md gives the method and the figures."""
