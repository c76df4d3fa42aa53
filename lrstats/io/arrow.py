"""Parquet files and folders, and tables from Arrow and polars."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from lrstats.core.errors import DataError
from lrstats.io.column import Column, without_missing
from lrstats.io.layout import no_rows
from lrstats.io.settings import Settings


class Parquet:
    """A file, or a folder of them. Folders named key=value give a column."""

    def __init__(self, path: Path, settings: Settings) -> None:
        from pyarrow import dataset

        self.file, self.settings = path.name, settings
        self.notes: list[str] = []
        self.dataset = dataset.dataset(path, format="parquet", partitioning="hive")
        if not self.dataset.files:
            raise DataError(
                f"The folder {path} holds no Parquet files. Name a data file, or a folder of Parquet files."
            )
        if len(self.dataset.files) > 1:
            # Arrow takes the first file's word for the columns, but a later one may have more, or wider types.
            schemas = [self.dataset.schema, *(part.physical_schema for part in self.dataset.get_fragments())]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            self.dataset = dataset.dataset(path, schema, format="parquet", partitioning="hive")
        self.names = [name for name in self.dataset.schema.names if not name.startswith("__index_level_")]

    def read(self, names: list[str] | None) -> dict[str, Column]:
        table = self.dataset.to_table(columns=self.names if names is None else names, batch_size=1 << 24)
        if not table.num_rows:
            raise no_rows(self.file)
        columns = {name: Column(to_series(table[name])) for name in table.column_names}
        return {name: without_missing(name, column, self.settings) for name, column in columns.items()}


def to_series(cells: pa.ChunkedArray) -> pd.Series:
    """A column for pandas, with its levels in order and its long whole numbers exact."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        values = pa.large_string() if kind.value_type == pa.string_view() else kind.value_type
        parts = [
            pa.DictionaryArray.from_arrays(
                part.indices.cast(pa.int32()), part.dictionary.cast(values), ordered=kind.ordered
            )
            for part in cells.chunks
        ]
        return pa.chunked_array(parts, pa.dictionary(pa.int32(), values, kind.ordered)).to_pandas()
    if kind == pa.string_view():
        cells = cells.cast(pa.large_string())
    elif pa.types.is_decimal(kind):
        cells = cells.cast(pa.float64()) if kind.scale else cells.cast(pa.int64())
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return cells.to_pandas(types_mapper=nullable.get if cells.null_count else None, date_as_object=False)


def foreign_names(data: Any) -> list[str]:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(data.schema.names)
    return [str(name) for name in _wrap(data).collect_schema().names()]


def foreign_columns(data: Any, names: list[str]) -> tuple[dict[str, pd.Series], int]:
    """The named columns of an Arrow table or a polars frame, lazy or not, and the number of rows."""
    import narwhals

    frame = _wrap(pa.table(data) if isinstance(data, pa.RecordBatch) else data)
    frame = frame.select([frame.get_column(name) for name in names] if hasattr(frame, "get_column") else names)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    table = frame.to_arrow()
    columns = {name: to_series(table[name]).rename(name) for name in names}
    if frame.implementation.is_polars():
        for name, kind in frame.schema.items():
            if kind == narwhals.Categorical:  # Unlike an Enum's, its order is an accident of the session.
                used = columns[name].cat.remove_unused_categories()
                columns[name] = used.cat.reorder_categories(sorted(used.cat.categories), ordered=False)
    return columns, table.num_rows


def _wrap(data: Any) -> Any:
    import narwhals

    try:
        return narwhals.from_native(data)
    except TypeError:
        raise DataError(f"data is a {type(data).__name__}. Give a pandas, polars or Arrow table, or a path.") from None
