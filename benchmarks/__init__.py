"""Timings beside the peers, and simulations of error rates."""
