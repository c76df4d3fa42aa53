"""The one way in for `data`: any supported table, as the pandas columns that a job uses."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from lrstats.core.errors import DataError, unknown
from lrstats.io.read import DataFile


@dataclass(frozen=True)
class Loaded:
    """Columns by name, the rows' index, notes from reading, and the columns' labels for tables."""

    columns: dict[str, pd.Series]
    index: pd.Index
    notes: tuple[str, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)
    events: dict[str, object] = field(default_factory=dict)
    """For a column whose value labels stand for the codes 0 and 1, the level whose code was 1."""


def column_names(data: Any) -> list[str]:
    """The names of a table's columns, without reading its rows."""
    if isinstance(data, str | os.PathLike | DataFile):
        return (data if isinstance(data, DataFile) else DataFile(data)).names()
    return [str(name) for name in (data if isinstance(data, pd.DataFrame) else _foreign(data)).columns]


def load(data: Any, names: Iterable[str]) -> Loaded:
    """Take the named columns. They may share memory with the caller's table, so never write to them."""
    wanted = list(dict.fromkeys(names))
    known = column_names(data)
    check_columns(wanted, known)
    if isinstance(data, str | os.PathLike | DataFile):
        data = (data if isinstance(data, DataFile) else DataFile(data)).frame(wanted)
        known = list(data.columns)
    elif not isinstance(data, pd.DataFrame):
        data, known = _foreign(data).select(wanted).to_pandas(), wanted
    keys = dict(zip(known, data.columns.tolist(), strict=True))
    return Loaded({name: data[keys[name]] for name in wanted}, data.index)


def check_columns(wanted: Iterable[str], known: list[str]) -> None:
    """Refuse a column that is absent, or whose name is not its own."""
    for name in wanted:
        if name not in known:
            raise unknown("column", name, known)
        if known.count(name) > 1:
            raise DataError(f"{known.count(name)} columns are named {name!r}. Rename or drop all but one.")


def _foreign(data: Any) -> Any:
    import narwhals

    try:
        return narwhals.from_native(data, eager_only=True)
    except TypeError:
        raise DataError(f"data is a {type(data).__name__}. Give a pandas, polars or Arrow table, or a path.") from None
