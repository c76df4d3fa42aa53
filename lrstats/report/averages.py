"""Effects and predictions in words."""

import re

import pandas as pd

from lrstats.models.effects.plan import SLOPE
from lrstats.models.effects.result import Averages
from lrstats.report.naming import Labels, Names

_EACH = "each value of "


def names_for(result: Averages, labels: Labels) -> Names:
    known = [_outcome(result), *result._labels.get("term", ()), *result.by, *result.at]
    return Names.checked(known, labels, result.labels)


def subject(result: Averages, names: Names) -> str:
    """Whose probability it is."""
    outcome = _outcome(result)
    return _EACH + names(outcome) if "outcome" in result._labels else names(outcome) + result.subject[len(outcome) :]


def _outcome(result: Averages) -> str:
    return result.subject.removeprefix(_EACH) if "outcome" in result._labels else result.subject.partition(" = ")[0]


def effect_names(result: Averages, effects: pd.DataFrame, names: Names) -> list[str]:
    """As in "Race: black vs white" and "Age, per unit", for a table of the result's kind of effects."""
    return [
        f"{names(term)}, per unit"
        if contrast == SLOPE
        else f"{names(term)}: {' vs '.join(sides(result, term, contrast))}"
        for term, contrast in zip(effects["term"], effects["contrast"], strict=True)
    ]


def sides(result: Averages, term: str, contrast: str) -> list[str]:
    """A contrast's level and its reference, either of which may hold a dash, as "18 - 29" does. Else it stays whole."""
    splits = [[contrast[: dash.start()], contrast[dash.end() :]] for dash in re.finditer(" - ", contrast)]
    if len(splits) > 1:
        splits = [pair for pair in splits if any(f"{term}[T.{pair[0]}]" in name for name in result.names)]
    return splits[0] if len(splits) == 1 else [contrast]
