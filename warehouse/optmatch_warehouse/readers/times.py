"""Parsing of dates, datetimes, Unix times and spreadsheet serial dates."""

from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from zoneinfo import available_timezones

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.text import map_distinct
from optmatch_warehouse.settings import LogSettings

_UTC_TIME = pl.Datetime("us", "UTC")
_LOCAL_TIME = pl.Datetime("us")
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f")
_DATETIME_PATTERN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?(?<date>.+?)"
    r"(?:(?:T|,?\s+(?:at\s+)?)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<meridiem>[ap])\.?m\b\.?)?\s*"
    r"(?<utc>Z|UTC|GMT)?(?:(?<sign>[+-])(?<offset_hour>\d\d?):?(?<offset_minute>\d\d)?)?"
    r"(?:\s*UTC)?\s*\[?(?<zone>[a-z]+/[a-z_/-]+)?\]?)?$"
)
# Spreadsheet serial dates of 1954 to 2119. As Unix times they would be 1 January 1970.
_SERIAL_RANGE = (20_000, 80_000)
_SERIAL_EPOCH = datetime(1899, 12, 30)
# In seconds this is the year 5138, and in milliseconds 1973.
_MAX_UNIX_SECONDS = 1e11


def parse_times(
    column: pl.Series, settings: LogSettings, time_zone: str | None = None
) -> pl.Series:
    """Return `column` in UTC, null where a value is not a time.

    A time of day with no offset is in `time_zone`, by default the game's. A date with no time is
    always midnight in the game's time zone.

    Raises:
        OptMatchError: the order of day and month is ambiguous.
    """
    time_zone = time_zone or settings.time_zone
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.cast(_UTC_TIME)
    if dtype.is_temporal():
        time_zone = settings.time_zone if dtype == pl.Date else time_zone
        return column.to_frame().select(_localize(pl.first(), time_zone)).to_series()
    parse = partial(_parse_distinct, settings=settings, time_zone=time_zone)
    return map_distinct(column, parse)


def _localize(local: pl.Expr, time_zone: str) -> pl.Expr:
    local = local.cast(_LOCAL_TIME)
    if time_zone == "UTC":
        return local.dt.replace_time_zone("UTC")
    # A time that daylight saving skips, which can be midnight, moves forward by the gap.
    candidates = [
        time.dt.replace_time_zone(time_zone, ambiguous="earliest", non_existent="null")
        for time in (local, local + pl.duration(hours=1))
    ]
    return pl.coalesce(candidates).dt.convert_time_zone("UTC")


def _parse_distinct(values: pl.Series, settings: LogSettings, time_zone: str) -> pl.Series:
    """Try each parser until every value has a time. The common formats come first."""
    text = values.cast(pl.String).str.strip_chars()
    formats = [settings.date_format] if settings.date_format else []
    formats += _select_iso_formats(text.first())
    parsers: list[Callable[[pl.Series, LogSettings, str], pl.Series]] = [
        *(partial(_parse_format, pattern=pattern) for pattern in formats),
        _parse_numeric,
        _parse_free_form,
    ]
    times = pl.Series(dtype=_UTC_TIME).clear(text.len())
    for parse in parsers:
        if times.null_count() == text.null_count():
            break
        parsed = parse(text, settings, time_zone)
        times = parsed.zip_with(times.is_null(), times) if times.count() else parsed
    return times


def _select_iso_formats(sample: object) -> list[str]:
    if not isinstance(sample, str) or sample[4:5] != "-":
        return []
    if len(sample) == len("2024-01-31"):
        return ["%Y-%m-%d"]
    has_offset = any(character in sample[11:] for character in "Z+-")
    return [_ISO_FORMATS[" " in sample] + ("%#z" if has_offset else "")]


def _parse_format(
    text: pl.Series, settings: LogSettings, time_zone: str, pattern: str
) -> pl.Series:
    has_clock = any(code in pattern for code in ("%H", "%I", "%T", "%R"))
    parser = _build_format_parser(pattern, time_zone if has_clock else settings.time_zone)
    try:
        return text.to_frame().select(parser).to_series()
    except pl.exceptions.PolarsError as error:
        raise OptMatchError(f"date_format {pattern!r} is invalid: {error}") from None


@cache
def _build_format_parser(pattern: str, time_zone: str) -> pl.Expr:
    time = pl.first().str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    # %Y also accepts the 01 of 01-02-24.
    time = pl.when(time.dt.year() >= 1000).then(time)
    return time if "z" in pattern else _localize(time, time_zone)


def _parse_numeric(text: pl.Series, settings: LogSettings, time_zone: str) -> pl.Series:
    """Parse Unix times in any unit, serial dates, and `YYYYMMDD[HHMM[SS]]`."""
    number = pl.col("number")
    magnitude = number.abs() / _MAX_UNIX_SECONDS
    microseconds = (
        pl.when(magnitude < 1)
        .then(number * 1e6)
        .when(magnitude < 1e3)
        .then(number * 1e3)
        .when(magnitude < 1e6)
        .then(number)
        .when(magnitude < 1e8)
        .then(number / 1e3)
    )
    time = microseconds.round().cast(pl.Int64, strict=False).cast(_UTC_TIME)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    frame = pl.DataFrame({"number": numbers})
    is_unix_time = number.is_between(1e8, 1e13) & ~number.is_between(1.9e11, 2.1e11)
    if frame.select(is_unix_time.all()).item():
        return frame.select(time).to_series()
    digits = number.cast(pl.Int64, strict=False).cast(pl.String)
    is_serial = number.is_between(*_SERIAL_RANGE)
    # A serial date keeps about ten decimal digits of a day, so it is rounded to the second.
    seconds = pl.when(is_serial).then((number * 86_400).round()).cast(pl.Int64)
    serial = pl.lit(_SERIAL_EPOCH) + pl.duration(seconds=seconds)
    date = pl.when(digits.str.contains(r"^(19|20)\d{6}$")).then(digits)
    date_and_time = pl.when(digits.str.contains(r"^(19|20)\d{10}(\d\d)?$")).then(
        digits.str.pad_end(14, "0")
    )
    local_date = pl.coalesce(
        pl.when(number == number.floor()).then(serial),
        date.str.to_datetime("%Y%m%d", strict=False),
    )
    local_time = pl.coalesce(serial, date_and_time.str.to_datetime("%Y%m%d%H%M%S", strict=False))
    return frame.select(
        pl.coalesce(
            _localize(local_date, settings.time_zone), _localize(local_time, time_zone), time
        )
    ).to_series()


def _parse_free_form(text: pl.Series, settings: LogSettings, time_zone: str) -> pl.Series:
    """Parse a date in any usual notation, with an optional time of day and offset or zone."""
    parts = text.str.extract_groups(_DATETIME_PATTERN).struct.unnest()
    hour, minute, offset_hour, offset_minute = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "offset_hour", "offset_minute")
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    meridiem = pl.col("meridiem").str.to_lowercase()
    is_valid = (hour < pl.when(meridiem.is_null()).then(24).otherwise(13)) & (minute < 60)
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    clock = pl.duration(hours=hour, minutes=minute, microseconds=(second * 1e6).round().cast(int))
    date = map_distinct(parts["date"], partial(_parse_dates, date_format=settings.date_format))
    parts = parts.with_columns(
        local=pl.when(is_valid & (second < 61)).then(pl.lit(date).cast(_LOCAL_TIME) + clock)
    )
    local = pl.col("local")
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = pl.duration(minutes=sign * (60 * offset_hour + offset_minute))
    zones = set(parts["zone"].drop_nulls())
    zone_times = [
        pl.when(pl.col("zone") == zone).then(_localize(local, zone))
        for zone in (zones & available_timezones() if zones else ())
    ]
    return parts.select(
        pl.coalesce(
            pl.when(pl.col("hour").is_null()).then(_localize(local, settings.time_zone)),
            pl.when(pl.coalesce("utc", "sign").is_not_null()).then(
                _localize(local - offset, "UTC")
            ),
            pl.when(pl.col("zone").is_null()).then(_localize(local, time_zone)),
            *zone_times,
        )
    ).to_series()


def _parse_dates(text: pl.Series, date_format: str | None) -> pl.Series:
    """Parse dates, with one order of day and month for the whole column."""
    fields = (
        text.str.replace(r"(?i)(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"(?i)\bsept\b", "Sep")
        .str.replace_all(r"[\s,./-]+", "-")
    )

    def parse_fields(*patterns: str) -> pl.Series:
        dates = [pl.first().str.to_date(pattern, strict=False) for pattern in patterns]
        valid_dates = [pl.when(date.dt.year().is_between(1000, 9999)).then(date) for date in dates]
        return fields.to_frame().select(pl.coalesce(valid_dates)).to_series()

    dates = parse_fields("%Y-%m-%d", "%Y-%B-%d", "%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y", "%B-%d-%y")
    day_first = parse_fields("%d-%m-%Y", "%d-%m-%y")
    month_first = parse_fields("%m-%d-%Y", "%m-%d-%y")
    if date_format and "%d" in date_format and "%m" in date_format:
        is_day_first = date_format.index("%d") < date_format.index("%m")
        return dates.fill_null(day_first if is_day_first else month_first)
    # No locale writes the month first with dots.
    needs_day_first = (day_first.is_not_null() & month_first.is_null()).any() or (
        day_first.is_not_null() & text.str.contains(".", literal=True)
    ).any()
    needs_month_first = (month_first.is_not_null() & day_first.is_null()).any()
    ambiguous = text.filter(day_first != month_first)
    if needs_day_first == needs_month_first and ambiguous.len():
        raise OptMatchError(
            f"the order of day and month in {ambiguous.min()!r} is ambiguous; "
            'set date_format, such as "%d/%m/%Y" or "%m/%d/%Y"'
        )
    return dates.fill_null(
        month_first.fill_null(day_first) if needs_month_first else day_first.fill_null(month_first)
    )
