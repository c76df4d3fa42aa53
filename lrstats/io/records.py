"""The records of a delimited text, one by one: for its first lines, for irregular files and to name a line."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import pyarrow as pa

from lrstats.core.errors import DataError
from lrstats.io.layout import HEAD_ROWS, Row, is_blank
from lrstats.io.settings import spell

_SEPARATORS = "\t;,|"


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, and how its fields are set apart."""

    content: pa.Buffer
    file: str
    separator: str = ","
    quoted: bool = True
    spaced: bool = False
    skip: Collection[int] = ()

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(pa.BufferReader(self.content), encoding="utf-8-sig", newline="")

    def records(self, *, strict: bool = False) -> Iterator[Row]:
        """Those that hold anything, each with the line that it starts on."""
        length, start, skip = 0, 1, set(self.skip)

        def lines() -> Iterator[str]:
            nonlocal length
            for number, line in enumerate(self.lines(), 1):
                length += len(line)
                if length > csv.field_size_limit():  # A document may be longer than the csv module expects.
                    csv.field_size_limit(min(2 * length, 2**31 - 1))
                yield "" if number in skip and number == start and line.count('"') % 2 else line

        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(
            lines(), delimiter=self.separator, quoting=quoting, skipinitialspace=self.spaced, strict=strict
        )
        try:
            for cells in reader:
                if start not in skip and not is_blank(cells):
                    yield start, cells
                length, start = 0, reader.line_num + 1
        except csv.Error:
            raise DataError(
                f"A quotation mark in line {start} of {self.file} is not closed where its field ends, so the file is "
                f"cut short or badly quoted. Export it again, correct the line, or use {spell('skip', [start])}."
            ) from None


def guess_separator(lines: list[str], *, tabbed: bool) -> str:
    """The mark that gives the most lines the same number of fields. `tabbed` is whether the file's name says tabs."""
    best, best_share = "\t" if tabbed else ",", 0.9 if tabbed else 0.4
    short = [line[:20_000] for line in lines]
    for mark in _SEPARATORS:
        if not any(mark in line for line in short):
            continue
        if mark == "\t" and tabbed:
            return mark
        reader = csv.reader(short, delimiter=mark, skipinitialspace=mark != "\t")
        try:
            widths = [len(cells) for cells in islice(reader, HEAD_ROWS) if len(cells) > 1 or not is_blank(cells)]
        except csv.Error:
            continue
        usual = max((count for width, count in Counter(widths).items() if width > 1), default=0)
        share = (usual + sum(width > 1 for width in widths)) / (2 * len(widths) or 1)
        if share > best_share:
            best, best_share = mark, share
    return best
