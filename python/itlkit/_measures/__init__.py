"""Entropies, correntropy, divergence and mutual information."""
