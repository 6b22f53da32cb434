"""Regression by maximum correntropy."""
