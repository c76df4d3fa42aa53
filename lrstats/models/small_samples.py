"""When the likelihood-ratio test needs Bartlett's correction, and by how much."""

import numpy as np
from scipy.special import chdtri

from lrstats.core.arrays import Array
from lrstats.inference import bartlett
from lrstats.inference.distributions import chi2_p
from lrstats.models.solution import Solution
from lrstats.solve.optimum import Optimum

AMPLE_ROWS_PER_WEIGHT = 10
MOST_FALSE_POSITIVES = 0.08
_SPARSE = 0.2  # The excess of a level that expects under one event. The expansion fails there, and overcorrects.


def bartlett_factor(solution: Solution, larger: Optimum, tested: Array) -> float:
    """The ratio's mean under the null, over its df, if that takes a 5% test past 8%. Otherwise 1, as in R and Stata."""
    design, size = solution.design, solution.parameters.size
    if (
        solution.is_conventional
        or larger.firth
        or design.options.groups is not None
        or design.class_totals.min() >= AMPLE_ROWS_PER_WEIGHT * size
        or bartlett.work(design.count, len(design.class_totals), size) > bartlett.MOST_WORK
    ):
        return 1.0
    smaller = larger.within(tested)
    released = smaller.released(tested, larger.constraints)
    if released is None:
        return 1.0
    scores = bartlett.possible_scores(smaller.likelihood, smaller.theta)
    own = released @ np.linalg.qr((tested @ released).T)[0]
    if bartlett.excess(*scores, own) > _SPARSE * len(tested):
        return 1.0
    factor = 1 + (bartlett.excess(*scores, released) - bartlett.excess(*scores, smaller.inverse.root)) / len(tested)
    needed = factor > 1 and chi2_p(chdtri(len(tested), 0.05) / factor, len(tested)) > MOST_FALSE_POSITIVES
    return factor if needed else 1.0
