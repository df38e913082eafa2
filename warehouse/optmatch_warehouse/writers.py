"""Table output in the formats that the readers accept."""

import sys
from collections.abc import Callable
from functools import partial
from math import isfinite
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.formulas import escape_formulas

_MAX_WORKSHEET_ROW_COUNT = 1_048_575
_BINARY_FORMATS = ("parquet", "xlsx")


def write_table(frame: pl.DataFrame, output: Path | None, file_format: str | None = None) -> None:
    """Write `frame` to the file `output`, or to standard output.

    `file_format` defaults to the suffix of `output`, and to CSV where there is none.

    Raises:
        OptMatchError: the format is unknown or cannot hold the table, or the write fails.
    """
    file_format = (file_format or (output.suffix[1:] if output else "") or "csv").lower()
    if file_format not in _WRITERS:
        raise OptMatchError(
            f"file format must be one of {', '.join(_WRITERS)}, got {file_format!r}"
        )
    if file_format == "xlsx" and frame.height > _MAX_WORKSHEET_ROW_COUNT:
        raise OptMatchError(
            f"xlsx holds at most {_MAX_WORKSHEET_ROW_COUNT} rows, got {frame.height}; "
            "use parquet or csv"
        )
    if output is None:
        if file_format in _BINARY_FORMATS and sys.stdout.isatty():
            raise OptMatchError(f"{file_format} is a binary format; name an output file")
        sys.stdout.flush()
        _WRITERS[file_format](frame, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("wb") as stream:
            _WRITERS[file_format](frame, stream)
    except OSError as error:
        raise OptMatchError(f"cannot write {output}: {error}") from error


def _format_times(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert datetimes to ISO 8601 text, with the UTC offset where they have a time zone."""
    return frame.with_columns(
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
    )


def _write_delimited(frame: pl.DataFrame, stream: IO[bytes], separator: str) -> None:
    text_columns = (cs.string() | cs.categorical() | cs.enum()).cast(pl.String)
    header = pl.select(escape_formulas(pl.lit(pl.Series(frame.columns, dtype=pl.String))))
    escaped = _format_times(frame.with_columns(escape_formulas(text_columns)))
    escaped.columns = header.to_series().to_list()
    escaped.write_csv(stream, separator=separator)


def _write_workbook(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(stream, {"constant_memory": True}) as workbook:
        worksheet = workbook.add_worksheet()
        worksheet.freeze_panes(1, 0)
        # The generic `write` would turn some text into formulas and links. A worksheet has no
        # time zones, so times are text.
        for row_index, row in enumerate([frame.columns, *_format_times(frame).iter_rows()]):
            for column_index, value in enumerate(row):
                if isinstance(value, bool):
                    worksheet.write_boolean(row_index, column_index, value)
                elif isinstance(value, int | float) and float(value) == value and isfinite(value):
                    worksheet.write_number(row_index, column_index, _ExactNumber(value))
                elif value is not None:
                    worksheet.write_string(row_index, column_index, str(value))


class _ExactNumber(float):
    """XlsxWriter formats a number with 16 digits, and a float can need 17."""

    def __format__(self, format_spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    "csv": partial(_write_delimited, separator=","),
    "tsv": partial(_write_delimited, separator="\t"),
    "parquet": pl.DataFrame.write_parquet,
    "json": lambda frame, stream: stream.write(_format_times(frame).write_json().encode()),
    "jsonl": lambda frame, stream: _format_times(frame).write_ndjson(stream),
    "xlsx": _write_workbook,
}
