"""Weights that rest on a single cluster. No clustered covariance can tell their variance, and all understate it."""

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.rows import Rows
from lrstats.core.source import Span
from lrstats.design.design import Design
from lrstats.design.expressions import numbers
from lrstats.design.factors import Levels
from lrstats.design.functions import CONDITIONS
from lrstats.solve.predictors import Parameters


def lone_parameters(design: Design, parameters: Parameters, nonzero_in_one: Array | None) -> Array:
    """Which of θ belong to a column that is nonzero in one cluster only, or that is compared with such a cluster."""
    if nonzero_in_one is None:
        return np.zeros(parameters.size, dtype=bool)
    lone = _factors_with_a_lone_baseline(design)
    recipes = enumerate(design.encoder.recipes)
    columns = [j for j, recipe in recipes if any(f in lone for f, _ in recipe.levels + recipe.numbers)]
    return nonzero_in_one | np.isin(parameters.columns, columns)


def _factors_with_a_lone_baseline(design: Design) -> set[int]:
    """Factors whose reference level is in one cluster, and two-valued columns with either value in one."""
    factors, learned = design.encoder.factors, design.encoder.learned
    baselines: list[tuple[int, float]] = []
    for f, factor in enumerate(factors):
        if isinstance(factor, Levels):
            baselines.append((f, factor.reference))
        elif factor.node.op == "column" and len(values := design.summaries[factor.node.value].values or ()) == 2:
            baselines += [(f, value) for value in values]
        elif factor.node.op == "I" and factor.node.args[0].op in CONDITIONS:
            baselines.append((f, 0.0))
    if not baselines or design.options.groups is not None:
        return set()
    groupings = slice(1, 2) if design.groups.survey else slice(2)

    def clusters(rows: Rows) -> Span:
        low, high = [], []
        for f, baseline in baselines:
            factor = factors[f]
            if isinstance(factor, Levels):
                at = factor.codes(rows.variables, learned) == baseline
            else:
                at = numbers(factor.node, rows.variables, learned) == baseline
            low.append([ids[at].min(initial=2**31 - 1) for ids in rows.groups[groupings]])
            high.append([ids[at].max(initial=-1) for ids in rows.groups[groupings]])
        return Span(np.array(low), np.array(high))

    span = design.rows.sum(clusters)
    return {f for (f, _), same in zip(baselines, span.low == span.high, strict=True) if same.any()}
