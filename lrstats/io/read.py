"""`lr.read`, and the handle through which a job reads only the columns that it uses."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lrstats.core.errors import DataError


@dataclass(frozen=True)
class DataFile:
    """A file and how to read it."""

    path: str | os.PathLike[str]
    encoding: str | None = None
    missing: Any = None

    def names(self) -> list[str]:
        return list(self.frame(rows=0).columns)

    def frame(self, names: list[str] | None = None, rows: int | None = None) -> pd.DataFrame:
        blanks = ["", "NA", *(self.missing or ())]
        try:
            return pd.read_csv(
                self.path, encoding=self.encoding, usecols=names, nrows=rows, keep_default_na=False, na_values=blanks
            )
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read {self.path}: {error}") from None


def read(path: str | os.PathLike[str], *, encoding: str | None = None, missing: Any = None) -> pd.DataFrame:
    """Read a data file."""
    return DataFile(path, encoding, missing).frame()
