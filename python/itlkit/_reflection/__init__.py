"""Bounds on the data."""
