"""The rows of a text file, a sheet of a workbook or Parquet files, in chunks whose columns go by position."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet as pq
from pandas.api.types import is_numeric_dtype
from python_calamine import CalamineError, CalamineWorkbook

from imitant.core.errors import ImitantError
from imitant.core.text_files import detect_encoding, open_text
from imitant.datasets.importers.layout import Row, find_layout, kind_of
from imitant.datasets.importers.log import require_within_limit

_BLANKS = ("", "nan", "NaN", "-nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL")
"""pandas would add None, which is also a state."""
_SUMMARY = r" *(grand )?(totals?|sum|average|avg|mean|min(imum)?|max(imum)?)\W*"
CELLS_PER_CHUNK = 1_000_000
FEWEST_CHUNK_ROWS = 2000
"""Each column of a chunk has a fixed cost, which would outweigh a few rows of a very wide table."""


class TextSource:
    def __init__(
        self,
        path: Path,
        numbered_header: bool = False,
        opener: Callable[[], AbstractContextManager[TextIO]] | None = None,
    ) -> None:
        self.path, self._open = path, opener or partial(open_text, path, detect_encoding(path))
        with self._open() as file:
            self._layout = layout = find_layout(file, path, numbered_header)
        self.names, self.units, self.first_rows = layout.header, layout.units, layout.first_rows
        self.separator, self.decimal, self.titles = layout.separator, layout.decimal, layout.titles
        self.groups: dict[str, range] = {}

    def chunks(self, texts: Sequence[int]) -> Iterator[pd.DataFrame]:
        """Indexed by the row of the file. The columns in `texts` are not read as numbers."""
        width, line = len(self.first_rows[0]), self._layout.skipped + 1
        with self._open() as file:
            for frame in pd.read_csv(
                file,
                sep=r"\s+" if self.separator == " " else self.separator,
                decimal=self.decimal or ".",
                header=None,
                # One column more than the table has, so that a cell past its edge is seen.
                names=range(width + 1),
                index_col=False,
                skiprows=self._layout.skipped,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=_BLANKS,
                dtype=dict.fromkeys(texts, "str"),
                chunksize=_chunk_rows(width),
                low_memory=False,
            ):
                frame.index = pd.RangeIndex(line, line := line + len(frame))
                if extra := frame[width].first_valid_index():
                    raise ImitantError(f"{self.path}, row {extra} has more than the table's {width} columns.")
                frame = self._drop_repeated_preamble(frame) if self.names else frame
                yield self._without_prose(frame) if 0 in texts and self.names and width > 1 else frame

    def _drop_repeated_preamble(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Drop the rows that begin with the same two words as a title, the header or the row of units."""
        units = [] if "time" in map(kind_of, self.units) else self.units
        for row in (*self.titles, self.names or [], units):
            words = [(p, cell) for p, cell in enumerate(row[: frame.shape[1]]) if kind_of(cell) == "word"][:2]
            if len(words) == 2 and not any(is_numeric_dtype(frame[position]) for position, _ in words):
                first, second = (frame[p].astype("str").str.strip("\ufeff ") == cell for p, cell in words)
                frame = frame[~(first & second)]
        return frame

    def _without_prose(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Exports that were put end to end repeat their header, and may each close with words or with totals."""
        assert self.names
        prose = frame[0].str.strip("\ufeff ") == self.names[0]
        alone = frame.loc[frame[1].isna() & frame[0].notna()]
        alone = alone.loc[alone.count(axis=1) == 1, 0]
        if kind_of(self.first_rows[0][0]) == "time":
            prose[alone.index[alone.map(kind_of) == "word"]] = True
            prose[frame.index[-4:]] |= frame[0].iloc[-4:].str.fullmatch(_SUMMARY, case=False, na=False)
        return frame[~prose] if prose.any() else frame


def sheets(path: Path) -> list[TextSource]:
    """The sheets of a workbook that hold a table. One of notes has too few rows of values."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        pages = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
        contents = {page.name: page.to_python(skip_empty_area=False) for page in pages}
    except CalamineError as error:
        raise ImitantError(f"{path} is a damaged workbook: {error}") from None
    found = []
    for name, rows in contents.items():
        left = min((next(n for n, cell in enumerate(row) if cell != "") for row in rows if set(row) - {""}), default=0)
        text = io.StringIO()
        csv.writer(text, delimiter=";", lineterminator="\n").writerows(map(_cell_text, row[left:]) for row in rows)
        with suppress(ImitantError):
            found.append(TextSource(path / name, opener=partial(io.StringIO, text.getvalue())))
    most = max((len(source.first_rows) for source in found), default=0)
    if not most:
        raise ImitantError(f"{path} has no sheet with a regular table of numbers.")
    return [source for source in found if len(source.first_rows) >= min(most, 5) and len(source.first_rows[0]) > 1]


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


class ParquetSource:
    """A column of lists becomes one column for each of their items."""

    separator, decimal = ";", None

    def __init__(self, path: Path, files: Sequence[Path]) -> None:
        self.path, self._files = path, files
        self.units: Row = []
        self.titles: list[Row] = []
        try:
            with pq.ParquetFile(files[0]) as file:
                self._read = [field.name for field in file.schema_arrow if not pyarrow.types.is_struct(field.type)]
                first = next(file.iter_batches(20, columns=self._read), None)
            rows = sum(pq.read_metadata(part).num_rows for part in files)
            if first is None:
                raise ImitantError(f"{path} has no rows of data.")
            parts = [_item_columns(column) for column in first.columns]
        except (ValueError, pyarrow.ArrowException) as error:
            raise ImitantError(f"{path} is a damaged or irregular Parquet file: {error}") from None
        self.names: Row = []
        self.groups: dict[str, range] = {}
        for name, items in zip(self._read, parts, strict=True):
            self.groups[name] = range(len(self.names), len(self.names) + len(items))
            self.names += [f"{name}_{index}" for index in range(len(items))] if len(items) > 1 else [name]
        require_within_limit(path, rows * len(self.names))
        self.first_rows = self._frame(first).astype("str").fillna("").to_numpy().tolist()

    def chunks(self, texts: Sequence[int]) -> Iterator[pd.DataFrame]:
        line = 1
        for path in self._files:
            with pq.ParquetFile(path) as file:
                for batch in file.iter_batches(_chunk_rows(len(self.names)), columns=self._read):
                    yield self._frame(batch).set_axis(pd.RangeIndex(line, line := line + len(batch)))

    def _frame(self, batch: pyarrow.RecordBatch) -> pd.DataFrame:
        columns = [item for column in batch.columns for item in _item_columns(column)]
        if len(columns) != len(self.names):
            raise ValueError("its lists or its files differ in their numbers of columns")
        return pd.DataFrame(dict(enumerate(columns)))


def list_items(column: pyarrow.Array) -> np.ndarray:
    """A row for each of a column's lists, which must all be as long."""
    items = getattr(column, "storage", column)
    while hasattr(items, "value_lengths"):
        if len(items.value_lengths().unique()) > 1:
            raise ValueError("a column has lists of different lengths")
        items = items.flatten()
    return np.asarray(items.to_numpy(zero_copy_only=False)).reshape(len(column), -1)


def _item_columns(column: pyarrow.Array) -> list[np.ndarray | pd.Series]:
    return list(list_items(column).T) if hasattr(column, "value_lengths") else [column.to_pandas()]


def _chunk_rows(width: int) -> int:
    return max(FEWEST_CHUNK_ROWS, CELLS_PER_CHUNK // width)
