"""Ranking features, and testing a whole vocabulary with controls."""
