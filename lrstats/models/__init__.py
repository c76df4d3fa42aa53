"""Logistic models and their results."""
