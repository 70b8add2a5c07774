"""Argument handling and messages."""
