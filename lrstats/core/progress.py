"""Progress bars for long jobs, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

QUIET_SECONDS = 1.0


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Give a function that advances a bar. It appears only once the job has run for a second.

    A terminal or notebook sees it move; a log gets one line at the end.
    """
    started = time.monotonic()
    done = 0.0
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - started >= QUIET_SECONDS:
            bar = _start_bar(description, total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def _start_bar(description: str, total: float | None) -> Any:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(file=sys.stderr)
    bar = Progress(console=console, transient=console.is_terminal, redirect_stdout=False, redirect_stderr=False)
    bar.add_task(escape(description), total=total)
    bar.start()
    return bar
