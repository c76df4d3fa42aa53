"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter


@Parameter(name="*", group="Reading")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the file.

    Parameters
    ----------
    encoding
        The file's text encoding, if it is not UTF-8: cp1252 or utf-16, say.
    """

    encoding: str | None = None

    def open(self, file: Path) -> Any:
        """What to pass as `data`."""
        from lrstats.io.read import DataFile

        return DataFile(file, encoding=self.encoding)


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the result goes.

    Parameters
    ----------
    format
        What to print. csv and json hold the tidy table at full precision.
    output
        Write to this file instead. Its extension picks the format.
    """

    format: Literal["text", "csv", "json"] | None = None
    output: Annotated[Path | None, Parameter(alias="-o")] = None


DEFAULT_READING = Reading()
DEFAULT_OUTPUT = Output()


def names(text: str | None) -> list[str]:
    """Split "a,b,c". A name that holds a comma goes in double quotes."""
    import csv

    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True)) if name.strip()] if text else []
