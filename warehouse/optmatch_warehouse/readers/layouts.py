"""Selection of the layout that reads a table: the game's mapping, a built-in one, or the log's."""

from dataclasses import replace
from functools import cache

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.column_names import normalize_name
from optmatch_warehouse.readers.formats import play_by_play
from optmatch_warehouse.readers.formats.tabular import (
    NBA_PLAYER_LOGS,
    load_built_in_mappings,
    remove_partial_scores,
)
from optmatch_warehouse.readers.mappings import (
    apply_mapping,
    collect_input_names,
    iterate_rules,
    list_rule_inputs,
)
from optmatch_warehouse.readers.match_log import (
    convert_match_log,
    list_missing_columns,
)
from optmatch_warehouse.readers.results import ParsedBatch
from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA
from optmatch_warehouse.settings import LogSettings, Mapping

_MAX_LISTED_COLUMN_COUNT = 12


@cache
def collect_built_in_names() -> frozenset[str]:
    """Return the column names of the match log and of every built-in tabular format."""
    inputs = map(collect_input_names, load_built_in_mappings().values())
    return frozenset(APPEARANCE_SCHEMA).union(play_by_play.REQUIRED_COLUMNS, *inputs)


def convert_table(
    table: Table, mapping: Mapping | None, settings: LogSettings, *, needs_result: bool
) -> ParsedBatch:
    """Read `table` through `mapping` where that fits it, and otherwise in a built-in layout.

    Raises:
        OptMatchError: no layout fits the table, or its notation is ambiguous.
    """
    columns = set(table.frame.columns)
    missing = list_missing_columns(columns, needs_result=needs_result)
    if mapping:
        absent = _list_absent_inputs(mapping, columns, needs_result=needs_result)
        if not absent:
            return _convert_mapped(table, "mapping", mapping, settings, needs_result=needs_result)
        # A misspelt column must not disable a whole mapping, with its filters, without notice.
        targets = {target for target, _ in iterate_rules(mapping)}
        is_converted = columns >= set(APPEARANCE_SCHEMA) or (targets and columns >= targets)
        if not is_converted and not _list_absent_inputs(mapping, columns, needs_result=False):
            raise _build_error("the mapping", absent, table)
    if not missing:
        batch = convert_match_log(table, settings, {}, needs_result=needs_result)
        return replace(batch, formats=["match-log"])
    for name, built_in in load_built_in_mappings().items():
        if not _list_absent_inputs(built_in, columns, needs_result=needs_result):
            return _convert_mapped(table, name, built_in, settings, needs_result=needs_result)
    raise _build_error("the mapping" if mapping else "", absent if mapping else missing, table)


def _list_absent_inputs(mapping: Mapping, columns: set[str], *, needs_result: bool) -> list[str]:
    """Return the columns that `mapping` needs and the table lacks."""
    rules = list(iterate_rules(mapping))
    headers = [
        header
        for target, rule in rules
        if not rule.optional and (needs_result or target in ("match_id", "side", "player_id"))
        for header in list_rule_inputs(rule)
    ]
    headers += [row_filter.column for row_filter in mapping.filters if needs_result]
    absent = [header for header in dict.fromkeys(headers) if normalize_name(header) not in columns]
    targets = {
        target
        for target, rule in rules
        if all(normalize_name(header) in columns for header in list_rule_inputs(rule))
    }
    targets |= {"side"} if mapping.sides else set()
    return absent or list_missing_columns(columns | targets, needs_result=needs_result)


def _convert_mapped(
    table: Table, name: str, mapping: Mapping, settings: LogSettings, *, needs_result: bool
) -> ParsedBatch:
    log, excluded, unused_headers = apply_mapping(table, mapping)
    if missing := list_missing_columns(log.frame.columns, needs_result=needs_result):
        raise _build_error("the mapping", missing, table)
    time_zones = {
        target: rule.time_zone for target, rule in iterate_rules(mapping) if rule.time_zone
    }
    batch = convert_match_log(log, settings, time_zones, needs_result=needs_result)
    if name == NBA_PLAYER_LOGS:
        batch = replace(batch, appearances=remove_partial_scores(batch.appearances))
    return replace(
        batch,
        rejected=pl.concat([excluded, batch.rejected]),
        ignored_columns=batch.ignored_columns + unused_headers,
        formats=[name],
    )


def _build_error(layout: str, missing: list[str], table: Table) -> OptMatchError:
    headers = [header[:40] for header in table.headers.values()]
    found = ", ".join(headers[:_MAX_LISTED_COLUMN_COUNT])
    found += ", ..." if len(headers) > _MAX_LISTED_COLUMN_COUNT else ""
    advice = "" if layout else "; `optmatch init FILE` proposes a column mapping"
    return OptMatchError(
        f"missing columns for {layout or 'the match log'}: {', '.join(missing)} "
        f"(found {found}){advice}"
    )
