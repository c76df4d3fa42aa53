"""Classifiers, cross-validation, audits and model cards."""
