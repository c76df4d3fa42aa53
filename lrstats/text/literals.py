"""Finding exact strings, symbols and all, that are not part of a longer word."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from lrstats.core.arrays import Array
from lrstats.text.words import NOT_INSIDE_WORD

# Arrow's regular expressions have a limit on their size.
_LITERALS_AT_ONCE = 500
_HINT_CHARACTERS = 20


def any_of(literals: Sequence[str], prefixes: Sequence[str] = ()) -> str:
    """A pattern for the longest literal or prefix that fits. Compile it with `regex.V1`."""
    groups = ["|".join(map(regex.escape, sorted(own, key=len, reverse=True))) for own in (literals, prefixes)]
    choices = [f"(?:{group}){end}" for group, end in zip(groups, (NOT_INSIDE_WORD, ""), strict=True) if group]
    return f"{NOT_INSIDE_WORD}(?:{'|'.join(choices)})"


def candidates(strings: pa.LargeStringArray, literals: Sequence[str]) -> Array:
    """The positions of the texts that may hold a literal, in any case. It spares most texts the slower pattern."""
    hints = ["".join(rf"\x{{{ord(char):x}}}" for char in literal[:_HINT_CHARACTERS]) for literal in literals]
    holds = np.zeros(len(strings), bool)
    for start in range(0, len(hints), _LITERALS_AT_ONCE):
        pattern = "|".join(hints[start : start + _LITERALS_AT_ONCE])
        holds |= pc.match_substring_regex(strings, pattern, ignore_case=True).to_numpy(zero_copy_only=False)
    return np.flatnonzero(holds)
