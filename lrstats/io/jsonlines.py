"""JSON Lines: an object for each row. One array of such objects will do as well."""

import json
import re
from typing import Any

import pyarrow as pa

from lrstats.core.errors import DataError
from lrstats.io.cells import tidy_text
from lrstats.io.column import Column
from lrstats.io.layout import no_rows
from lrstats.io.numerals import Habit
from lrstats.io.objects import from_objects
from lrstats.io.records import Text
from lrstats.io.settings import Settings

_TEXT = {str, type(None)}


class JsonLines:
    def __init__(self, content: pa.Buffer, file: str, settings: Settings) -> None:
        self.file, self.settings = file, settings
        self.notes: list[str] = []
        lines = [(number, line) for number, line in enumerate(Text(content, file).lines(), 1) if line.strip()]
        if lines and lines[0][1].lstrip().startswith("["):
            self.rows = self._parse(content.to_pybytes().decode("utf-8-sig"), 1)
            self.unit, self.numbers = "record", list(range(1, len(self.rows) + 1))
        else:
            self.rows = [self._parse(line.rstrip(), number) for number, line in lines]
            self.unit, self.numbers = "line", [number for number, _ in lines]
        keys: dict[str, Any] = {}
        for position, row in enumerate(self.rows):
            if not isinstance(row, dict):
                raise DataError(f'The value in {self._place(position)} is not an object such as {{"y": 1, "age": 34}}.')
            keys.update(row)
        if not keys:
            raise no_rows(file)
        self.names = list(keys)

    def read(self, names: list[str] | None) -> dict[str, Column]:
        return {name: self._column(name) for name in (self.names if names is None else names)}

    def _column(self, name: str) -> Column:
        cells = [row.get(name) for row in self.rows]
        try:
            column = from_objects(name, cells, self.settings, self._place, Habit(self.settings.decimal))
        except UnicodeEncodeError:  # Half of an emoji, as text that was cut to a length may end with.
            cells = [re.sub("[\ud800-\udfff]", "\ufffd", cell) if isinstance(cell, str) else cell for cell in cells]
            column = from_objects(name, cells, self.settings, self._place, Habit(self.settings.decimal))
        if column.values.dtype.kind == "O" and "NA" in cells and not column.doubt and set(map(type, cells)) <= _TEXT:
            # JSON has null for a missing value, so its NA is a word.
            return tidy_text(name, pa.chunked_array([pa.array(cells, pa.large_string())]), self.settings)
        return column

    def _parse(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise DataError(
                f"Line {line + error.lineno - 1} of {self.file} is not valid JSON ({error.msg}, at character "
                f"{error.colno}). Each line must hold one whole object. Correct it, or export the file again."
            ) from None

    def _place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]} of {self.file}"
