"""Tokens, n-grams, lexicons and features from text."""

from typing import Any

from lrstats.core.imports import import_in_turn
from lrstats.text.context import contexts, shape
from lrstats.text.designed import features
from lrstats.text.lexicon_files import read_lexicon
from lrstats.text.terms import DocumentTerms, document_terms
from lrstats.text.wordlists import FIRST_PERSON, NEGATION, SECOND_PERSON
from lrstats.text.words import tokenize

# scikit-learn takes a second to import, and only these need it.
_TRANSFORMERS = {"Templates": "templates", "Vectorizer": "vectorizer"}
__all__ = [
    "FIRST_PERSON",
    "NEGATION",
    "SECOND_PERSON",
    "DocumentTerms",
    "Templates",
    "Vectorizer",
    "contexts",
    "document_terms",
    "features",
    "read_lexicon",
    "shape",
    "tokenize",
]


def __getattr__(name: str) -> Any:
    if name not in _TRANSFORMERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_in_turn(f"{__name__}.{_TRANSFORMERS[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
