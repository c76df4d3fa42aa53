"""Timed jobs. Each module registers its own with `harness.job`."""
