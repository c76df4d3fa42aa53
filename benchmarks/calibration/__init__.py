"""Simulated error rates. Each module's `rates(effort)` yields `Rate`s; `effort` scales its replicates."""

from dataclasses import dataclass

from scipy.stats import binomtest


@dataclass(frozen=True)
class Rate:
    """How often a test rejected a true null, or an interval missed the truth. `limit` is None if it is only shown."""

    method: str
    setting: str
    errors: int
    trials: int
    nominal: float = 0.05
    limit: float | None = 0.08

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Monte Carlo interval."""
        low, high = binomtest(int(self.errors), int(self.trials)).proportion_ci(method="wilson")
        return low, high

    @property
    def fails(self) -> bool:
        return self.limit is not None and bool(self.interval[0] > self.limit)
