"""Metrics, and comparing systems by resampling."""
