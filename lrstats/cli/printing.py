"""Results to standard output or a file, and their notes to standard error."""

import json
import math
import sys
from typing import TYPE_CHECKING, Any

from lrstats.cli.options import Output
from lrstats.core.errors import DataError
from lrstats.core.files import write_atomically
from lrstats.results.plain import to_text

if TYPE_CHECKING:
    from lrstats.results.result import Result

_FORMAT_OF_EXTENSION = {".txt": "text", ".csv": "csv", ".json": "json"}


def emit(result: "Result", where: Output) -> None:
    if where.output is None:
        sys.stdout.write(_render(result, where.format or "text"))
        sys.stdout.flush()
    else:
        form = where.format or _FORMAT_OF_EXTENSION.get(where.output.suffix.lower())
        if form is None:
            raise DataError(f"Cannot tell the format of {where.output}. End its name in .txt, .csv or .json.")
        write_atomically(where.output, _render(result, form))
    for note in result.notes:
        print(to_text([f"Note: {note}"]), file=sys.stderr)


def _render(result: "Result", form: str) -> str:
    if form == "text":
        return to_text(result.blocks()) + "\n"
    if form == "csv":
        return result.tidy().to_csv(index=False, lineterminator="\n")
    rows = [{name: _json_value(value) for name, value in row.items()} for row in result.tidy().to_dict("records")]
    return json.dumps(rows, indent=2, ensure_ascii=False, allow_nan=False, default=str) + "\n"


def _json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
