"""LightningModules, callbacks, and fitting runs."""
