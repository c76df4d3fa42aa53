"""What value labels make of a column: levels where every value has one, and otherwise a scale."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lrstats.core.errors import listing
from lrstats.core.labels import label
from lrstats.io.column import Column, without_missing
from lrstats.io.settings import Settings, spell

_NO_ANSWER = re.compile(
    r"(?i)\b(?:do(?:n.?t| not) know|refus\w*|declined?|no (?:answer|response|opinion)|missing|unknown|skip\w*|"
    r"not (?:applicable|asked|sure|stated|ascertained|answered|available|in universe)|inap\w*|can.?t (?:choose|say)|"
    r"prefer not|haven.?t (?:thought|heard)|dk|n/?a|iap|niu|"
    r"wei(?:ß|ss) nicht|keine angabe|ne sai[st] pas|nsp|no sabe)\b"
)
_USUAL_CODE = re.compile(r"9+[5-9]|([678])\1+")


def apply_labels(name: str, values: pd.Series, labels: dict[Any, str], settings: Settings, file: str) -> Column:
    is_text = not pd.api.types.is_numeric_dtype(values)
    # Stata's and SAS's missing codes, .a to .z, have letters for keys.
    labels = {code: text.strip() for code, text in labels.items() if isinstance(code, str) == is_text and code == code}
    listed = {word.lower() for word in settings.missing_in(name)}
    by_label = [label(code) for code, text in labels.items() if text.lower() in listed]
    settings = replace(settings, missing={name: (*settings.missing_in(name), *by_label)})
    column = without_missing(name, Column(values.mask(values == "") if is_text else values), settings)
    codes = sorted(column.values.dropna().unique().tolist())
    worded = {code: text for code, text in labels.items() if text and text != label(code)}
    if is_text or (codes and all(code in worded for code in codes)):
        _make_levels(column, codes, worded)
    elif off_scale := _off_scale(codes, worded):
        first = int(np.flatnonzero(column.values.isin(off_scale))[0])
        spelled = [int(code) if code == int(code) else code for code in off_scale]
        column.codes = off_scale
        column.doubt = (
            f"{name} is a numeric scale, but it also holds {listing(f'{code} ({worded[code]})' for code in spelled)}, "
            f"first in row {first + 1} of {file}. Such a code would enter as a number. To make it missing, read the "
            f"file with {spell('missing', {name: spelled})}. If it is a true value, use {spell('as_is', [name])}."
        )
    return column


def _make_levels(column: Column, codes: list[Any], labels: dict[Any, str]) -> None:
    words = [labels.get(code, label(code)) for code in codes]
    uses = Counter(words)
    levels = [f"{word} ({label(code)})" if uses[word] > 1 else word for code, word in zip(codes, words, strict=True)]
    column.values = pd.Series(pd.Categorical.from_codes(pd.Index(codes).get_indexer(column.values), pd.Index(levels)))
    if 0 in codes and 1 in codes:
        column.pair = [levels[codes.index(0)], levels[codes.index(1)]]


def _off_scale(codes: list[float], labels: dict[float, str]) -> list[float]:
    """The labelled codes in use that are neither points of the scale nor its two ends."""
    plain = [code for code in codes if code not in labels]
    if not plain:
        return []
    low, high = plain[0], plain[-1]
    points = [code for code, text in labels.items() if not _NO_ANSWER.search(text)]
    on_scale = {code for code in points if re.search(rf"\b{label(code)}\W*(?:\+|(?:\w+ )?(?:or|and) )", labels[code])}
    points = [code for code in points if not _USUAL_CODE.fullmatch(label(code)) and (code >= 0 or low <= 0)]
    on_scale |= {code for code in points if low < code < high}
    bottom = max((code for code in points if code < low), default=None)
    top = min((code for code in points if code > high), default=None)
    if bottom is not None and (bottom >= 0 or -bottom == top):
        on_scale.add(bottom)
        if top is not None and top - high <= max(high - bottom, 1):
            on_scale.add(top)
    if set(codes) == {0, 1}:
        on_scale |= set(points)
    return [code for code in codes if code in labels and code not in on_scale]
