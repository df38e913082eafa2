"""The commented configuration file of `optmatch init`, with a mapping proposed from a sample."""

import posixpath
import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl
import tomlkit

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.archives import extract_members
from optmatch_warehouse.readers.batches import read_batch
from optmatch_warehouse.readers.column_names import normalize_name
from optmatch_warehouse.readers.files import Responses, decode_file
from optmatch_warehouse.readers.inference import Rules, infer_rules
from optmatch_warehouse.readers.joins import join_tables
from optmatch_warehouse.readers.layouts import collect_built_in_names
from optmatch_warehouse.readers.mappings import collect_input_names, explode_records
from optmatch_warehouse.readers.results import ParsedBatch, combine_batches
from optmatch_warehouse.readers.sources import list_sources
from optmatch_warehouse.readers.tables import Table
from optmatch_warehouse.settings import Join, LogSettings, Mapping

_MAX_SAMPLE_FILE_COUNT = 10
_MAX_SAMPLE_ROW_COUNT = 50_000
_TEMPLATE = """\
# Configuration of one game. Every key is optional, and an unknown key is an error.
# docs/match-log.md and docs/formats.md describe the keys that control how logs are read.

# Sets day boundaries, date ranges and the schedule, and applies to times that name no zone.
time_zone = "UTC"

# The directory or s3:// URI that scheduled runs and backfills read.
# source = "/data/match-logs"

# Needed only for text that is not UTF-8, and for ambiguous dates or numbers.
# encoding = "cp1252"
# date_format = "%d/%m/%Y"
# decimal_separator = ","

# Inclusive date ranges, for logs that have no season column.
# [seasons]
# 2026-spring = { from = 2026-01-15, to = 2026-05-31 }

# Each canonical id, with the spellings that are merged into it. Also: heroes, teams.
# [aliases.players]
# "Louis Williams" = ["Lou Williams"]

"""
_EXAMPLE_MAPPING = """\
# A table that is not in a built-in format needs a mapping, from match-log column to source column.
# `optmatch init SAMPLE` proposes one.
# [mapping.columns]
# match_id = "Game"
# start_time = { column = "Played at", time_zone = "Europe/Berlin" }
# side = "Team"
# player_id = "Player"
# won = "Result"
"""


def propose_configuration(sample_path: str | None) -> str:
    """Return a game's TOML configuration, with a mapping for the sample if it needs one.

    Raises:
        OptMatchError: the sample does not exist, or holds no table.
    """
    if sample_path is None:
        return _TEMPLATE + _EXAMPLE_MAPPING
    batch = _read_sample(sample_path, LogSettings())
    if batch.formats:
        note = (
            f"The sample is in a built-in format ({', '.join(batch.formats)}): it needs no mapping."
        )
        return _TEMPLATE + _format_comment(f"{note} {_describe_result(batch)}")
    tables = list(islice(_read_tables(sample_path), _MAX_SAMPLE_FILE_COUNT))
    if not tables:
        reason = batch.rejected["reason"].first() or "it holds no file"
        raise OptMatchError(f"cannot read the sample {sample_path}: {reason!s}")
    mapping = _propose_mapping(tables)
    settings = LogSettings(mapping=Mapping.model_validate(mapping))
    note = (
        "Proposed from the sample's column names: match-log column = source column. "
        f"{_describe_result(_read_sample(sample_path, settings))} "
        "Check it with `optmatch ingest --dry-run`."
    )
    return _TEMPLATE + _format_comment(note) + _format_mapping(mapping)


def _read_sample(sample_path: str, settings: LogSettings) -> ParsedBatch:
    sources = list_sources([sample_path], settings)[:_MAX_SAMPLE_FILE_COUNT]
    return combine_batches([read_batch(s.read_bytes(), s.path, settings) for s in sources])


def _read_tables(sample_path: str) -> Iterator[tuple[str, Table]]:
    """Yield each readable table with its file's name."""
    settings = LogSettings()
    for source in list_sources([sample_path], settings):
        for path, content in extract_members(source.read_bytes(), source.path, settings.limits):
            if isinstance(content, OptMatchError):
                continue
            try:
                tables = decode_file(content, settings.encoding, collect_built_in_names())
            except OptMatchError, pl.exceptions.PolarsError, OSError:
                continue
            if not isinstance(tables, Responses):
                yield posixpath.basename(path), tables[0]


def _propose_mapping(tables: list[tuple[str, Table]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    tables = sorted(tables, key=lambda entry: -entry[1].frame.height)
    file_name, table = tables[0]
    for name, dtype in table.frame.schema.items():
        if isinstance(dtype, pl.List) and dtype.inner == pl.Struct and not mapping:
            mapping["explode"] = table.headers[name]
            table = explode_records(table, name)
    key = _infer_rules(table, mapping)[0].get("match_id")
    key = key["columns"][0] if isinstance(key, dict) else key
    for other_name, other in tables[1:]:
        shared_names = set(table.headers) & set(other.headers)
        # Files that share most columns are parts of one table.
        if (
            key
            and normalize_name(key) in shared_names
            and 2 * len(shared_names) < len(other.headers)
        ):
            mapping |= {"files": file_name, "join": {"files": other_name, "on": [key]}}
            table = join_tables(table, [other], Join.model_validate(mapping["join"]))
            break
    mapping["columns"], mapping["sides"] = _infer_rules(table, mapping)
    input_names = collect_input_names(Mapping.model_validate(mapping))
    # A numeric id would be read as a statistic.
    unused_ids = [
        header
        for name, header in table.headers.items()
        if name not in input_names and (name.endswith("_id") or header.endswith(("Id", "ID")))
    ]
    return mapping | ({"ignore": unused_ids} if unused_ids and not mapping["sides"] else {})


def _infer_rules(table: Table, mapping: dict[str, Any]) -> tuple[Rules, dict[str, Rules]]:
    head = Table(table.frame.head(_MAX_SAMPLE_ROW_COUNT), table.headers)
    return infer_rules(head, mapping.get("explode"))


def _describe_result(batch: ParsedBatch) -> str:
    text = f"{batch.appearances['match_id'].n_unique()} matches were read from it."
    if batch.rejected.height:
        reason = batch.rejected["reason"][0]
        text += f" Rejected records: {batch.rejected.height}, the first because {reason}."
    return text


def _format_comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "".join(f"# {line}\n" for line in textwrap.wrap(printable, 98))


def _format_mapping(mapping: dict[str, Any]) -> str:
    sections = {
        "mapping": {key: mapping[key] for key in mapping if key not in ("columns", "sides")},
        "mapping.columns": mapping["columns"],
        **{f"mapping.sides.{side}": rules for side, rules in mapping["sides"].items()},
    }
    return "\n".join(
        f"[{name}]\n" + "".join(f"{_format_entry(*entry)}\n" for entry in entries.items())
        for name, entries in sections.items()
        if entries
    )


def _format_entry(key: str, value: Any) -> str:
    if isinstance(value, dict):
        text = f"{{ {', '.join(_format_entry(*entry) for entry in value.items())} }}"
    else:
        text = tomlkit.item(value).as_string()
    return f"{tomlkit.key(key).as_string()} = {text}"
