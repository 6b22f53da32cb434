"""Kernel sums, and the core's form of a width."""
