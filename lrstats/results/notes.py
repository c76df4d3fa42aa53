"""Sentences on what was dropped, assumed or is doubtful."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

from lrstats.core.errors import StatisticalWarning

_PACKAGE = str(Path(__file__).parent.parent / "_")[:-1]


class Caution(str):
    """A note that affects how a result may be read, so it is also raised as a `StatisticalWarning`."""


def announce(notes: Iterable[str]) -> tuple[str, ...]:
    """Raise each caution once, at the user's own line, and give the notes without repeats.

    Call it once, where a public function returns.
    """
    distinct = tuple(dict.fromkeys(notes))
    for note in distinct:
        if isinstance(note, Caution):
            warnings.warn(str(note), StatisticalWarning, stacklevel=_depth_of_user())
    return distinct


def _depth_of_user() -> int:
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return depth
