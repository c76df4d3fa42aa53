"""Tokens, n-grams, lexicons and features from text."""

from importlib import import_module
from typing import Any

from lrstats.text.terms import DocumentTerms, document_terms
from lrstats.text.words import tokenize

__all__ = ["DocumentTerms", "Vectorizer", "document_terms", "tokenize"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and only Vectorizer needs it.
    if name == "Vectorizer":
        return import_module(f"{__name__}.vectorizer").Vectorizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
