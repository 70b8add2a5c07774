"""Flows, recordings, and the DataModule that serves them."""
