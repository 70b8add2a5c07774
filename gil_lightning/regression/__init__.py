"""The second study: a two-layer network with enough data, and without."""
