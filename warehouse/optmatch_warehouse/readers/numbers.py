"""Parsing of numbers, with either decimal separator, digit grouping and percent signs."""

import re

import polars as pl

from optmatch_warehouse.errors import OptMatchError

NUMBER_START = r"^\W*\d"
# The full-width forms are at a fixed offset from ASCII.
_ASCII_FORMS = {chr(0xFEE0 + ord(each)): each for each in "0123456789.,+-%"} | {
    "\N{MINUS SIGN}": "-"
}
_FINITE_VALUES = pl.when(pl.all().is_finite()).then(pl.all())


def parse_numbers(
    frame: pl.DataFrame, decimal_separator: str | None, delimiter: str | None
) -> pl.DataFrame:
    """Return every column as Float64, null where a value is not a finite number.

    Raises:
        OptMatchError: nothing in the table shows whether `1,234` has a decimal comma.
    """
    numbers = _cast_to_finite(frame)
    text_columns = [column for column in frame if column.dtype == pl.String]
    # A comma-delimited file that casts without loss, such as an export, has decimal points.
    has_decimal_commas = decimal_separator == "," and delimiter not in (",", None)
    irregular_columns = [
        column
        for column in text_columns
        if has_decimal_commas or numbers[column.name].null_count() > column.null_count()
    ]
    readings = {column.name: _parse_distinct(column) for column in irregular_columns}
    if "," in map(_detect_separator, readings.values()):
        # 1.234 casts without loss, but is a grouped integer in a table with decimal commas.
        readings |= {
            column.name: _parse_distinct(column)
            for column in text_columns
            if column.name not in readings
        }
    separators = {name: _detect_separator(reading) for name, reading in readings.items()}
    evidence = set(separators.values()) - {None}
    default = decimal_separator or (evidence.pop() if len(evidence) == 1 else None)
    for name, reading in readings.items():
        separator = separators[name] or default or _assume_separator(name, reading, delimiter)
        parsed = frame[name].replace_strict(reading["text"], reading[separator], default=None)
        numbers = numbers.with_columns(parsed.cast(pl.Float64))
    return _cast_to_finite(numbers) if readings else numbers


def _cast_to_finite(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast(pl.Float64, strict=False).select(_FINITE_VALUES)


def _parse_distinct(column: pl.Series) -> pl.DataFrame:
    """Return each distinct `text` with its value under each decimal separator, `.` and `,`."""
    text = pl.col("text").str.strip_chars().str.replace_many(_ASCII_FORMS)
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*)-)$", "-${1}${2}")  # (6) and 6- in accounting
    text = text.str.replace_all("[\\s'\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})\\b", "${1}")
    return (
        column.unique()
        .drop_nulls()
        .to_frame("text")
        .filter(pl.col("text").str.contains(NUMBER_START))
        .with_columns(_parse_with(text, ".", ","), _parse_with(text, ",", "."))
    )


def _parse_with(text: pl.Expr, decimal: str, grouping: str) -> pl.Expr:
    grouped = rf"[1-9]\d{{0,2}}({re.escape(grouping)}\d{{3}})+"
    grammar = rf"^[+-]?({grouped}|\d*)({re.escape(decimal)}\d*)?([eE][+-]?\d+)?$"
    digits = text.str.strip_suffix("%").str.strip_chars_end()
    plain = digits.str.replace_all(grouping, "", literal=True)
    plain = plain.str.replace(decimal, ".", literal=True)
    # The exponent gives the float nearest to 0.272 for 27.2%, which a division does not.
    scaled = pl.when(text.str.ends_with("%")).then(plain + "e-2").otherwise(plain)
    value = pl.when(digits.str.contains(grammar)).then(scaled.cast(pl.Float64, strict=False))
    return value.alias(decimal)


def _detect_separator(reading: pl.DataFrame) -> str | None:
    """Return the decimal separator under which more values parse."""
    difference = reading["."].null_count() - reading[","].null_count()
    return None if difference == 0 else "," if difference > 0 else "."


def _assume_separator(name: str, reading: pl.DataFrame, delimiter: str | None) -> str:
    # Spreadsheets delimit with semicolons in the locales that have a decimal comma.
    if delimiter == ";":
        ambiguous = reading.filter(pl.col(".") != pl.col(","), pl.col("text").str.contains(","))
        if ambiguous.height:
            raise OptMatchError(
                f"column {name} has the ambiguous number {ambiguous['text'].min()!r}; "
                'set decimal_separator to "," or "."'
            )
    return "."
