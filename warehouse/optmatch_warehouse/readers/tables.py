"""A table as a file holds it, with normalized column names and unparsed values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl
import polars.selectors as cs

from optmatch_warehouse.readers.column_names import assign_names, normalize_name
from optmatch_warehouse.readers.text import convert_to_text

HEADER_SEARCH_ROW_COUNT = 30
_MIN_HEADER_WIDTH = 3


@dataclass(frozen=True)
class Table:
    """The rows of one file, or of several files with equal columns."""

    frame: pl.DataFrame
    headers: dict[str, str]
    """Each column's name as the file spells it."""
    delimiter: str | None = None


def build_table(frame: pl.DataFrame) -> Table:
    """Return `frame` with normalized names, and one column per field of a struct column."""
    while any(isinstance(dtype, pl.Struct) for dtype in frame.dtypes):
        frame = frame.unnest(cs.struct(), separator=".")
    headers = frame.columns
    indices = assign_names(headers)
    return Table(
        pl.DataFrame([frame.to_series(index).alias(name) for name, index in indices.items()]),
        {name: headers[index] for name, index in indices.items()},
    )


def find_header(
    layouts: Sequence[Sequence[Sequence[str]]], known_names: Collection[str]
) -> tuple[int, int] | None:
    """Return the indices of the layout and of the row that hold the header.

    A layout is one way to split a file's first rows into cells. The header is the first row with
    several `known_names`; without one, it is the first row of words as wide as the row below it.
    """
    candidates = [
        (layout_index, row_index, rows[row_index], rows[row_index + 1 : row_index + 2])
        for row_index in range(HEADER_SEARCH_ROW_COUNT)
        for layout_index, rows in enumerate(layouts)
        if row_index < len(rows) and len(rows[row_index]) >= _MIN_HEADER_WIDTH
    ]
    for layout_index, row_index, cells, _ in candidates:
        if sum(normalize_name(cell) in known_names for cell in cells) >= _MIN_HEADER_WIDTH:
            return layout_index, row_index
    for layout_index, row_index, cells, next_rows in candidates:
        word_count = sum(any(character.isalpha() for character in cell) for cell in cells)
        value_counts = [sum(bool(cell.strip()) for cell in row) for row in next_rows]
        # An index column has values but no header.
        if word_count >= _MIN_HEADER_WIDTH and all(1 < n <= word_count + 1 for n in value_counts):
            return layout_index, row_index
    return None


def drop_layout_rows(table: Table) -> Table:
    """Remove empty rows and repetitions of the header."""
    frame = table.frame
    names = list(table.headers)
    if len(names) < _MIN_HEADER_WIDTH:
        return table
    # One column decides whether the other columns need to be scanned. It is not the first, where
    # concatenated files repeat their byte-order marks.
    probe = frame[names[1]]
    if probe.dtype == pl.String:
        if not probe.to_frame().select(_build_probe(table.headers[probe.name])).item():
            return table
    elif not probe.has_nulls():
        return table
    cells = {name: convert_to_text(name, frame.schema[name]) for name in names}
    is_empty = pl.all_horizontal(cell.is_null() for cell in cells.values())
    is_header = pl.all_horizontal(
        cells[name].eq_missing(table.headers[name]) for name in names[1:3]
    )
    return Table(frame.filter(~is_empty & ~is_header), table.headers, table.delimiter)


@lru_cache(maxsize=64)
def _build_probe(header: str) -> pl.Expr:
    """Return whether the first column of a frame has an empty value, or repeats `header`."""
    return pl.first().str.strip_chars().is_in(["", header]).fill_null(value=True).any()
