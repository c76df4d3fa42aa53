"""Effects and predictions in words."""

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


def effect_names(effects: pd.DataFrame, names: Names) -> list[str]:
    """As in "Race: black vs white" and "Age, per unit"."""
    return [
        f"{names(term)}, per unit" if contrast == SLOPE else f"{names(term)}: {versus(contrast)}"
        for term, contrast in zip(effects["term"], effects["contrast"], strict=True)
    ]


def versus(contrast: str) -> str:
    return contrast.replace(" - ", " vs ") if contrast.count(" - ") == 1 else contrast
