"""Choosing α by cross-validation, from strong penalties to weak, each fit starting from the last."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lrstats.core.arrays import Array
from lrstats.core.threads import parallel_map, single_blas_thread
from lrstats.solve.penalised.hessian import Effort, Hessian
from lrstats.solve.penalised.newton import minimise
from lrstats.solve.penalised.objective import Loss, Penalty

MOST_STEPS = 80
NO_PENALTY = Penalty(0.0, 0.0)
# Held-out losses need fewer digits than the final fit, though more where the α given may lie close together.
SEARCH_TOL, LIST_TOL = 1e-3, 1e-6


class Path(NamedTuple):
    """The α tried, in falling order; each one's mean held-out loss; and weights to start the best one's fit from."""

    alphas: list[float]
    losses: list[float]
    start: Array

    @property
    def best(self) -> float:
        return self.alphas[int(np.argmin(self.losses))]


def search_path(
    loss: Loss, mix: Penalty, folds: Array, alphas: Sequence[float] | None, advance: Callable[[float], None]
) -> Path:
    """Try the given α, or else go down from one that leaves only the bias until the held-out loss turns or settles.

    `mix` is the penalty at α = 1, and `folds` gives each row's fold.
    """
    masks = [folds == fold for fold in range(folds.max() + 1)]
    training = [loss.within(~mask) for mask in masks]
    fits = [part.bias_only() for part in training]
    size = np.prod(loss.rows.shape)
    extrapolate = alphas is None and not mix.l1 and size < 5e6
    earlier = list(fits) if extrapolate else []
    efforts = [Effort() for _ in masks]
    tried: list[float] = []
    losses: list[float] = []

    def refit(fold: int) -> float:
        part = training[fold]
        # α weighs against a sum over rows, so a fold gets its share of it.
        penalty = mix.times(tried[-1] * part.total_weight / loss.total_weight)
        start = fits[fold]
        if extrapolate:  # L2 weights move smoothly with log α.
            start, earlier[fold] = 2 * start - earlier[fold], start
        options: dict[str, Any] = {"start": start, "effort": efforts[fold], "confirm": not loss.rows.sparse}
        fits[fold] = minimise(
            part, penalty, tol=SEARCH_TOL if alphas is None else LIST_TOL, max_iter=50, **options
        ).weights
        return loss.within(masks[fold]).value(fits[fold])

    # Small fits would only fight over the interpreter, and large ones share out their own rows.
    side_by_side = len(loss.rows.blocks) == 1 and loss.rows.entries * loss.rows.shape[1] > 100_000 and size < 5e6
    with single_blas_thread():
        strongest, weak = _range(loss, mix)
        for alpha in _falling(strongest, 2.0 if mix.l1 else 10**0.5) if alphas is None else sorted(set(alphas))[::-1]:
            tried.append(float(alpha))
            held_out = parallel_map(refit, range(len(masks))) if side_by_side else map(refit, range(len(masks)))
            losses.append(sum(held_out) / loss.total_weight)
            if len(losses) == 1 or losses[-1] < min(losses[:-1]):
                start = fits[0] if mix.l1 else sum(fits[1:], fits[0]) / len(fits)
            advance(1)
            if alphas is None and _finished(losses, alpha < weak):
                break
    return Path(tried, losses, start)


def _range(loss: Loss, mix: Penalty) -> tuple[float, float]:
    """An α that holds back every feature, and one under which even the smallest feature is free to act."""
    point = loss.at(loss.bias_only(), NO_PENALTY)
    spread = Hessian(loss, point, NO_PENALTY, Effort()).moments[1]
    if not spread.size:
        return 1.0, 1.0
    if mix.l1:
        strongest = max(np.abs(point.gradient[:-1]).max(), np.sqrt(spread.max())) / max(mix.l1, 1e-3)
        return float(strongest), float(np.sqrt(spread.min()))
    return float(3 * spread.max()), float(spread.min())


def _falling(strongest: float, ratio: float) -> Iterator[float]:
    top = int(np.ceil(np.log(strongest) / np.log(ratio)))
    return (float(f"{ratio ** (top - step):.3g}") for step in range(MOST_STEPS))


def _finished(losses: list[float], all_free: bool) -> bool:
    if len(losses) < 3:
        return False
    earlier, previous, last = losses[-3:]
    turned = last > previous > min(losses) and last > 1.02 * min(losses)
    return turned or (all_free and earlier - last < 2e-3 * losses[0])
