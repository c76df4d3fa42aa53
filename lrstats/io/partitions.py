"""A Dask DataFrame as a stream of batches."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import dask.dataframe
import pandas as pd
import pyarrow as pa

from lrstats.core.errors import DataError
from lrstats.io.cluster import DaskPieces, applied
from lrstats.io.frames import Loaded, column_names, load
from lrstats.io.row_groups import check_files
from lrstats.io.stream import Steps, Stream


class Partition:
    def __init__(self, number: int, frame: pd.DataFrame) -> None:
        self.number, self.frame = number, frame

    def __len__(self) -> int:
        return len(self.frame)

    def __str__(self) -> str:
        return f"partition {self.number}"

    def __sizeof__(self) -> int:
        return dask.sizeof.sizeof(self.frame)


@dataclass(frozen=True)
class Batches:
    """Cuts a partition into batches of at most `rows`, once its columns are seen to be of the `declared` types."""

    declared: Mapping[str, Any]
    rows: int

    def __call__(self, partition: Partition) -> Iterator[Loaded]:
        columns = {
            str(key): _as_declared(str(key), own, self.declared[str(key)]) for key, own in partition.frame.items()
        }
        table = load(partition.frame, columns)  # For its checks.
        for start in range(0, len(partition), self.rows):
            run = slice(start, start + self.rows)
            yield Loaded({name: column.iloc[run] for name, column in columns.items()}, table.index[run])


class Partitions(DaskPieces):
    """A frame's partitions. `files` has the Parquet paths that they are read from, each with its columns in use."""

    def __init__(self, frame: Any) -> None:
        self.files = _parquet_behind(frame)
        frame, wrap = frame.optimize(), dask.delayed(Partition, pure=False)
        super().__init__([wrap(number, part) for number, part in enumerate(frame.to_delayed())])
        self.divisions, self.index = frame.divisions, dask.dataframe.utils.make_meta(frame).index

    def _compute(self, wanted: Sequence[Any], watched: Sequence[Any], description: str) -> list[Any]:
        try:
            return super()._compute(wanted, watched, description)
        except (DataError, KeyError, OSError, pa.ArrowInvalid) as error:  # Dask does not say which file is at fault.
            for path, names in self.files:
                check_files(path, names, pages=not isinstance(error, DataError | KeyError))
            raise

    def map_rows(self, steps: Steps, function: Callable[[Loaded], Any], empty: Any) -> Any:
        """A lazy frame or series, shaped like `empty` and indexed like the frame, of what is made from each batch."""
        empty = empty.set_axis(self.index)
        made = applied(
            lambda piece: steps.run(piece, lambda own: pd.concat(list(map(function, own)) or [empty])), self.pieces
        )
        divisions = None if self.divisions[0] is None else self.divisions
        return dask.dataframe.from_delayed(made, empty, divisions, verify_meta=False)


def _parquet_behind(frame: Any) -> list[tuple[Path, list[str]]]:
    """Only paths that this machine sees."""
    found = []
    for read in frame.expr.simplify().walk():
        if type(read).__name__.startswith("ReadParquet"):
            paths = read.path if isinstance(read.path, list | tuple) else [read.path]
            found += [(Path(path), list(read.columns)) for path in paths if os.path.exists(path)]
    return found


def stream_partitions(frame: Any, names: list[str], rows: int) -> Stream[Loaded]:
    keys = dict(zip(column_names(frame), frame.columns.tolist(), strict=True))
    frame = frame[[keys[name] for name in names]]  # Dask then reads no other column.
    declared = dict(zip(names, frame.dtypes.tolist(), strict=True))
    return Stream(Partitions(frame), Steps((Batches(declared, rows),)))


def _as_declared(name: str, column: pd.Series, declared: Any) -> pd.Series:
    """Dask does not hold partitions to the types that their frame declares."""
    wanted, found = _content(declared), _content(column.dtype)
    if found is None and column.notna().any():
        inferred = pd.api.types.infer_dtype(column)
        found = "text" if inferred == "string" else "times" if "date" in inferred or "time" in inferred else "numbers"
    if found is not None and wanted in (found, None):
        return column
    if column.isna().all():  # With no value to go by, its type is an accident.
        return pd.Series(index=column.index, dtype="string" if wanted is None else _EMPTY.get(wanted, declared))
    raise DataError(
        f"The column {name!r} holds {found} where the Dask DataFrame declares {wanted}. "
        "Give it one type in all partitions, with astype() or the reader's dtype=."
    )


_EMPTY = {"numbers": float, "categories": "category"}


def _content(dtype: Any) -> str | None:
    """None for Python objects, which may be anything."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "categories"
    if pd.api.types.is_object_dtype(dtype):
        return None
    return "times" if dtype.kind in "Mm" else "text" if pd.api.types.is_string_dtype(dtype) else "numbers"
