"""Checks of a fitted model: collinearity, influence, calibration, linearity and proportional odds."""
