"""Tokens, n-grams, lexicons and features from text."""
