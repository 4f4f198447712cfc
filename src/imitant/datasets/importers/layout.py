"""Where the table is in a text: below which titles, under which header. CleverCSV says how it is written."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, TextIO

import clevercsv
import numpy as np

from imitant.core.errors import ImitantError
from imitant.datasets.importers.cells import NUMBER, decimal_mark

SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 1_000_000
_SEPARATORS = ",;\t| "
_TIME = re.compile(
    r"\d{1,4}[-./](\d{1,2}|[a-z]{3,9})[-./]\d{1,4}\b.*|.{0,32}\d:\d\d.{0,40}|\d\d? \w{3,9} \d{4}|\d{8}T\d{4}.*", re.I
)

type Row = list[str]
type Kind = Literal["empty", "number", "time", "word"]


@dataclass(frozen=True)
class TableLayout:
    separator: str
    decimal: str | None
    """None if the first rows have only whole numbers."""
    skipped: int
    """Rows before the first row of data."""
    header: Row | None
    units: Row
    first_rows: list[Row]
    titles: list[Row]
    """The non-empty rows above the header, or above the data if there is no header."""


def find_layout(file: TextIO, path: Path, numbered_header: bool = False) -> TableLayout:
    """`numbered_header` says that a first row of 0, or of 0 and 1, is pandas's header and not data."""
    lines = file.readlines(SAMPLE_CHARACTERS)[:SAMPLE_LINES]
    separator, rows = _split(lines, _SEPARATORS, path)
    header, start = _find_header(rows, path)
    if _splits_values(separator, rows[header] if header is not None else [], rows[:start], rows[start:]):
        separator, rows = _split(lines, _SEPARATORS.replace(separator, ""), path)
        header, start = _find_header(rows, path)
    if header is None and _is_numbered_header(rows[start], rows[start + 1 :], numbered_header):
        header, start = start, start + 1
    names, data = None if header is None else rows[header], [row for row in rows[start:] if row]
    usual = _usual_width(data)
    if names and len(names) < usual:
        raise ImitantError(f"{path} has a header of {len(names)} names above rows of {usual} columns.")
    width = len(names) if names else usual
    units = next((row for row in rows[header + 1 : start] if row), []) if header is not None else []
    decimal = decimal_mark([cell for row in data for cell in row if "," in cell or "." in cell], separator, path)
    first_rows = [(row + [""] * width)[:width] for row in data if row != names] or [[""] * width]
    titles = [row for row in rows[: start if header is None else header] if row]
    return TableLayout(separator, decimal, start, names, units, first_rows, titles)


def kind_of(cell: str) -> Kind:
    return "empty" if not cell else "number" if NUMBER.fullmatch(cell) else "time" if _TIME.fullmatch(cell) else "word"


def counts_up(cells: Sequence[str]) -> bool:
    return list(cells) == [str(number) for number in range(len(cells))]


def _split(lines: list[str], separators: str, path: Path) -> tuple[str, list[Row]]:
    """The separator, and the rows without the empty cells that a spreadsheet leaves at their ends."""
    last = islice((line.strip("\n ") for line in reversed(lines) if line.strip(_SEPARATORS + "\n")), 20)
    sample = "\n".join(reversed([line[:2000] for line in last]))
    try:
        dialect = clevercsv.Detector().detect(re.sub(" +", " ", sample), list(separators))
        # A single column needs a separator that it does not hold.
        separator = dialect.delimiter if dialect and dialect.delimiter and dialect.delimiter in separators else ";"
        rows = list(csv.reader(io.StringIO("".join(lines)), delimiter=separator, skipinitialspace=True))
    except (csv.Error, clevercsv.Error) as error:
        raise ImitantError(f"{path} is not a table of text ({error}). Save it as CSV, .xlsx or Parquet.") from None
    rows = [[cell.strip() for cell in row] for row in rows]
    return separator, [row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)] for row in rows]


def _splits_values(separator: str, header: Row, above: list[Row], data: list[Row]) -> bool:
    """Whether the separator is really a decimal comma, or the space within a date or a title."""
    width, cells = _usual_width(data), [cell for row in data[:5] for cell in row]
    if separator == " ":
        has_other_separator = any(cell.count(other) > 10 for cell in cells for other in ",;|")
        return width == 1 or has_other_separator or ("time" in map(kind_of, cells) and len(header) < width)
    one_name = not header and width == 2 and [len(row) for row in above if row][-1:] == [1]
    return separator == "," and (one_name or any(re.fullmatch(r"\d+[;\s]+-?\d+", cell) for cell in cells))


def _usual_width(rows: list[Row]) -> int:
    return int(np.median([len(row) for row in rows if row] or [0]) + 0.5)


def _find_header(rows: list[Row], path: Path) -> tuple[int | None, int]:
    """The numbers of the header, if there is one, and of the first row of data.

    A row is judged by the columns that hold numbers or times further down: above the data they hold words.
    """
    kinds = [[kind_of(cell) for cell in row] for row in rows]
    valued = [row for row in kinds if "number" in row or "time" in row]
    if not valued:
        return _header_of_states(rows, path)
    lower = valued[len(valued) // 2 :]
    width = int(np.median([len(row) for row in lower]) + 0.5)
    expected = {column: kind for row in lower for column, kind in enumerate(row) if kind in ("number", "time")}
    times = [column for column in expected if all(row[column : column + 1] == ["time"] for row in lower)]

    def count(number: int) -> tuple[int, int]:
        """A row's values and words. A word where the time belongs outweighs names such as 101 and 102."""
        found = [kind for column, kind in enumerate(kinds[number]) if column in expected and kind != "empty"]
        undated = any(kinds[number][column : column + 1] == ["word"] for column in times)
        return 0 if undated else len(found) - found.count("word"), found.count("word")

    counts = [count(number) for number in range(len(rows))]
    whole = (n for n, (values, words) in enumerate(counts) if values and not words and len(rows[n]) >= width)
    anchor = next(whole, max(number for number, (values, _) in enumerate(counts) if values))
    # Titles have fewer cells than the header, and rows of groups or of units have fewer different ones.
    above = [n for n in range(anchor) if counts[n][1] >= max(counts[n][0], 1) and (len(rows[n]) > 1) == (width > 1)]
    header = max(above if width > 1 else above[-1:], key=lambda n: (len({*rows[n]} - {""}), counts[n][1]), default=None)
    if header is None:
        return None, next(n for n, (values, words) in enumerate(counts) if values > words or n == anchor)
    return header, next(n for n in range(header + 1, len(rows)) if counts[n][0] > counts[n][1] / 3 or n == anchor)


def _header_of_states(rows: list[Row], path: Path) -> tuple[int | None, int]:
    """A table of words alone can be a file of actions, such as On and Off. Its header is not among them."""
    filled = [number for number, row in enumerate(rows) if row]
    below = [tuple(rows[number]) for number in filled[1:]]
    if len(below) < 2 or len(set(below)) > len(below) / 2:
        raise ImitantError(f"{path} has no rows of numbers in its first {SAMPLE_LINES} lines.")
    return (None, filled[0]) if tuple(rows[filled[0]]) in below else (filled[0], filled[1])


def _is_numbered_header(row: Row, below: list[Row], expected: bool) -> bool:
    """Whether a row is the 0, 1, 2, ... that pandas writes above unnamed columns."""
    names = row[1:] if row[0] == "" else row
    if not counts_up(names) or not any(below):
        return False
    fractions = any(NUMBER.fullmatch(cell) and not cell.lstrip("-").isdigit() for line in below for cell in line)
    return expected or len(names) < len(row) or len(names) > 3 or (fractions and len(names) > 1)
