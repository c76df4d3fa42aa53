"""Estimates, covariances and tests."""
