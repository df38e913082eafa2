"""Text and tables for people. Names from a log are never interpreted as markup or escapes."""

import logging
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

UNWRAPPED_WIDTH = 1_000


def escape_controls(text: str) -> str:
    """Return `text` with every control character but the line feed written as an escape."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)


class MessageHandler(logging.Handler):
    """Prints each record's message on the current stderr, which a progress bar may replace."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


def print_message(text: str) -> None:
    """Print a message on stderr."""
    print(escape_controls(text), file=sys.stderr)


def format_interval(columns: Sequence[str], precision: int) -> pl.Expr:
    """Return the text `estimate (lower, upper)` of these three columns."""
    import polars as pl

    return pl.struct(columns).map_elements(
        lambda row: "{:.{n}f} ({:.{n}f}, {:.{n}f})".format(*row.values(), n=precision), pl.String
    )


def print_table(frame: pl.DataFrame, title: str | None = None, precision: int = 4) -> None:
    """Print an aligned table on stdout."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def format_cell(value: object) -> Text:
        if isinstance(value, float):
            is_tiny = 0 < abs(value) < 10**-precision
            return Text(f"{value:.1e}" if is_tiny else f"{value:.{precision}f}")
        return Text("" if value is None else escape_controls(str(value)))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.schema.items():
        table.add_column(
            format_cell(name), justify="right" if dtype.is_numeric() else "left", overflow="fold"
        )
    for row in frame.iter_rows():
        table.add_row(*map(format_cell, row))
    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED_WIDTH)
    if title:
        console.print(Text(escape_controls(title), style="bold"))
    console.print(table)
