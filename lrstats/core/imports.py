"""Importing on first use, from any thread."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_lock = threading.RLock()


@contextmanager
def importing() -> Iterator[None]:
    """Let one thread at a time make the late import of a module whose package may not be loaded yet.

    If two threads enter a package by different modules at once, Python hands one of them a half-built module.
    """
    with _lock:
        yield


@importing()
def import_in_turn(module: str) -> ModuleType:
    return import_module(module)


def _forget_parent_threads() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_threads)
