"""Tables as people save them: their columns by name, and their cells as numbers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow
from pandas.api.types import is_numeric_dtype, union_categoricals

from imitant.core.errors import ImitantError, suggest
from imitant.core.progress import abridged
from imitant.datasets.importers.cells import decimal_mark, read_words, to_numbers
from imitant.datasets.importers.layout import Kind, counts_up, kind_of
from imitant.datasets.importers.log import Block, canonical, require_within_limit, single_if_enough
from imitant.datasets.importers.repeated_names import number_repeated_names
from imitant.datasets.importers.sources import ParquetSource, TextSource, sheets

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls")
_INDEX_NAMES = ("", "#", "index", "unnamed:_0", "index_level_0")
_UNIT = re.compile(r"\s*(?:\[([^\]]*)\](?:\(\w+\))?|\(([^)]*)\)|(?<=\s)(°[CF]))$")

type Wanted = Mapping[str, tuple[Sequence[int], type]]
"""For each role, its columns and their type. np.float32 stands for single precision where that is enough."""


type StrayWordReader = Callable[[str, Sequence[str]], Mapping[str, float]]
"""For a column's label and the words among its numbers, the values that override the default, by lower-case word."""


def split_unit(label: str) -> tuple[str, str]:
    """The name and the unit of a header such as `Zone (°F)`, or EnergyPlus's `Zone [C](Hourly)`."""
    match = _UNIT.search(label)
    return (label[: match.start()], "".join(filter(None, match.groups())).strip()) if match else (label, "")


def is_workbook(path: Path) -> bool:
    with suppress(BadZipFile), ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()
    with path.open("rb") as file:
        return file.read(4) == b"\xd0\xcf\x11\xe0"


def open_tables(path: Path, numbered_header: bool = False) -> list[Table]:
    """The table in a file, or those in the sheets of a workbook."""
    require_within_limit(path)
    if is_workbook(path):
        return [Table(sheet) for sheet in sheets(path)]
    with path.open("rb") as file:
        return [Table(ParquetSource(path, [path]) if file.read(4) == b"PAR1" else TextSource(path, numbered_header))]


class Columns:
    """Columns that are addressed by position, and found by name."""

    def __init__(self, path: Path, names: list[str] | None, width: int) -> None:
        self.path, self.names, self.width = path, names, width
        self.labels = names or [str(position + 1) for position in range(width)]
        self.groups: Mapping[str, Sequence[int]] = {}
        """Other names, each for one column or several."""
        self.repeats: Mapping[str, Sequence[int]] = {}
        """For each canonical name that the header repeats, the columns that were numbered to tell them apart."""

    def data_columns(self, expected: int | None) -> list[int]:
        return list(range(self.width))

    @cached_property
    def _positions(self) -> dict[tuple[int, str], list[int]]:
        positions = defaultdict(list)
        for position, label in enumerate(self.labels):
            for key in enumerate((label, canonical(label), canonical(split_unit(label)[0]))):
                positions[key].append(position)
        return dict(positions)

    def find(self, name: str) -> int | None:
        """The position of a column, by its name with or without its unit or, where there is no header, its number."""
        keys = enumerate((name, canonical(name), canonical(name)))
        matches = next((self._positions[key] for key in keys if key in self._positions), [])
        if len(matches) > 1:
            raise ImitantError(f"{self.path} has {len(matches)} columns called {name!r}. Rename all but one.")
        if not matches and (repeated := self.repeats.get(canonical(name))):
            labels = ", ".join(self.labels[position] for position in repeated)
            raise ImitantError(f"{self.path} has {len(repeated)} columns called {name!r}. Name one of {labels}.")
        return matches[0] if matches else None

    def require(self, names: Sequence[str], setting: str) -> list[int]:
        found: list[int] = []
        for name in names:
            if (position := self.find(name)) is None and name not in self.groups:
                pattern = re.compile(rf"{re.escape(canonical(name))}_\d+")
                numbered = [label for label in self.labels if pattern.fullmatch(canonical(split_unit(label)[0]))]
                hint = f"Name one of {abridged(numbered)}." if len(numbered) > 1 else suggest(name, self.labels)
                raise ImitantError(f"{self.path} has no column {name!r} for {setting}. {hint}")
            found += self.groups[name] if position is None else [position]
        return found


class Table(Columns):
    def __init__(self, source: TextSource | ParquetSource) -> None:
        self._source, self._decimal = source, source.decimal
        names, repeats = source.names, dict[str, list[int]]()
        if names and len(set(map(canonical, names))) < len(names):
            times = [position for position in range(len(names)) if self.holds(position, "time")]
            names, repeats = number_repeated_names(names, times, split_unit)
        super().__init__(source.path, names, len(source.first_rows[0]))
        self.groups, self.repeats = source.groups, repeats
        self.titles = source.titles
        self.read_stray_words: StrayWordReader = lambda label, words: {}
        below = dict(zip(self.labels, source.units, strict=False))
        self.units = {label: split_unit(label)[1] or below.get(label, "").strip("[]()") for label in self.labels}

    def first_cells(self, position: int) -> list[str]:
        return [row[position] for row in self._source.first_rows if row[position]]

    def holds(self, position: int, kind: Kind) -> bool:
        """Whether most of a column's first cells are of this kind: number, time or word."""
        kinds = [kind_of(cell) for cell in self.first_cells(position)[:9]]
        return kinds.count(kind) > len(kinds) / 2

    def data_columns(self, expected: int | None) -> list[int]:
        """Every column but a row index."""
        positions = list(range(self.width))
        if self.names:
            text = isinstance(self._source, TextSource)
            return [
                p for p in positions if canonical(self.names[p]) not in _INDEX_NAMES or (p and text) or self.width == 1
            ]
        first = [row[0] for row in self._source.first_rows]
        counts = len(first) > 3 and self.width > 1 and counts_up(first)
        return positions[1:] if counts and expected != self.width else positions

    @property
    def has_numbered_header(self) -> bool:
        return bool(self.names and counts_up(self.names))

    def read(
        self, numbers: Wanted, texts: Sequence[int], missing: str | None, keep_words: bool = False
    ) -> tuple[dict[str, Block], dict[int, pd.Series]]:
        """Read groups of numeric columns, and some columns as categories of text, indexed by the row of the file.

        `missing` is the setting. Without it, a stray word is a missing reading, and a garbled number is refused.
        With `keep_words`, the words of numeric columns are returned with the texts, indexed by position.
        """
        parts: dict[str, list[np.ndarray]] = {role: [] for role in numbers}
        cells: dict[int, list[pyarrow.Array]] = {position: [] for position in texts}
        words: dict[int, list[pd.Series]] = defaultdict(list)
        lines, rows = [], 0
        for chunk in self._chunks(texts):
            require_within_limit(self.path, (rows + len(chunk)) * self.width)
            lines.append(chunk.index.to_numpy(np.uint32))
            converted = {}
            for position in {position for positions, _ in numbers.values() for position in positions}:
                converted[position], others = self._numbers(chunk[position])
                if others is not None:
                    words[position].append(others.set_axis(others.index + rows))
            for role, (positions, dtype) in numbers.items():
                values = np.array([converted[p] for p in positions]).reshape(len(positions), len(chunk)).T
                parts[role].append(np.ascontiguousarray(single_if_enough(values) if dtype is np.float32 else values))
            for position in cells:
                cells[position].append(pyarrow.array(chunk[position].astype("str")).dictionary_encode())
            rows += len(chunk)
        if not rows:
            raise ImitantError(f"{self.path} has no rows of data.")
        all_lines, blocks = np.concatenate(lines), {}
        index = pd.Index(all_lines)
        stray = {p: _joined(found) for p, found in words.items()}
        for role, (positions, _) in numbers.items():
            labels = [self.labels[position] for position in positions]
            block = Block(np.concatenate(parts.pop(role)), self.path, labels, bool(self.names), all_lines, self.units)
            own = {column: stray[p] for column, p in enumerate(positions) if p in stray}
            blocks[role] = block if keep_words else self.with_words(block, own, missing)
        return blocks, {p: _categories(cells.pop(p)).set_axis(index) for p in list(cells)} | (
            stray if keep_words else {}
        )

    def with_words(self, block: Block, words: Mapping[int, pd.Series], missing: str | None) -> Block:
        """Fill in the words of each column, which are indexed by row of the block."""
        units = dict(block.units)
        states: dict[str, dict[str, int]] = {}
        for column, cells in words.items():
            label, cells = block.labels[column], cells.cat.remove_unused_categories()
            alone = bool(np.isnan(block.values[:, column]).all())
            values, numbering, unit = read_words(list(cells.cat.categories), alone, self._decimal)
            overrides = {} if alone else self.read_stray_words(label, list(cells.cat.categories))
            keys = cells.cat.categories.str.casefold()
            values = np.array([overrides.get(key, value) for key, value in zip(keys, values, strict=True)])
            block.values[cells.index, column] = values[cells.cat.codes]
            units[label] = unit or units.get(label, "")
            states |= {label: numbering} if numbering else {}
            wrong = cells.cat.categories[np.isnan(values) & ~keys.isin(overrides)]
            if missing is None:
                wrong = wrong[wrong.str.contains(r"^[^#]*\d") & ~np.isnan(block.values[:, column]).all()]
            if len(wrong) and missing in (None, "refuse"):
                row = cells.index[cells.isin(wrong).argmax()]
                raise ImitantError(
                    f"{block.place(row, column)}: {cells[row]!r} is not a number. Correct it, leave the column "
                    "out with demos.exclude, or set demos.missing to drop or fill."
                )
        return Block(block.values, block.path, block.labels, block.named, block.lines, units, states)

    def _numbers(self, column: pd.Series) -> tuple[np.ndarray, pd.Series | None]:
        """The numbers of a column, and its other cells by position."""
        if is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
            if self._decimal is None and isinstance(self._source, TextSource) and (np.floor(values) < values).any():
                self._decimal = "."
            return values, None
        codes, spellings = pd.factorize(column.astype("str").str.strip().replace("", None))
        text = pd.Series(spellings)
        if self._decimal is None:
            self._decimal = decimal_mark(text[text.str.contains("[.,]")], self._source.separator, self.path)
        values = np.append(to_numbers(text, self._decimal), np.nan)[codes]
        others = np.flatnonzero(np.isnan(values) & (codes >= 0))
        cells = pd.Series(pd.Categorical.from_codes(codes[others], spellings), others)
        return values, cells.cat.remove_unused_categories() if others.size else None

    def _chunks(self, texts: Sequence[int]) -> Iterator[pd.DataFrame]:
        try:
            for frame in self._source.chunks(texts):
                yield frame.dropna(how="all") if frame[0].hasnans else frame
        except (ValueError, pyarrow.ArrowException) as error:
            raise ImitantError(f"{self.path} is not a regular table: {str(error).strip()}") from None


def _joined(parts: list[pd.Series]) -> pd.Series:
    return pd.Series(union_categoricals(parts), np.concatenate([part.index for part in parts]))


def _categories(parts: list[pyarrow.Array]) -> pd.Series:
    """Arrow merges the chunks' spellings without making a Python string of each."""
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    merged = pyarrow.chunked_array(chunks).unify_dictionaries().combine_chunks()
    del chunks, parts[:]
    pyarrow.default_memory_pool().release_unused()
    spellings = pd.Index(merged.dictionary.to_pandas(), dtype="str")
    return pd.Series(pd.Categorical.from_codes(merged.indices.fill_null(-1).to_numpy(), spellings))
