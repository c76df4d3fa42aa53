"""Maximising likelihoods."""
