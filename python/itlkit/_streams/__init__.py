"""Trackers, and what the adaptive filters share."""
