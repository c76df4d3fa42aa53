"""Time lrstats and a peer in one run, and check that their answers match."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

JOBS: dict[str, Callable[[], "Race"]] = {}


@dataclass(frozen=True)
class Race:
    """One job, from the user's input to the finished result.

    `agree` takes both results and raises if they differ. `peer_scale` multiplies the peer's time where it is run
    on a sample of the work. `reach` is the least ratio of the peer's time to ours that meets the goal.
    """

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    peer_name: str
    agree: Callable[[Any, Any], None]
    reach: float = 1.0
    peer_scale: float = 1.0


def job(build: Callable[[], Race]) -> Callable[[], Race]:
    """Register a function that makes the inputs and returns the race."""
    JOBS[build.__name__] = build
    return build


def best_time(run: Callable[[], Any], budget: float = 2.0, most: int = 200) -> tuple[float, Any]:
    """The fastest of as many runs as fit the budget: at least two, unless the first takes over ten seconds."""
    times: list[float] = []
    gc.collect()
    while len(times) < most and sum(times) < (budget if len(times) > 1 else 10.0):
        started = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - started)
    return min(times), result
