"""Spreadsheet workbooks."""

import logging
from collections.abc import Collection
from datetime import time

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.column_names import assign_names
from optmatch_warehouse.readers.tables import (
    HEADER_SEARCH_ROW_COUNT,
    Table,
    drop_layout_rows,
    find_header,
)


def read_workbook(content: bytes, known_names: Collection[str]) -> list[Table]:
    """Return the worksheets that have the most `known_names`, which omits notes and summaries.

    Raises:
        OptMatchError: the workbook is corrupt, or no worksheet has a header.
    """
    import fastexcel

    # fastexcel warns about every empty column.
    logging.getLogger("fastexcel").setLevel(logging.ERROR)
    tables = []
    try:
        workbook = fastexcel.read_excel(content)
        for name in workbook.sheet_names:
            head = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            rows = head.to_polars().head(HEADER_SEARCH_ROW_COUNT).fill_null("").rows()
            if position := find_header([rows], known_names):
                row_index = position[1]
                body = workbook.load_sheet(
                    name, header_row=None, skip_rows=row_index + 1, schema_sample_rows=None
                )
                tables.append(_build_table(body.to_polars(), rows[row_index]))
    except fastexcel.FastExcelError as error:
        raise OptMatchError(f"the workbook cannot be read: {error}") from None
    if not tables:
        raise OptMatchError("no worksheet has a header row")
    counts = [sum(name in known_names for name in table.headers) for table in tables]
    return [table for table, count in zip(tables, counts, strict=True) if 2 * count >= max(counts)]


def _build_table(body: pl.DataFrame, cells: tuple[str, ...]) -> Table:
    indices = assign_names(cells)
    frame = pl.DataFrame(
        [_narrow_datetimes(body.to_series(index)).alias(name) for name, index in indices.items()]
    )
    return drop_layout_rows(Table(frame, {name: cells[i].strip() for name, i in indices.items()}))


def _narrow_datetimes(column: pl.Series) -> pl.Series:
    """Restore dates and times of day, which a worksheet stores as datetimes."""
    if not isinstance(column.dtype, pl.Datetime):
        return column
    if (column.dt.year() < 1900).all():
        return column.dt.time()
    return column.dt.date() if (column.dt.time() == time.min).all() else column
