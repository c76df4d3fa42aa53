"""Loops that numba compiles only when a job is large enough to repay it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

# Python runs this many inner-loop steps in about the time that importing numba and loading a cached loop take.
WORTH_COMPILING = 500_000


class Kernel:
    """A loop written once, in the subset of Python that numba accepts. Call it as `loop.sized(steps)(...)`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.interpreted = function

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        import numba

        # Threads come from our own pool: numba's parallel=True kills forked children.
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        try:
            return numba.njit(cache=True, **options)(self.interpreted)
        except RuntimeError:  # No folder is writable.
            return numba.njit(**options)(self.interpreted)

    def sized(self, steps: float) -> Callable[..., Any]:
        """The version to use for a whole job of about this many inner-loop steps."""
        return self.compiled if steps >= WORTH_COMPILING else self.interpreted
