"""CSV and TSV files, as people save them."""

import csv
import re
from collections.abc import Collection

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.formulas import unescape_formulas
from optmatch_warehouse.readers.column_names import assign_names
from optmatch_warehouse.readers.results import REASON_COLUMN
from optmatch_warehouse.readers.tables import (
    HEADER_SEARCH_ROW_COUNT,
    Table,
    drop_layout_rows,
    find_header,
)

_DELIMITERS = ",;\t|"
_HEAD_BYTES = 2**17


def read_delimited(content: bytes, known_names: Collection[str]) -> Table:
    """Return the table in UTF-8 `content`, with every column as text.

    Raises:
        OptMatchError: the first lines hold no header.
    """
    head = content[:_HEAD_BYTES]
    line_end = b"\n" if b"\n" in head.rstrip() or b"\r" not in head else b"\r"
    lines = [
        line.decode(errors="replace").replace("\r", "")
        for line in head.split(line_end, HEADER_SEARCH_ROW_COUNT)[:HEADER_SEARCH_ROW_COUNT]
    ]
    layouts = [[_split_line(line, delimiter) for line in lines] for delimiter in _DELIMITERS]
    position = find_header(layouts, known_names)
    if position is None:
        raise OptMatchError(f"no header row in the first {HEADER_SEARCH_ROW_COUNT} lines")
    delimiter_index, line_index = position
    delimiter = _DELIMITERS[delimiter_index]
    cells = [cell.strip() for cell in layouts[delimiter_index][line_index]]
    indices = assign_names(cells)
    # One column after the last named one shows the rows that an unquoted delimiter has shifted.
    names = [f"_{index}" for index in range(max(indices.values()) + 2)]
    for name, index in indices.items():
        names[index] = name
    if re.search(rb'[,;|] +"', head) and f"{delimiter} " in lines[line_index]:
        content = re.sub(rb'([%b]) +"' % delimiter.encode(), rb'\1"', content)
    frame = pl.read_csv(
        content,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
        separator=delimiter,
        eol_char=line_end.decode(),
        skip_lines=line_index + 1,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    )
    frame = _remove_apostrophes(_flag_shifted_rows(frame, list(indices)), content)
    headers = {name: cells[index] for name, index in indices.items()}
    return drop_layout_rows(Table(frame, headers, delimiter))


def _split_line(line: str, delimiter: str) -> list[str]:
    if delimiter not in line:
        return []
    if '"' not in line:
        return line.split(delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _flag_shifted_rows(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    overflow = frame.to_series(-1)
    table = frame[names]
    if overflow.null_count() == frame.height:
        return table
    reason = pl.lit("a row has more fields than the header; quote values that hold the delimiter")
    is_shifted = pl.lit(overflow).str.strip_chars() != ""
    return table.with_columns(pl.when(is_shifted).then(reason).alias(REASON_COLUMN))


def _remove_apostrophes(frame: pl.DataFrame, content: bytes) -> pl.DataFrame:
    if b"'" not in content:
        return frame
    is_escaped = frame.select(pl.all().str.starts_with("'").any()).row(0, named=True)
    return frame.with_columns(unescape_formulas(pl.col(n)) for n in is_escaped if is_escaped[n])
