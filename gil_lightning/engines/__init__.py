"""Ways to advance a model's weights and Adam state."""
