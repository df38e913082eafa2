"""Conversion of a table with the match log's columns to typed appearances."""

from collections.abc import Collection
from functools import lru_cache, partial

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.column_names import normalize_name
from optmatch_warehouse.readers.numbers import parse_numbers
from optmatch_warehouse.readers.results import (
    PATH_COLUMN,
    REASON_COLUMN,
    REJECTED_SCHEMA,
    ParsedBatch,
)
from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.readers.text import (
    MIN_DEDUPLICATED_LENGTH,
    convert_to_text,
    is_present,
    map_distinct,
    parse_results,
)
from optmatch_warehouse.readers.times import parse_times
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, PREMATCH_PREFIX
from optmatch_warehouse.settings import Aliases, LogSettings

TIME_COLUMNS = ("start_time", "updated_at")
RESULT_COLUMNS = ("won", "score")
_TEXT_COLUMNS = [name for name, dtype in APPEARANCE_SCHEMA.items() if dtype == pl.String]
_FIXTURE_COLUMNS = [("match_id",), ("side",), ("player_id", "hero")]
_REQUIRED_COLUMNS = [*_FIXTURE_COLUMNS, ("start_time",), RESULT_COLUMNS]
ID_COLUMNS = ("match_id", "player_id", "hero", "party_id")
_STEAM_ANONYMOUS_ID = "4294967295"
_ROUNDED_ID_PATTERN = r"^\d([.,]\d+[eE]\+?|E\+)\d\d$"


def list_missing_columns(columns: Collection[str], *, needs_result: bool) -> list[str]:
    """Return the required match-log columns that `columns` lacks."""
    return [
        " or ".join(alternatives)
        for alternatives in (_REQUIRED_COLUMNS if needs_result else _FIXTURE_COLUMNS)
        if not any(name in columns for name in alternatives)
    ]


def build_alias_map(aliases: dict[str, list[str]]) -> dict[str, str]:
    """Return the canonical id of each other spelling."""
    return {spelling: name for name, spellings in aliases.items() for spelling in spellings}


def convert_match_log(
    table: Table, settings: LogSettings, time_zones: dict[str, str], *, needs_result: bool
) -> ParsedBatch:
    """Parse the values of `table`, and reject each match that has an invalid one.

    `time_zones` overrides the game's time zone for the time columns that it names.

    Raises:
        OptMatchError: a column is repeated or nested, or its notation is ambiguous.
    """
    _check_columns(table)
    source = table.frame if needs_result else table.frame.drop(RESULT_COLUMNS, strict=False)
    numbers = _parse_numeric_columns(source, table.delimiter, settings)
    columns = _parse_text_columns(source, settings.aliases) + numbers
    columns += [
        parse_times(source[name], settings, time_zones.get(name))
        for name in TIME_COLUMNS
        if name in source
    ]
    if "won" in source:
        columns.append(parse_results(source["won"]))
    # The path stays in its frame, where a constant column takes no memory.
    frame = source.select(source_path=PATH_COLUMN).hstack(columns)
    ignored = [table.headers[name] for name in source.columns if _is_ignored(name, frame)]
    reasons = _list_reasons(source, frame, needs_result=needs_result)
    if not reasons:
        return ParsedBatch(_complete_columns(frame), ignored_columns=ignored)
    frame, rejected = _reject_matches(frame, pl.coalesce(reasons))
    return ParsedBatch(_complete_columns(frame), rejected=rejected, ignored_columns=ignored)


def _check_columns(table: Table) -> None:
    for name, dtype in table.frame.schema.items():
        if name in APPEARANCE_SCHEMA and dtype.is_nested():
            raise OptMatchError(
                f"column {name} holds lists; a mapping's split converts them to rows"
            )
        original_name = normalize_name(table.headers.get(name, name))
        if original_name in APPEARANCE_SCHEMA and name == f"{original_name}_2":
            raise OptMatchError(f"the header has two columns named {original_name}")


def _is_ignored(name: str, frame: pl.DataFrame) -> bool:
    return name not in frame and not name.startswith("_")


def _parse_text_columns(source: pl.DataFrame, aliases: Aliases) -> list[pl.Series]:
    spellings = {"player_id": aliases.players, "hero": aliases.heroes, "team": aliases.teams}
    parsers = {}
    for name, dtype in source.schema.items():
        if name in _TEXT_COLUMNS:
            parsers[name] = _build_text_parser(name, dtype)
            if spellings.get(name):
                parsers[name] = parsers[name].replace(build_alias_map(spellings[name]))
    if source.height < MIN_DEDUPLICATED_LENGTH:
        return source.select(parsers.values()).get_columns()
    return [
        map_distinct(source[name], partial(_apply_parser, parser))
        for name, parser in parsers.items()
    ]


def _apply_parser(parser: pl.Expr, column: pl.Series) -> pl.Series:
    return column.to_frame().select(parser).to_series()


@lru_cache(maxsize=256)
def _build_text_parser(name: str, dtype: pl.DataType) -> pl.Expr:
    text = convert_to_text(name, dtype)
    if name in ID_COLUMNS:
        # pandas writes every id 7 as 7.0 in a column that has an empty cell.
        is_float = text.str.contains(r"^\d+\.0$").all()
        text = pl.when(is_float).then(text.str.strip_suffix(".0")).otherwise(text)
    if name == "player_id":
        text = text.replace(_STEAM_ANONYMOUS_ID, None)
    return text.alias(name)


def _parse_numeric_columns(
    source: pl.DataFrame, delimiter: str | None, settings: LogSettings
) -> list[pl.Series]:
    """Return `score`, the `prematch_*` columns, and the columns that hold mostly numbers."""
    candidates = [
        source[name]
        for name, dtype in source.schema.items()
        if (name == "score" or name not in APPEARANCE_SCHEMA)
        and name not in ("source_path", PATH_COLUMN, REASON_COLUMN)
        and (dtype.is_numeric() or dtype == pl.String or _is_declared(name))
    ]
    if not candidates:
        return []
    numbers = parse_numbers(pl.DataFrame(candidates), settings.decimal_separator, delimiter)
    return [
        parsed
        for column, parsed in zip(candidates, numbers, strict=True)
        if _is_declared(column.name) or column.dtype.is_numeric() or _is_numeric(column, parsed)
    ]


def _is_declared(name: str) -> bool:
    return name == "score" or name.startswith(PREMATCH_PREFIX)


def _is_numeric(text: pl.Series, parsed: pl.Series) -> bool:
    number_count = parsed.len() - parsed.null_count()
    if number_count == 0:
        return False
    return parsed.null_count() == text.null_count() or 2 * number_count >= is_present(text).sum()


def _list_reasons(
    source: pl.DataFrame, frame: pl.DataFrame, *, needs_result: bool
) -> list[pl.Expr]:
    """Return one expression per check that may fail, which holds the reason in its failing rows."""
    reasons = [pl.lit(source[REASON_COLUMN])] if REASON_COLUMN in source else []
    for name in (*TIME_COLUMNS, *RESULT_COLUMNS):
        if name in frame and frame[name].null_count() > source[name].null_count():
            value = pl.lit(source[name].cast(pl.String)).str.slice(0, 80)
            advice = "; set date_format if it is a date" if name in TIME_COLUMNS else ""
            is_invalid = pl.col(name).is_null() & pl.lit(is_present(source[name]))
            reason = pl.format(f"{name} has the invalid value '{{}}'{advice}", value)
            reasons.append(pl.when(is_invalid).then(reason))
    reasons += [
        pl.when(pl.col(name).is_null()).then(pl.lit(f"{name} is empty"))
        for name in ("match_id", "side", *(["start_time"] if needs_result else []))
        if frame[name].has_nulls()
    ]
    id_columns = [name for name in ("match_id", "player_id") if name in frame]
    is_rounded = pl.col(id_columns).str.contains(_ROUNDED_ID_PATTERN)
    for name, has_rounded_id in frame.select(is_rounded.any()).row(0, named=True).items():
        if has_rounded_id:
            reason = pl.format(f"{name} '{{}}' was rounded as a number; export ids as text", name)
            reasons.append(pl.when(pl.col(name).str.contains(_ROUNDED_ID_PATTERN)).then(reason))
    return reasons


def _reject_matches(frame: pl.DataFrame, reason: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows of the matches that have no `reason`, and one record per other match."""
    results = [pl.col(name).is_not_null() for name in RESULT_COLUMNS if name in frame]
    rows = frame.select(
        "source_path", "match_id", reason=reason, has_result=pl.any_horizontal(False, *results)
    )
    keys = ["source_path", "match_id"]
    invalid_keys = rows.filter(pl.col("reason").is_not_null()).select(keys).unique()
    first_reason = pl.col("reason").drop_nulls().first()
    # A scheduled game has no result, and often no time or players either.
    is_unplayed = ~pl.col("has_result").any() & first_reason.str.ends_with(" is empty")
    rejected = (
        rows.join(invalid_keys, keys, "semi", nulls_equal=True, maintain_order="left")
        .group_by(keys, maintain_order=True)
        .agg(first_reason, is_unplayed=is_unplayed, row_count=pl.len())
        .with_columns(
            reason=pl.when(pl.col("match_id").is_null())
            .then(pl.format("match_id is empty in {} row(s)", "row_count"))
            .otherwise("reason")
        )
        .select(REJECTED_SCHEMA.names())
    )
    if rejected.is_empty():
        return frame, rejected
    return frame.join(invalid_keys, keys, "anti", nulls_equal=True, maintain_order="left"), rejected


def _complete_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Add the absent columns of the schema, and put every column in its documented position."""
    return frame.select(_build_output_columns(tuple(frame.columns)))


@lru_cache(maxsize=64)
def _build_output_columns(names: tuple[str, ...]) -> list[pl.Expr]:
    return [
        pl.col(name) if name in names else pl.lit(None, dtype).alias(name)
        for name, dtype in APPEARANCE_SCHEMA.items()
    ] + [pl.col(name) for name in (*names[1:], "source_path") if name not in APPEARANCE_SCHEMA]
