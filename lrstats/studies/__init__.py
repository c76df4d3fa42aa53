"""Nested models that answer one question."""
